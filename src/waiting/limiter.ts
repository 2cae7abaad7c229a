// The public shapes of a limiter that has no keys.
import type { Chargeable } from '../core/gate.js';
import type { Decision, Limit, WaitOptions } from '../core/types.js';

/** One bucket in memory, or several as one. Only this package's classes can have this type. */
export interface Limiter extends Limit, Chargeable {
  /** Takes `cost` tokens if all are there. A denial takes nothing. */
  tryAcquire(cost?: number): boolean;
  /** As `tryAcquire`, with detail. */
  consume(cost?: number): Decision;
  /** What `consume` would answer. It takes nothing. */
  peek(cost?: number): Decision;
  /** Waits its turn for `cost` tokens. */
  acquire(cost?: number, options?: WaitOptions): Promise<void>;
  /** Gives back tokens that were not used, up to `capacity`. */
  refund(cost?: number): void;
}

/** A limiter that answers by promise, such as a key in Redis. It has no `tryAcquire`. */
export interface AsyncLimiter extends Limit, Chargeable {
  /** Takes `cost` tokens if all are there. A denial takes nothing. */
  consume(cost?: number): Promise<Decision>;
  /** What `consume` would answer. It takes nothing. */
  peek(cost?: number): Promise<Decision>;
  /** Waits its turn for `cost` tokens. */
  acquire(cost?: number, options?: WaitOptions): Promise<void>;
  /** Gives back tokens that were not used, up to `capacity`. Resolves to false if Redis was away. */
  refund(cost?: number): Promise<boolean>;
}
