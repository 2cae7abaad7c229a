// The numbers that the kernel and the facade must agree on. Both compile this file, so it has no annotations.

/** Raise with any change to shared memory or to a handle: two copies of the package may meet in one process. */
export const LAYOUT_VERSION = 2;

// What a verb answers.
/** The tokens are not there. */
export const SHORT = 0;
export const GRANTED = 1;
/** Another thread got in first. Find the word and read the clock again. */
export const RETRY = 2;
/** The fast path does not cover this call. Make it again through `decide`. */
export const NOT_PLAIN = 3;
/** An `UNTIMED` call needs the monotonic time after all. */
export const NEEDS_TIME = 4;
export const NEVER_FITS = 5;
export const BLOCKED = 6;
/** Waiters have the turn. */
export const NOT_YOUR_TURN = 7;
/** As `SHORT`, but the debts of evicted keys may be the cause. */
export const SHORT_WHEN_CROWDED = 8;
/** The table has no memory left for this change. */
export const NO_ROOM = 9;
/** The debt would pass what a bucket can hold. */
export const TOO_DEEP = 10;

// The flags of `decide`.
export const TAKES = 1;
export const DESCRIBES = 2;
/**
 * The call is counted, and its wait is in whole milliseconds, as on the fast path. A refusal that leaves the
 * facade more to do, such as starting a block, is answered `NOT_PLAIN`, and is not counted.
 */
export const PLAIN = 4;
export const PLAIN_TAKE = TAKES | PLAIN;
/** The call is a waiter's, and follows `useClaim`. */
export const CLAIMS = 8;
/** The monotonic clock has not been read. A fixed window seldom needs it. */
export const UNTIMED = 16;
/** The call is not a peek, though it takes nothing yet, so new amounts count from now. */
export const PRECEDES_TAKE = 32;

// The verbs of `adjust`.
export const REFUND = 0;
export const PENALIZE = 1;
export const PAUSE = 2;
export const BLOCK = 3;
/** The block that `blockMs` starts: it extends none, and has a smaller share of the table. */
export const BLOCK_ON_REFUSAL = 4;
export const REFILL = 5;
export const RESET = 6;
export const UNBLOCK = 7;
/** Stores an own bucket as full if a reset has lifted its pause. It uses none of the limit's amounts. */
export const END_LIFTED_PAUSE = 8;

// The forms of limit.
/** The limiter's token bucket, or a pacer. */
export const LINE = 0;
/** A token bucket that is a key's own limit. */
export const OWN_BUCKET = 1;
export const FIXED = 2;
export const ROLLING = 3;

// Shared memory.
export const HEAP_START = 4096;
export const LIMITER_BYTES = 64;
export const LIMIT_BYTES = 128;
export const CELL_BYTES = 64;
/** Live threads that get a counter cell to themselves. Any more share. */
export const PRIVATE_CELLS = 96;
export const SHARED_CELLS = 32;
/** The area is handed out in chunks. A chunk is one group, or four of the nodes that records are made of. */
export const CHUNK_BYTES = 256;
export const NODE_BYTES = 64;
export const SHARED_DEBT_BYTES = 16;
/** Groups shallower than this split before they forget, which spreads threads over cache lines. */
export const EAGER_DEPTH = 9;

// Scratch memory, one for each thread.
export const RESULTS = 0;
export const RESULT_COUNT = 6;
export const BATCH_KEYS = 1024;
export const BATCH_INTEGERS = 64;
export const BATCH_FINGERPRINTS = BATCH_INTEGERS + BATCH_KEYS * 8;
export const TEXT = BATCH_FINGERPRINTS + BATCH_KEYS * 8;
export const TEXT_BYTES = 32768;
/** Keys decided on one reading of the clock: one bit each of an answer. */
export const RUN_KEYS = 32;
