// Describing a limit as the `RateLimit-Policy` header does: `q` tokens in each `w` seconds, both whole.
import { perSecond, ROUNDING_SLACK, type Rule } from '../../core/limit.js';

export const LARGEST_FIELD_INTEGER = 999_999_999_999_999;

/** A month is given as its longest, so that a client that paces itself by the header never runs short. */
const LONGEST_MONTH_SECONDS = 31 * 86_400;

/** `q / w` is never above the true rate, and never below this share of it. */
const LEAST_SHARE = 0.9;

export interface Policy {
  q: number;
  w: number;
}

/**
 * Starts from the capacity and the time that it takes to fill, and raises `q` until rounding loses little.
 * Capacity 100 at 10 a second is 100 in 10 s. Capacity 300 at 1,500 a second is 1,500 in 1 s.
 */
export function policyOf(rule: Rule): Policy {
  const { form, capacity, per, calendar } = rule;
  const isMonth = calendar?.unit === 'month';
  if (capacity === 0 && form !== 'pacer') {
    return { q: 0, w: isMonth ? LONGEST_MONTH_SECONDS : Math.ceil(per / 1000) };
  }
  // The slack keeps a quotient that is whole in decimal from being rounded for an error in its last bit.
  const speed = (isMonth ? capacity / LONGEST_MONTH_SECONDS : perSecond(rule)) * ROUNDING_SLACK;
  let q = form === 'pacer' ? 1 : Math.max(1, Math.floor(capacity));
  for (; ; q++) {
    const w = Math.min(Math.ceil(q / speed), LARGEST_FIELD_INTEGER);
    const most = Math.floor(speed * w);
    if (q <= most && q >= LEAST_SHARE * speed * w) return { q, w };
    // From 10 up, rounding down loses less than a tenth, so the loop ends there at the latest.
    if (most >= LEAST_SHARE * speed * w) return { q: most, w };
  }
}
