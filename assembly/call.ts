// What one call has seen so far. These are WebAssembly globals, so each thread has its own.

// The kinds of word. Functions that take one are inlined, so a constant leaves only its own branches.
export const SINGLE = 0;
export const PACER = 1;
export const KEY = 2;
export const KEY_WITH_OWN_LIMIT = 3;

/** Set by a `find`, before the facade reads the clock. */
export class Found {
  static cell: usize = 0;
  static kind: i32 = 0;
  /** The step at which the bucket was empty. */
  static empty: i64 = 0;
  static fingerprint: u64 = 0;
  /** Where a key's word is; 0 if it has none. */
  static address: usize = 0;
  static word: u64 = 0;
  /** Whether `empty` is the group's floor, because the key is absent or has taken nothing yet. */
  static atFloor: bool = false;
  static group: usize = 0;
  static header: u64 = 0;
}

/** A copy of the limiter's record. A record never changes, so the copy lasts as long as the head does. */
export class Limit {
  static limiter: usize = 0;
  static head: u64 = 0;
  static start: i64 = 0;
  static base: i64 = 0;
  static slopeLow: u64 = 0;
  static slopeHigh: u32 = 0;
  static phase: u32 = 0;
  static stepNs: f64 = 0;
  /** The nanoseconds from `start` until the count of steps must stop. */
  static horizon: u64 = 0;
  static capacity: i64 = 0;
  static scale: f64 = 0;
  static largestCost: f64 = 0;
  /** The last cost and its steps, since most callers always give the same one. */
  static cost: f64 = 0;
  static steps: i64 = 0;
}

/** The clock's reading, and the steps that the limit has made by then. */
export class Now {
  static time: i64 = 0;
  static made: i64 = 0;
}

/** What the last verb concluded. */
export class Verdict {
  /** The step at which its cost fits. */
  static due: i64 = 0;
  /** `Found.empty` as it left it. */
  static after: i64 = 0;
}
