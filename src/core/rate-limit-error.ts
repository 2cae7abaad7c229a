const BRAND = Symbol.for('atomic-bucket.RateLimitError');

/** Why `acquire` refused to wait: the cost can never fit, the queue is full, or the wait is too long. */
export class RateLimitError extends Error {
  /** The same in every copy of the package. */
  override readonly name = 'RateLimitError';
  /** The least whole ms after which the cost would fit; `Infinity` if it never can. */
  readonly retryAfterMs: number;

  /** An error with the wait to tell the caller. */
  constructor(message: string, retryAfterMs: number) {
    super(message);
    this.retryAfterMs = retryAfterMs;
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** Makes `instanceof` hold for errors from another copy of the package, such as its CJS build. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: a subclass must keep the ordinary test
    if (this !== RateLimitError) return Function.prototype[Symbol.hasInstance].call(this, value);
    return typeof value === 'object' && value !== null && BRAND in value;
  }
}
