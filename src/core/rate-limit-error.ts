const BRAND = Symbol.for('atomic-bucket.RateLimitError');

/** Why a wait was refused. */
export type RateLimitCode =
  /** The wait needs longer than `timeoutMs`, or its deadline has come. */
  | 'ERR_LIMIT_TIMEOUT'
  /** Too many calls are waiting already. */
  | 'ERR_LIMIT_QUEUE_FULL'
  /** The cost is above the capacity, so it can never fit. */
  | 'ERR_LIMIT_COST'
  /** The key is blocked for ever. */
  | 'ERR_LIMIT_BLOCKED'
  /** Redis is away, and `whenUnavailable` refuses. */
  | 'ERR_LIMIT_UNAVAILABLE';

/** What `acquire` rejects with when it will not wait, or will wait no longer. */
export class RateLimitError extends Error {
  /** The same in every copy of the package. */
  override readonly name = 'RateLimitError';
  /** Why the wait was refused. */
  readonly code: RateLimitCode;
  /** An estimate of the whole ms after which the cost would fit; `Infinity` if it never can. */
  readonly retryAfterMs: number;

  /** An error with the wait to tell the caller. */
  constructor(message: string, retryAfterMs: number, code: RateLimitCode = 'ERR_LIMIT_TIMEOUT') {
    super(message);
    this.code = code;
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
