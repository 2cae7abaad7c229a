import { badNumber, checkCallback, checkOptions, checkWaitOptions, wrongType } from '../../core/checks.js';
import { CHARGE, type Charge, isChargeable } from '../../core/gate.js';
import { nextSerial } from '../../waiting/agenda.js';
import type { Rank } from '../../waiting/waiter.js';
import type { LimitCallsOptions, PerCall } from './types.js';

/** One call of a limited function. A retry is the same call, so it keeps its rank. */
export interface Call extends Rank {
  readonly charge: Charge;
  /** Any of these ends its wait. */
  readonly signals: readonly AbortSignal[];
}

const OPTIONS = ['limiter', 'cost', 'trueCost', 'priority', 'signal', 'concurrency', 'timeoutMs'];

/** Checks all that can be checked before the first call. `more` names the options that the caller checks. */
export function checkCallOptions<Args extends unknown[], Result>(
  options: LimitCallsOptions<Args, Result>,
  more: readonly string[] = [],
): void {
  if (isChargeable(options)) throw wrongType('options', 'an object such as { limiter }', options);
  checkOptions('options', options, [...OPTIONS, ...more]);
  const { limiter, cost = 1, priority, signal, concurrency = Infinity, timeoutMs } = options;
  if (!isChargeable(limiter)) {
    throw wrongType('limiter', "a TokenBucket, a Pacer, an allOf, or a table's forKey(key)", limiter);
  }
  if (typeof cost !== 'function') limiter[CHARGE](cost);
  checkCallback('trueCost', options.trueCost);
  checkWaitOptions({
    timeoutMs,
    priority: typeof priority === 'function' ? undefined : priority,
    signal: typeof signal === 'function' ? undefined : (signal ?? undefined),
  });
  if (concurrency !== Infinity && !(Number.isInteger(concurrency) && concurrency >= 1)) {
    throw badNumber('concurrency', 'a whole number from 1 up, or Infinity', concurrency);
  }
}

function valueFor<Args extends unknown[], Value>(option: PerCall<Args, Value>, args: Args): Value {
  return typeof option === 'function' ? (option as (...args: Args) => Value)(...args) : option;
}

/** Works out a call's terms from its arguments, and throws if one is invalid. */
export function describeCall<Args extends unknown[], Result>(
  options: LimitCallsOptions<Args, Result>,
  args: Args,
  ownSignal?: AbortSignal | null,
): Call {
  const { limiter, cost = 1 } = options;
  const priority = valueFor(options.priority, args);
  const signals = [ownSignal, valueFor(options.signal, args)].filter((signal) => signal != null);
  checkWaitOptions({ priority });
  for (const signal of signals) checkWaitOptions({ signal });
  const charge = limiter[CHARGE](valueFor(cost, args));
  return { charge, priority: priority ?? 0, arrival: nextSerial(), signals };
}

export function abortedSignal({ signals }: Call): AbortSignal | undefined {
  return signals.find((signal) => signal.aborted);
}
