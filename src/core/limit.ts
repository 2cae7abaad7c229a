import { badNumber, checkOptions, outOfRange, wrongType } from './checks.js';
import type { Limit, LimitOptions, Period } from './types.js';

export const LIMIT_OPTIONS = ['capacity', 'rate', 'per'];

const PERIODS = new Map([
  ['second', 1000],
  ['minute', 60_000],
  ['hour', 3_600_000],
  ['day', 86_400_000],
]);
const MAX_CAPACITY = 1e12;
const MAX_PER_SECOND = 1e10;
const MIN_PER_SECOND = 1 / (366 * 86_400);
/** Lets a value that is at a bound in decimal pass, though its binary form is a hair beyond. */
const ROUNDING_SLACK = 1 + 1e-14;

/** How far `reconfigure` can always move the rate and the capacity from their first setting. */
export const HEADROOM = 1000;

export function perSecond({ rate, per }: Pick<Limit, 'rate' | 'per'>): number {
  return (rate * 1000) / per;
}

function parsePeriod(per: Period): number {
  if (typeof per === 'number' && per >= 1e-6 && per <= 1e15) return per;
  const ms = PERIODS.get(per as string);
  if (ms !== undefined) return ms;
  const expected = "'second', 'minute', 'hour', 'day', or milliseconds from 1e-6 to 1e15";
  throw (typeof per === 'string' || typeof per === 'number' ? outOfRange : wrongType)('per', expected, per);
}

/** Checks the three fields of a limit. Other keys of `options` are the caller's to check. */
export function parseLimit({ capacity, rate, per = 1000 }: LimitOptions): Limit {
  if (!(typeof capacity === 'number' && capacity > 0 && capacity <= MAX_CAPACITY)) {
    throw badNumber('capacity', 'above 0 and at most 1e12', capacity);
  }
  const limit = { capacity, rate, per: parsePeriod(per) };
  const speed = typeof rate === 'number' ? perSecond(limit) : NaN;
  if (!(speed >= MIN_PER_SECOND / ROUNDING_SLACK && speed <= MAX_PER_SECOND * ROUNDING_SLACK)) {
    throw badNumber('rate', `from 1 a year to 1e10 a second, with per at ${limit.per} ms`, rate);
  }
  return limit;
}

/** The limit that a `reconfigure` call asks for. */
export function changeLimit(before: Limit, change: Partial<LimitOptions>): Limit {
  checkOptions('the limit', change, LIMIT_OPTIONS);
  const { capacity = before.capacity, rate = before.rate, per = before.per } = change;
  return parseLimit({ capacity, rate, per });
}

/** How many times over a limit would fit the format if each token were one step. */
function room(limit: Limit): number {
  const mostSteps = MAX_CAPACITY * HEADROOM;
  return Math.min(mostSteps / limit.capacity, MAX_PER_SECOND / perSecond(limit)) * ROUNDING_SLACK;
}

/** Tokens are counted in steps: the finest power of ten that leaves the limit its headroom. */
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
