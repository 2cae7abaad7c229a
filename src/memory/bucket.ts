import { checkAmount } from '../core/checks.js';
import { describeBucket, INSPECT } from '../core/describe.js';
import type { Decision, Limit, Limiter } from '../core/types.js';
import type { SimpleVerb } from '../kernel/exports.js';
import { Waitable } from './waitable.js';
import { WORD } from './word.js';

/** One token bucket in shared memory: a `TokenBucket`, or a key of a `KeyedTokenBucket`. */
export abstract class Bucket extends Waitable implements Limiter {
  /** Takes `cost` tokens if all are there. A denial takes nothing. */
  abstract tryAcquire(cost?: number): boolean;

  /** As `tryAcquire`, with detail. */
  abstract consume(cost?: number): Decision;

  /** Empties the bucket and stops it refilling for `ms`. Pauses that overlap end at the latest deadline. */
  abstract pause(ms: number): void;

  /** @internal */
  protected abstract limit(): Limit;

  /** @internal */
  abstract get [Symbol.toStringTag](): string;

  /** The most tokens held. */
  get capacity(): number {
    return this.limit().capacity;
  }

  /** Tokens added each `per`. */
  get rate(): number {
    return this.limit().rate;
  }

  /** The span of `rate`, in milliseconds. */
  get per(): number {
    return this.limit().per;
  }

  /** Whole tokens now, never below 0. Changes nothing. */
  getAvailableTokens(): number {
    const word = this[WORD];
    return word.describe(word.probe(0)).remaining;
  }

  /** Gives back tokens that were not used, up to `capacity`. */
  refund(cost = 1): void {
    this.#adjust('refund', checkAmount('cost', cost));
  }

  /** Takes tokens whether or not they are there, into debt. Also for a cost known only afterwards. */
  penalize(cost: number): void {
    this.#adjust('penalize', checkAmount('cost', cost));
  }

  /** Fills the bucket. */
  reset(): void {
    this.#adjust('reset', 0);
  }

  /** Capacity, rate and tokens. */
  override toString(): string {
    return describeBucket(this[Symbol.toStringTag], this.limit(), { tokens: this.getAvailableTokens() });
  }

  /** @internal */
  [INSPECT](): string {
    return this.toString();
  }

  #adjust(verb: SimpleVerb, cost: number): void {
    const word = this[WORD];
    word.apply(verb, cost);
    word.core.waits?.adjusted(word);
  }
}
