// Only a full garbage collection shows that a limiter has been dropped, and V8 does not count shared memory
// when it decides whether to run one. Left alone, a program that keeps replacing limiters would grow without end.

/** How much is handed out, at the least, between two collections. */
const LEAST_BYTES = 32 * 2 ** 20;
/** V8 starts a collection when buffers have grown by 64 MB since the last. */
const BALLAST_BYTES = 80 * 2 ** 20;

let sinceCollection = 0;
let allowance = LEAST_BYTES;

/**
 * Counts memory that is in use until its limiter is collected. When there has been as much of it as the heap
 * holds, this prompts a collection, so the work stays in proportion however large the heap is.
 */
export function noteUse(bytes: number): void {
  sinceCollection += bytes;
  if (sinceCollection < allowance) return;
  allowance = Math.max(LEAST_BYTES, process.memoryUsage().heapUsed);
  if (sinceCollection < allowance) return;
  sinceCollection = 0;
  // Nothing is ever written to the buffer, so it takes no real memory.
  Buffer.allocUnsafeSlow(BALLAST_BYTES);
}
