import type { Decision, Stats } from '../core/types.js';
import type { Handle } from './handle.js';

/** What `TokenBucket` and `LockedTokenBucket` have in common. */
export interface SharedBucket {
  /** Takes `cost` tokens if all are there. A denial takes nothing. */
  tryAcquire(cost?: number): boolean;
  /** As `tryAcquire`, with detail. */
  consume(cost?: number): Decision;
  /** Whole tokens now, never below 0. Changes nothing. */
  getAvailableTokens(): number;
  /** Calls allowed and denied, over all threads. */
  stats(): Stats;
  /** A handle for the class's `attach` on another thread. */
  share(): Handle<string>;
  /** Capacity, rate and tokens. */
  toString(): string;
}
