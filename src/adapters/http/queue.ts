// `maxWaitMs`: letting a request wait for its tokens.
import { type Charge, PEEK_AND_BLOCK, TAKE, TAKE_GENTLY, type Verdict } from '../../core/gate.js';
import { after, type MaybeAsync } from '../../core/maybe-async.js';
import { RateLimitError } from '../../core/rate-limit-error.js';
import { allAllowed, allOrNone } from '../../waiting/all-or-none.js';
import { countOutcome } from '../../waiting/outcomes.js';
import { decide } from '../../waiting/verbs.js';
import { wait } from '../../waiting/wait.js';
import type { Connection } from './framework.js';

/** The queue may be full, or the deadline past, though the tokens have come. Each limit then reports that. */
function asRefused(verdict: Verdict, { retryAfterMs }: RateLimitError): Verdict {
  const { remaining, resetAfterMs, moreAfterMs, waitMs, turnMs, degraded } = verdict;
  const standing = { remaining, resetAfterMs, moreAfterMs, waitMs, turnMs, degraded };
  return { ...standing, allowed: false, reason: 'turn', retryAfterMs: Math.max(1, retryAfterMs), undo() {} };
}

async function queue(charge: Charge, timeoutMs: number, signal: AbortSignal): Promise<Verdict[] | undefined> {
  try {
    return await wait(charge, { timeoutMs, signal });
  } catch (error) {
    if (signal.aborted) return undefined;
    if (!(error instanceof RateLimitError)) throw error;
    const verdicts = await decide(charge, PEEK_AND_BLOCK);
    return allAllowed(verdicts) ? verdicts.map((verdict) => asRefused(verdict, error)) : verdicts;
  }
}

/** Takes a charge now or within `maxWaitMs`. Gives `undefined` if the client left while it waited. */
export function decideWithin(
  charge: Charge,
  maxWaitMs: number,
  connection: Connection,
): MaybeAsync<Verdict[] | undefined> {
  // The first try is not counted unless it succeeds, so that a request that queues is not also a denial.
  return after<Verdict[], Verdict[] | undefined>(allOrNone(charge, TAKE_GENTLY), (verdicts) => {
    if (allAllowed(verdicts)) {
      countOutcome(charge.gates, verdicts);
      return verdicts;
    }
    // The queue would refuse this too, but by making an error, which under a flood costs more than all the rest.
    if (verdicts.some(({ waitMs }) => waitMs > maxWaitMs)) return decide(charge, TAKE);
    return queue(charge, maxWaitMs, connection.abandoned());
  });
}
