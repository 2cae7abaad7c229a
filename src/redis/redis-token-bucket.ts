import { publishChange } from '../core/changes.js';
import { checkKey, checkOptions, show } from '../core/checks.js';
import { describeBucket, INSPECT } from '../core/describe.js';
import { changeLimit, LIMIT_OPTIONS, parseLimit } from '../core/limit.js';
import type { Decision, Key, LimitOptions, Stats, WaitOptions } from '../core/types.js';
import { Buckets } from './buckets.js';
import { parseOptions, type RedisTokenBucketOptions } from './options.js';
import { RedisKeyBucket } from './redis-key-bucket.js';

/**
 * A bucket for each key, kept in Redis and shared by every process that uses the same `name`.
 * It has no `tryAcquire`, because a forgotten `await` would admit everything.
 *
 * @example
 * const api = new RedisTokenBucket({ client, name: 'api', capacity: 300, rate: 1500, whenUnavailable: { instances: 6 } });
 * const { allowed } = await api.consume('alice');
 */
export class RedisTokenBucket {
  readonly #name: string;
  readonly #buckets: Buckets;

  /** Makes no call to Redis, so it works while Redis is down. */
  constructor(options: RedisTokenBucketOptions) {
    const settings = parseOptions(options);
    this.#name = settings.name;
    this.#buckets = new Buckets(settings);
  }

  /** The most tokens that a key holds. */
  get capacity(): number {
    return this.#buckets.scale.limit.capacity;
  }

  /** Tokens added to a key each `per`. */
  get rate(): number {
    return this.#buckets.scale.limit.rate;
  }

  /** The span of `rate`, in milliseconds. */
  get per(): number {
    return this.#buckets.scale.limit.per;
  }

  /** Takes `cost` tokens from the key if all are there. A denial takes nothing. */
  consume(key: Key, cost = 1): Promise<Decision> {
    return this.#buckets.decide(key, undefined, cost, true, true);
  }

  /** Books `cost` tokens, in one order for every process, and waits until they are due. */
  acquire(key: Key, cost = 1, options?: WaitOptions): Promise<void> {
    return this.#buckets.acquire(key, undefined, cost, options);
  }

  /** The key's whole tokens now, never below 0. Changes nothing. */
  getAvailableTokens(key: Key): Promise<number> {
    return this.#buckets.getAvailableTokens(key, undefined);
  }

  /** Gives the key back tokens that were not used, up to `capacity`. */
  refund(key: Key, cost = 1): Promise<void> {
    return this.#buckets.refund(key, undefined, cost);
  }

  /** Takes tokens from the key whether or not they are there, into debt. */
  penalize(key: Key, cost: number): Promise<void> {
    return this.#buckets.penalize(key, undefined, cost);
  }

  /** Empties the key's bucket and stops it refilling for `ms`. Bookings stand. */
  pause(key: Key, ms: number): Promise<void> {
    return this.#buckets.pause(key, undefined, ms);
  }

  /** Fills the key's bucket. */
  reset(key: Key): Promise<void> {
    return this.#buckets.reset(key, undefined);
  }

  /** The key's bucket as a plain limiter. With `limit`, calls through it use that limit. */
  forKey(key: Key, limit?: LimitOptions): RedisKeyBucket {
    checkKey(key);
    if (limit === undefined) return new RedisKeyBucket(this.#buckets, key, undefined);
    checkOptions('limit', limit, LIMIT_OPTIONS);
    return new RedisKeyBucket(this.#buckets, key, this.#buckets.ownScale(parseLimit(limit)));
  }

  /** Changes the limit for this instance only. Keys keep their tokens, cut to the new capacity. */
  reconfigure(change: Partial<LimitOptions>): void {
    const before = this.#buckets.scale.limit;
    const after = changeLimit(before, change);
    this.#buckets.reconfigure(after);
    publishChange(this, before, after);
  }

  /** The calls that this instance has allowed and denied, in outages too. */
  stats(): Stats {
    return { ...this.#buckets.stats };
  }

  /** The name and the limit. */
  toString(): string {
    return describeBucket(`RedisTokenBucket ${show(this.#name)}`, this.#buckets.scale.limit, {});
  }

  /** @internal */
  [INSPECT](): string {
    return this.toString();
  }
}
