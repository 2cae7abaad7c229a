// What the kernel asks of the facade. All are rare, so the cost of a call out of WebAssembly does not matter.

/** Milliseconds since 1970. */
export declare function wallClock(): f64;
/** The monotonic time, for when the reading that the call came with is too old. */
export declare function monotonicClock(): i64;
/** The end of the fixed window that is `ahead` windows after the one given to `useWindow`. */
export declare function windowEnd(ahead: f64): f64;
/** Whether the thread that owns a cell has ended. */
export declare function hasEnded(owner: f64): bool;
/** Moves a table from its small first memory into its full one. False if there is no more to be had. */
export declare function grow(): bool;
