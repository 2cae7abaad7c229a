import { describeBucket } from '../core/describe.js';
import { PEEK } from '../core/gate.js';
import type { Limiter } from '../waiting/limiter.js';
import { adjust } from '../waiting/verbs.js';
import { MemoryLimiter } from './memory-limiter.js';

/** One bucket in shared memory: a `TokenBucket`, or a key of a `KeyedTokenBucket`. */
export abstract class Bucket extends MemoryLimiter implements Limiter {
  /** @internal */
  abstract get [Symbol.toStringTag](): string;

  /** The most tokens held. For a quota, it is the quota. */
  get capacity(): number {
    return this.gate.rule().capacity;
  }

  /** Whole tokens now, never below 0. Changes nothing. */
  getAvailableTokens(): number {
    return this.gate.decide(0, PEEK).remaining;
  }

  /** Gives back tokens that were not used, up to `capacity`. */
  refund(cost = 1): void {
    adjust(this.gate, 'refund', cost);
  }

  /** Takes tokens whether or not they are there, into debt. Also for a cost known only afterwards. */
  penalize(cost: number): void {
    adjust(this.gate, 'penalize', cost);
  }

  /** The limit and the tokens. */
  override toString(): string {
    return describeBucket(this[Symbol.toStringTag], this.gate.rule(), { tokens: this.getAvailableTokens() });
  }
}
