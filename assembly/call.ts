// What one call has seen so far. These are WebAssembly globals, so each thread has its own.

/** Set by a `find`, before the facade reads the clock. */
export class Found {
  static limiter: usize = 0;
  static cell: usize = 0;
  static kind: i32 = 0;
  /** Where the word is; 0 for a key that has none. */
  static address: usize = 0;
  static word: u64 = 0;
  /** The step at which the bucket was empty. */
  static empty: i64 = 0;
  static fingerprint: u64 = 0;
  static group: usize = 0;
  static header: u64 = 0;
}

export const SINGLE = 0;
export const PACER = 1;
export const KEY = 2;
export const KEY_WITH_OWN_LIMIT = 3;

/** The limiter's record, copied after the facade has read the clock. */
export class Limit {
  static head: u64 = 0;
  static time: i64 = 0;
  static start: i64 = 0;
  static base: i64 = 0;
  static slopeLow: u64 = 0;
  static slopeHigh: u32 = 0;
  static phase: u32 = 0;
  static stepNs: f64 = 0;
  static capacity: i64 = 0;
  /** The steps made by `time`, and the part of the next. */
  static made: i64 = 0;
  static part: u64 = 0;
}

/** The bucket in the steps that the verbs count in: the limiter's, unless the key has a limit of its own. */
export class Bucket {
  static made: i64 = 0;
  static capacity: i64 = 0;
  static scale: f64 = 0;
  static largestCost: f64 = 0;
  /** The step at which the cost just judged fits. */
  static due: i64 = 0;
  /** `Found.empty` as the verb left it. */
  static after: i64 = 0;
}
