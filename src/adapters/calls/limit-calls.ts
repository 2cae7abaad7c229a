import { wrongType } from '../../core/checks.js';
import { CHARGE } from '../../core/gate.js';
import { checkCallOptions, describeCall } from './call.js';
import { Scheduler } from './scheduler.js';
import { settle } from './settle.js';
import type { CallCounts, LimitCallsOptions } from './types.js';

/**
 * Wraps a function so that each call waits for a place and for its tokens.
 *
 * @example
 * const ask = limitCalls(callModel, { limiter, concurrency: 5 });
 */
export function limitCalls<Args extends unknown[], Result, This = unknown>(
  work: (this: This, ...args: Args) => Result,
  options: NoInfer<LimitCallsOptions<Args, Awaited<Result>>>,
): ((this: This, ...args: Args) => Promise<Awaited<Result>>) & CallCounts {
  if (typeof work !== 'function') throw wrongType('The first argument', 'the function to limit', work);
  checkCallOptions(options);
  const { limiter, trueCost, concurrency, timeoutMs } = options;
  const scheduler = new Scheduler(limiter[CHARGE](1).gates, concurrency, timeoutMs);

  return scheduler.lendCounts(async function limited(this: This, ...args: Args): Promise<Awaited<Result>> {
    const call = describeCall(options, args);
    return await scheduler.admit(call, async (verdicts) => {
      let result: Awaited<Result>;
      let settling: unknown;
      try {
        result = await work.apply(this, args);
        // The correction comes first, so that the next call is judged by it.
        settling = settle(limiter, call.charge, verdicts, trueCost?.(result, ...args));
      } finally {
        scheduler.finish();
      }
      await settling;
      return result;
    });
  });
}
