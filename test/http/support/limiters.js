/** A limit that does not refill while a test runs. */
export const slow = (capacity) => ({ capacity, rate: 1, per: 'day' });

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
