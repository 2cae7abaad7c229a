import { KeyedTokenBucket, ManualClock } from 'atomic-bucket';
import { type Form, optionsOf, parseLimit, type Rule } from '../../core/limit.js';
import { MILLISECOND } from '../time-units.js';

/** A way to limit traffic. */
export interface Algorithm {
  name: string;
  /** Answers one request. Times never go back. */
  admit(time: number, key: string, cost: number): boolean;
  /** Whether it ran out of room for keys, so that some answers were too strict. */
  crowded(): boolean;
}

const NAMES: Record<Form, string> = {
  bucket: 'token bucket',
  pacer: 'leaky bucket',
  fixed: 'fixed window',
  rolling: 'sliding window',
};
/** The most that a table takes. Room that is never touched costs no memory. */
const MAX_KEYS = 60_000_000;

/** The library's own limiter, on a clock that follows the log. A fixed window turns over at time `edge`. */
export function algorithmOf(rule: Rule, edge: number): Algorithm {
  const clock = new ManualClock();
  const length = rule.per * MILLISECOND;
  let now = rule.form === 'fixed' && edge > 0 ? (edge % length) - length : 0;
  // A Pacer has no keys, so a leaky bucket is played as a token bucket that admits only when it is full.
  const options = optionsOf(rule.form === 'pacer' ? { ...rule, form: 'bucket' } : rule);
  let limiter: KeyedTokenBucket | undefined;
  return {
    name: NAMES[rule.form],
    admit(time, key, cost) {
      if (time > now) clock.advance((time - now) / MILLISECOND);
      now = time;
      // A limiter counts for 20 years from when it is made, so it cannot be made while the clock is in 1970.
      limiter ??= new KeyedTokenBucket({ ...options, clock, maxKeys: MAX_KEYS });
      if (rule.form === 'pacer' && limiter.getAvailableTokens(key) < rule.capacity) return false;
      return limiter.tryAcquire(key, cost);
    },
    crowded: () => Boolean(limiter?.stats().crowded),
  };
}

/** A window at a limit's average rate. A fractional rate is rounded up, and its window stretched to match. */
export function windowFor({ rate, per }: Rule): { quota: number; per: number } {
  const length = Math.max(1, Math.round((per * Math.ceil(rate)) / rate));
  return { quota: Math.max(Math.ceil(rate), Math.round((rate * length) / per)), per: length };
}

/** The three algorithms that `rule` is not, at the same average rate and with no block. */
export function comparisons(rule: Rule, edge: number): Algorithm[] {
  const bucket = parseLimit({ capacity: rule.capacity, rate: rule.rate, per: rule.per });
  // Fullness can be read only in whole tokens.
  const leaky: Rule = { ...bucket, form: 'pacer', capacity: Math.ceil(rule.capacity) };
  const windows = [false, true].map((rolling) => parseLimit({ ...windowFor(rule), rolling }));
  return [bucket, leaky, ...windows]
    .filter(({ form }) => form !== rule.form)
    .map((other) => algorithmOf(other, edge));
}
