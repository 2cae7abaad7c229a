import type { Decision } from '../core/types.js';
import { GateLimiter } from '../waiting/gate-limiter.js';
import type { AsyncLimiter } from '../waiting/limiter.js';
import type { RedisGate } from './gate.js';
import type { Host } from './host.js';

/**
 * One key of a `RedisTokenBucket` as a plain limiter, for `allOf`, `throttle` and the HTTP adapters.
 * A change resolves to true if Redis applied it, and to false if Redis was away.
 */
export class RedisKeyBucket extends GateLimiter<RedisGate> implements AsyncLimiter {
  readonly #host: Host;

  /** @internal */
  constructor(host: Host, gate: RedisGate) {
    super(gate);
    this.#host = host;
  }

  /** The most tokens held. For a quota, it is the quota. */
  get capacity(): number {
    return this.gate.rule().capacity;
  }

  /** Takes `cost` tokens if all are there. A denial takes nothing. */
  consume(cost = 1): Promise<Decision> {
    try {
      return this.#host.consume(this.gate, cost);
    } catch (badCost) {
      return Promise.reject(badCost);
    }
  }

  /** What `consume` would answer. It takes nothing. */
  peek(cost = 1): Promise<Decision> {
    return this.#host.peek(this.gate, cost);
  }

  /** Whole tokens now, never below 0. Changes nothing. */
  async getAvailableTokens(): Promise<number> {
    return (await this.peek(0)).remaining;
  }

  /** Gives back tokens that were not used, up to `capacity`. */
  refund(cost = 1): Promise<boolean> {
    return this.#host.adjust(this.gate, 'refund', cost);
  }

  /** Takes tokens whether or not they are there, into debt. */
  penalize(cost: number): Promise<boolean> {
    return this.#host.adjust(this.gate, 'penalize', cost);
  }

  /** Empties the bucket. For `ms` it does not refill, and the key is refused under all its limits. */
  pause(ms: number): Promise<boolean> {
    return this.#host.adjust(this.gate, 'pause', ms);
  }

  /** Refuses the key under all its limits for `ms`, which may be `Infinity`. The tokens go on refilling. */
  block(ms: number): Promise<boolean> {
    return this.#host.adjust(this.gate, 'block', ms);
  }

  /** Fills the bucket, and lifts the key's block and pause. */
  reset(): Promise<boolean> {
    return this.#host.adjust(this.gate, 'reset', 0);
  }
}
