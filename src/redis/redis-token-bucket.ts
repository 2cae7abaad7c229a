import { type AsyncAllOf, allOf } from '../compose/all-of.js';
import { publishChange } from '../core/changes.js';
import { checkAmount, show } from '../core/checks.js';
import { describeBucket, INSPECT } from '../core/describe.js';
import { changeLimit } from '../core/limit.js';
import type { Decision, Key, LimitOptions, LimitUpdate, WaitOptions } from '../core/types.js';
import { acquire } from '../waiting/wait.js';
import { Host, type RedisStats } from './host.js';
import { parseOptions, type RedisTokenBucketOptions } from './options.js';
import { RedisKeyBucket } from './redis-key-bucket.js';

/**
 * A limit for each key, kept in Redis and shared by every process that uses the same `name`.
 * It has no `tryAcquire`, because a forgotten `await` would admit everything.
 * A change, such as `pause` or `refund`, resolves to true if Redis applied it, and to false if Redis was away.
 *
 * @example
 * const api = new RedisTokenBucket({ client, name: 'api', capacity: 300, rate: 1500, whenUnavailable: { instances: 6 } });
 * const { allowed } = await api.consume('alice');
 */
export class RedisTokenBucket {
  readonly #host: Host;

  /** Makes no call to Redis, so it works while Redis is down. */
  constructor(options: RedisTokenBucketOptions) {
    this.#host = new Host(parseOptions(options));
  }

  /** The most tokens that a key holds. For a quota, it is the quota. */
  get capacity(): number {
    return this.#host.scale.rule.capacity;
  }

  /** Tokens added to a key each `per`. For a quota, it is the quota. */
  get rate(): number {
    return this.#host.scale.rule.rate;
  }

  /** The span of `rate`, in milliseconds. */
  get per(): number {
    return this.#host.scale.rule.per;
  }

  /** Takes `cost` tokens from the key if all are there. A denial takes nothing. */
  consume(key: Key, cost = 1): Promise<Decision> {
    try {
      return this.#host.consume(this.#host.gate(key), cost);
    } catch (badInput) {
      return Promise.reject(badInput);
    }
  }

  /** What `consume` would answer. It takes nothing. */
  async peek(key: Key, cost = 1): Promise<Decision> {
    return this.#host.peek(this.#host.gate(key), cost);
  }

  /** Waits its turn, among all instances, for `cost` of the key's tokens. */
  acquire(key: Key, cost = 1, options?: WaitOptions): Promise<void> {
    try {
      return acquire({ gates: [this.#host.gate(key)], costs: [checkAmount('cost', cost)] }, options);
    } catch (badInput) {
      return Promise.reject(badInput);
    }
  }

  /** The key's whole tokens now, never below 0. Changes nothing. */
  async getAvailableTokens(key: Key): Promise<number> {
    return this.forKey(key).getAvailableTokens();
  }

  /** Gives the key back tokens that were not used, up to `capacity`. */
  async refund(key: Key, cost = 1): Promise<boolean> {
    return this.forKey(key).refund(cost);
  }

  /** Takes tokens from the key whether or not they are there, into debt. */
  async penalize(key: Key, cost: number): Promise<boolean> {
    return this.forKey(key).penalize(cost);
  }

  /** Empties the key's bucket. For `ms` it does not refill, and the key is refused under all its limits. */
  async pause(key: Key, ms: number): Promise<boolean> {
    return this.forKey(key).pause(ms);
  }

  /** Refuses the key under all its limits for `ms`, which may be `Infinity`. Its tokens go on refilling. */
  async block(key: Key, ms: number): Promise<boolean> {
    return this.forKey(key).block(ms);
  }

  /** Fills the key's bucket under the table's limit, and lifts the key's block and pause. */
  async reset(key: Key): Promise<boolean> {
    return this.forKey(key).reset();
  }

  /** The key as a plain limiter: under the table's limit, or under a `limit` of its own. */
  forKey(key: Key, limit?: LimitOptions): RedisKeyBucket;
  /** The key under several limits of its own, which are charged in one atomic step. */
  forKey(key: Key, limits: readonly LimitOptions[]): AsyncAllOf;
  /** The key under one limit of its own, or several. */
  forKey(key: Key, limits?: LimitOptions | readonly LimitOptions[]): RedisKeyBucket | AsyncAllOf;
  forKey(key: Key, limits?: LimitOptions | readonly LimitOptions[]): RedisKeyBucket | AsyncAllOf {
    const host = this.#host;
    if (!Array.isArray(limits))
      return new RedisKeyBucket(host, host.gate(key, limits as LimitOptions | undefined));
    if (limits.length === 0) throw new TypeError('forKey needs at least one limit in an array of limits');
    // A gap in the array must be refused, and not read as the table's limit.
    return allOf(...Array.from(limits, (limit) => new RedisKeyBucket(host, host.gate(key, limit ?? null))));
  }

  /** Changes the table's limit, for this instance only. */
  reconfigure(change: LimitUpdate): void {
    const before = this.#host.scale.rule;
    const after = changeLimit(before, change);
    this.#host.reconfigure(after);
    publishChange(this, before, after);
  }

  /** This instance's calls and waiters, and whether it can use Redis. */
  stats(): RedisStats {
    return this.#host.stats();
  }

  /** The name and the limit. */
  toString(): string {
    const { rule } = this.#host.scale;
    return describeBucket(`RedisTokenBucket ${show(rule.name)}`, rule, {});
  }

  /** @internal */
  [INSPECT](): string {
    return this.toString();
  }
}
