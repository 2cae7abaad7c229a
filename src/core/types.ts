/** A span of time: a name, or milliseconds. */
export type Period = 'second' | 'minute' | 'hour' | 'day' | number;

/** What every form of limit takes. */
export interface CommonLimitOptions {
  /** The first refusal of a `tryAcquire`, a `consume` or an HTTP request blocks the key for this long. */
  blockMs?: number;
  /** Names the limit in `Decision.limits` and in HTTP headers, and tells a key's own limits apart. */
  name?: string;
}

/** A token bucket, which allows a burst and then a steady rate. */
export interface BucketOptions extends CommonLimitOptions {
  /** The most tokens held, so the largest burst. Above 0, up to 1e12. */
  capacity: number;
  /** Tokens added each `per`, continuously. From 1 a year to 1e10 a second. */
  rate: number;
  /** Default `'second'`. */
  per?: Period;
  quota?: undefined;
  rolling?: undefined;
  timeZone?: undefined;
}

/** A quota of tokens for each window of time. */
export interface QuotaOptions extends CommonLimitOptions {
  /** The tokens that one window allows. From 0 to 1e12. */
  quota: number;
  /** The length of a window. `'month'` is a calendar month, and cannot be rolling. */
  per: Period | 'month';
  /** Whether each token comes back `per` after it was taken. By default all come back when a window ends. */
  rolling?: boolean;
  /** An IANA name, for a fixed window of `'day'` or `'month'`. Default `'UTC'`. */
  timeZone?: string;
  capacity?: undefined;
  rate?: undefined;
}

/** A limit as a caller writes it: a token bucket, a fixed window or a rolling window. */
export type LimitOptions = BucketOptions | QuotaOptions;

/** What `reconfigure` takes. Fields that are left out keep their values. */
export interface LimitUpdate {
  /** For a token bucket. */
  capacity?: number;
  /** For a token bucket. */
  rate?: number;
  /** A quota's `per` cannot change. */
  per?: Period | 'month';
  /** For a fixed or a rolling window. */
  quota?: number;
  /** 0 stops refusals from starting blocks. */
  blockMs?: number;
}

/** The amounts of a limit in force. For a quota, `capacity` and `rate` both give the quota. */
export interface Limit {
  /** The most tokens held. */
  readonly capacity: number;
  /** Tokens added each `per`. */
  readonly rate: number;
  /** The span of `rate`, in milliseconds. For a calendar month it is the average month. */
  readonly per: number;
}

/** Names one bucket among many. `1` and `'1'` are the same key. */
export type Key = string | number;

/** One cost for all the members of an `allOf`, or one for each. */
export type Costs = number | readonly number[];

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

/** What one member of an `allOf` answered. */
export interface LimitDecision extends Omit<Decision, 'degraded'> {
  /** The member's `name` option, if it has one. */
  name: string | undefined;
}

/** The answer of several limits together: the least `remaining`, and the longest times. */
export interface JointDecision extends Decision {
  /** One for each member, in order. */
  limits: LimitDecision[];
}

/** Counts of calls. */
export interface Stats {
  /** Calls that took or booked tokens, over all threads. */
  allowed: number;
  /** Calls that were refused, over all threads. */
  denied: number;
  /** The calls that are waiting on this thread. */
  waiting: number;
}

/** Bounds a wait. */
export interface TimeoutOptions {
  /** The deadline. A wait that is known to need longer is refused at once. Default `Infinity`. */
  timeoutMs?: number;
}

/** Bounds a wait, ends it early, or moves it up the queue. */
export interface WaitOptions extends TimeoutOptions {
  /** Aborting rejects the wait with the signal's reason. */
  signal?: AbortSignal;
  /** Orders the waiters of one thread: higher goes first. Default 0. */
  priority?: number;
}

/** Tokens booked ahead by `reserve`. */
export interface Reservation {
  /** False if nothing was booked. */
  readonly ok: boolean;
  /** Whole ms until the tokens may be used; when `ok` is false, the wait that was refused. */
  readonly waitMs: number;
  /** Says that the tokens were not used. They come back unless another reservation is booked behind them. */
  cancel(): void;
}

/** A place outside the process in which a limiter is kept. `sharedFile` in `atomic-bucket/file` makes one. */
export interface Store {
  /** The absolute path of the file. */
  readonly path: string;
}
