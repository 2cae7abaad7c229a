import type { Chargeable } from '../../core/gate.js';
import type { Costs } from '../../core/types.js';

/** A value, or a function that works it out from a call's arguments. */
export type PerCall<Args extends unknown[], Value> = Value | ((...args: Args) => Value);

export interface LimitCallsOptions<Args extends unknown[] = unknown[], Result = unknown> {
  /** A single bucket, a `Pacer`, an `allOf`, or a table's `forKey(key)`. */
  limiter: Chargeable;
  /** The tokens that a call takes as it starts. For an `allOf` it may be one for each member. Default 1. */
  cost?: PerCall<Args, Costs>;
  /**
   * What the call turned out to cost, in the shape of `cost`. The difference is given back or charged.
   * `undefined` leaves the charge as it is.
   */
  trueCost?: (result: Result, ...args: Args) => Costs | undefined | PromiseLike<Costs | undefined>;
  /** Higher starts first. Default 0. */
  priority?: PerCall<Args, number | undefined>;
  /** Aborting rejects a call that has not started, with the signal's reason. */
  signal?: PerCall<Args, AbortSignal | null | undefined>;
  /** The most calls running at once on this thread. Default `Infinity`. */
  concurrency?: number;
  /** The deadline for a call to start. Default `Infinity`. */
  timeoutMs?: number;
}

export type FetchArgs = [input: string | URL | Request, init?: RequestInit];

export interface LimitFetchOptions extends LimitCallsOptions<FetchArgs, Response> {
  /** How often a request is sent again after a 429, or a 503 with `Retry-After`. Default 2. */
  retries?: number;
  /** What sends the requests. Default: the global `fetch`, as it is when `limitFetch` is called. */
  fetch?: (...args: FetchArgs) => Promise<Response>;
}

/** The state of a limited function on this thread. */
export interface CallCounts {
  /** The calls that have started and not ended. */
  readonly running: number;
  /** The calls that are waiting for a place or for tokens. */
  readonly waiting: number;
}
