/** The span that a rate is counted over: a name, or milliseconds. */
export type Period = 'second' | 'minute' | 'hour' | 'day' | number;

/** A limit as a caller writes it. */
export interface LimitOptions {
  /** The most tokens held, so the largest burst. Above 0, up to 1e12. */
  capacity: number;
  /** Tokens added each `per`, continuously. From 1 a year to 1e10 a second. */
  rate: number;
  /** Default `'second'`. */
  per?: Period;
}

/** A limit in force. */
export interface Limit {
  /** The most tokens held. */
  readonly capacity: number;
  /** Tokens added each `per`. */
  readonly rate: number;
  /** The span of `rate`, in milliseconds. */
  readonly per: number;
}

/** Names one bucket among many. `1` and `'1'` are the same key. */
export type Key = string | number;

/** The answer to one call, with what a caller needs to plan the next. */
export interface Decision {
  /** Whether the tokens were taken. */
  allowed: boolean;
  /** Whole tokens left, never below 0. */
  remaining: number;
  /** 0 if allowed; else the least whole ms after which this cost fits; `Infinity` if it never can. */
  retryAfterMs: number;
  /** The least whole ms after which the bucket is full. */
  resetAfterMs: number;
  /** Set when Redis was out of reach and the `whenUnavailable` policy answered. */
  degraded?: true;
}

/** Counts of calls, over all threads. */
export interface Stats {
  /** Calls that took or booked tokens. */
  allowed: number;
  /** Calls that were refused. */
  denied: number;
}

/** Bounds a wait. */
export interface TimeoutOptions {
  /** The longest wait to accept, judged when the call is made. Default `Infinity`. */
  timeoutMs?: number;
}

/** Bounds a wait, or ends it early. */
export interface WaitOptions extends TimeoutOptions {
  /** Aborting rejects the wait with the signal's reason. */
  signal?: AbortSignal;
}

/** Tokens booked ahead by `reserve`. */
export interface Reservation {
  /** False if nothing was booked. */
  readonly ok: boolean;
  /** Whole ms until the tokens may be used; when `ok` is false, the wait that was refused. */
  readonly waitMs: number;
  /** Returns the tokens, unless they are already due or something has booked behind them. */
  cancel(): void;
}

/** One bucket in memory, as `allOf`, `throttle` and the HTTP adapters use it. */
export interface Limiter extends Limit {
  /** Takes `cost` tokens if all are there. A denial takes nothing. */
  tryAcquire(cost?: number): boolean;
  /** As `tryAcquire`, with detail. */
  consume(cost?: number): Decision;
  /** Waits its turn for `cost` tokens. */
  acquire(cost?: number, options?: WaitOptions): Promise<void>;
  /** Gives back tokens that were not used, up to `capacity`. */
  refund(cost?: number): void;
}

/** One bucket that answers by promise, such as a key in Redis. It has no `tryAcquire`. */
export interface AsyncLimiter extends Limit {
  /** Takes `cost` tokens if all are there. A denial takes nothing. */
  consume(cost?: number): Promise<Decision>;
  /** Waits its turn for `cost` tokens. */
  acquire(cost?: number, options?: WaitOptions): Promise<void>;
  /** Gives back tokens that were not used, up to `capacity`. */
  refund(cost?: number): Promise<void>;
}
