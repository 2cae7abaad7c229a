// What one call has seen so far. These are WebAssembly globals, so each thread has its own.

// Where a word is. Functions that take one of these are inlined, so a constant leaves only its own branches.
export const SINGLE = 0;
export const KEY = 1;
export const KEY_WITH_OWN_LIMIT = 2;

/** Set by a `find`, before the facade reads the clock. */
export class Found {
  static cell: usize = 0;
  static place: i32 = 0;
  /** The bucket's word. `record/word.ts` says what it may hold. */
  static word: i64 = 0;
  static fingerprint: u64 = 0;
  /** Where a key's slot is; 0 if it has none. */
  static address: usize = 0;
  /** The slot as it was read, with the fingerprint mixed in. */
  static slotValue: u64 = 0;
  /** Whether `word` is the group's floor, because the key is absent or has taken nothing yet. */
  static atFloor: bool = false;
  /** The group and its header, for a key that is absent. */
  static group: usize = 0;
  static header: u64 = 0;
  /** Under an own limit, the fingerprint of the key alone. */
  static key: u64 = 0;
  /** Under an own limit, the end of the key's block, which is kept with the key's bucket for the table's limit. */
  static keyBlockEnd: i64 = 0;
}

/** A copy of the limiter's limit. A limit never changes, so the copy lasts as long as the head does. */
export class Limit {
  static limiter: usize = 0;
  static head: u64 = 0;
  static form: i32 = 0;
  static start: i64 = 0;
  static base: i64 = 0;
  static slopeLow: u64 = 0;
  static slopeHigh: u32 = 0;
  static phase: u32 = 0;
  static stepNs: f64 = 0;
  /** The nanoseconds from `start` until the count of steps must stop. */
  static horizon: u64 = 0;
  static capacity: i64 = 0;
  /** Steps a token. */
  static scale: f64 = 0;
  static largestCost: f64 = 0;
  static perMs: f64 = 0;
  static blocksOnRefusal: bool = false;
  /** The last cost and its steps, since most callers always give the same one. */
  static cost: f64 = 0;
  static steps: i64 = 0;
}

/** The clock's reading, and the steps that the limit has made by then. */
export class Now {
  static time: i64 = 0;
  /** Added to every reading. A file has a time of its own, which goes on when the machine's clock starts again. */
  static offset: i64 = 0;
  static made: i64 = 0;
}

/** The amounts that `decide` works with: the limiter's, or the key's own. */
export class Terms {
  static form: i32 = 0;
  /** In steps. */
  static capacity: i64 = 0;
  static largestCost: f64 = 0;
  static perMs: f64 = 0;
  static stepsPerNs: f64 = 0;
  static blocksOnRefusal: bool = false;
}

/** A bucket as it stands now, whatever its form. `gate/` loads it, changes it and saves it. */
export class Bucket {
  /** The steps that it is short of full. It is above the capacity in debt, and below 0 for a late waiter. */
  static spent: i64 = 0;
  /** Whether loading changed it in a way that must be stored even if nothing is taken. */
  static isStale: bool = false;
  /** Whether it was stored as paused, though a reset has since lifted the key's block. */
  static wasLifted: bool = false;
  /** Each of these times is 0 if there is no such thing. */
  static blockEnd: i64 = 0;
  static pauseEnd: i64 = 0;
  static turnEnd: i64 = 0;
  static turnOwner: i64 = 0;
  /** When the turn's owner began to wait. */
  static turnSince: i64 = 0;
}
