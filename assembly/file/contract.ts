// The numbers that the kernel and `src/file` must agree on. Both compile this file, so it has no annotations.

/** Two doubles at the end of the page of globals: the wall time at which the file's time was 0, and its negative as a check. */
export const WALL_AT_ZERO = 4080;

// A workspace is private memory that follows the file in each process.
export const WORKSPACE_BYTES = 65536;
/** A limiter that holds a copy of the file's limit, so that nothing rests on the file's own heap. */
export const COPIED_LIMITER = 0;
export const COPIED_LIMIT = 64;
/** The entries on their way from one file to another. */
export const ENTRIES = 256;
