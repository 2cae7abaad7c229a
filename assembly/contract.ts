// The numbers that the kernel and the facade must agree on. Both compile this file, so it has no annotations.

/** Raise with any change to shared memory or to a handle: two copies of the package may meet in one process. */
export const LAYOUT_VERSION = 1;

// What a verb answers.
export const DENIED = 0;
export const GRANTED = 1;
/** Another thread got in first. Find the word and read the clock again. */
export const RETRY = 2;
/** Granted for a time still to come. */
export const BOOKED = 3;
/** The debt would pass what a word can hold. */
export const TOO_DEEP = 4;

/** The longest span, in steps, between a word and the present: the largest capacity and the deepest debt. */
export const SPAN_BITS = 58;

// Shared memory.
export const HEAP_START = 4096;
export const LIMITER_BYTES = 64;
export const RECORD_BYTES = 128;
export const CELL_BYTES = 64;
/** Threads that get a counter cell to themselves. Later ones share. */
export const PRIVATE_CELLS = 96;
export const SHARED_CELLS = 32;
/** Where in a limiter sleeping threads wait to hear of a new limit. */
export const WAKE = 32;
export const GROUP_BYTES = 256;
/** Groups shallower than this split before they forget, which spreads threads over cache lines. */
export const EAGER_DEPTH = 9;

// Scratch memory, one for each thread.
export const RESULTS = 0;
export const BATCH_KEYS = 1024;
export const BATCH_INTEGERS = 64;
export const BATCH_FINGERPRINTS = BATCH_INTEGERS + BATCH_KEYS * 8;
export const TEXT = BATCH_FINGERPRINTS + BATCH_KEYS * 8;
export const TEXT_BYTES = 32768;
/** Keys decided on one reading of the clock: one bit each of an answer. */
export const RUN_KEYS = 32;
