import type { AsyncLimiter, Decision, Key, WaitOptions } from '../core/types.js';
import { PROBE, SEAT, type Seat } from '../memory/probe.js';
import type { Buckets } from './buckets.js';
import type { Scale } from './scale.js';

/** One key of a `RedisTokenBucket` as a plain limiter, for `allOf`, `throttle` and the HTTP adapters. */
export class RedisKeyBucket implements AsyncLimiter {
  readonly #buckets: Buckets;
  readonly #key: Key;
  readonly #own: Scale | undefined;

  /** @internal */
  constructor(buckets: Buckets, key: Key, own: Scale | undefined) {
    this.#buckets = buckets;
    this.#key = key;
    this.#own = own;
  }

  /** The most tokens held. */
  get capacity(): number {
    return (this.#own ?? this.#buckets.scale).limit.capacity;
  }

  /** Tokens added each `per`. */
  get rate(): number {
    return (this.#own ?? this.#buckets.scale).limit.rate;
  }

  /** The span of `rate`, in milliseconds. */
  get per(): number {
    return (this.#own ?? this.#buckets.scale).limit.per;
  }

  /** Takes `cost` tokens if all are there. A denial takes nothing. */
  consume(cost = 1): Promise<Decision> {
    return this.#buckets.decide(this.#key, this.#own, cost, true, true);
  }

  /** Books `cost` tokens, and waits until they are due. */
  acquire(cost = 1, options?: WaitOptions): Promise<void> {
    return this.#buckets.acquire(this.#key, this.#own, cost, options);
  }

  /** Whole tokens now, never below 0. Changes nothing. */
  getAvailableTokens(): Promise<number> {
    return this.#buckets.getAvailableTokens(this.#key, this.#own);
  }

  /** Gives back tokens that were not used, up to `capacity`. */
  refund(cost = 1): Promise<void> {
    return this.#buckets.refund(this.#key, this.#own, cost);
  }

  /** Takes tokens whether or not they are there, into debt. */
  penalize(cost: number): Promise<void> {
    return this.#buckets.penalize(this.#key, this.#own, cost);
  }

  /** Empties the bucket and stops it refilling for `ms`. Bookings stand. */
  pause(ms: number): Promise<void> {
    return this.#buckets.pause(this.#key, this.#own, ms);
  }

  /** Fills the bucket. */
  reset(): Promise<void> {
    return this.#buckets.reset(this.#key, this.#own);
  }

  /** @internal */
  [SEAT](): Seat {
    return { lines: this.#buckets.jointLines, id: String(this.#key) };
  }

  /** @internal */
  [PROBE](cost: number, countDenial: boolean): Promise<Decision> {
    return this.#buckets.decide(this.#key, this.#own, cost, false, countDenial);
  }
}
