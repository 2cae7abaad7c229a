// A token bucket counts in whole steps, so that costs add up exactly. This file chooses the size of a step.
import { outOfRange } from './checks.js';
import { MAX_CAPACITY, MAX_PER_SECOND, perSecond, ROUNDING_SLACK } from './limit.js';
import type { Limit } from './types.js';

/** How far `reconfigure` can always move the rate and the capacity from their first setting. */
const HEADROOM = 1000;

/** How many times over a limit would fit the format if each token were one step. */
function room(limit: Limit): number {
  const mostSteps = MAX_CAPACITY * HEADROOM;
  return Math.min(mostSteps / limit.capacity, MAX_PER_SECOND / perSecond(limit)) * ROUNDING_SLACK;
}

/** The finest power of ten that leaves the limit its headroom. */
export function stepsPerToken(limit: Limit): number {
  const most = room(limit) / HEADROOM;
  let steps = 1;
  while (steps * 10 <= most) steps *= 10;
  return checkFits(limit, steps);
}

/** Refuses a limit that cannot be counted in steps of `1 / steps` of a token. Returns `steps`. */
export function checkFits(limit: Limit, steps: number): number {
  if (limit.capacity * steps * ROUNDING_SLACK < 1) {
    throw outOfRange(
      'capacity',
      `at least ${1 / steps}, the step that this limiter counts in`,
      limit.capacity,
    );
  }
  if (room(limit) < steps) {
    const tooFast = room({ ...limit, capacity: 0 }) < steps;
    const culprit = tooFast ? `rate ${limit.rate} per ${limit.per} ms` : `capacity ${limit.capacity}`;
    throw new RangeError(
      `${culprit} is too far above its first setting: ${HEADROOM}-fold always fits. Make a new limiter for it`,
    );
  }
  return steps;
}
