import type { Decision, Reservation, TimeoutOptions, WaitOptions } from '../core/types.js';
import { acquire, acquireSync, reserve } from '../waiting/booking.js';
import { PROBE } from './probe.js';
import { WORD, type Word } from './word.js';

/** The ways to wait, which buckets and pacers share. */
export abstract class Waitable {
  /** @internal */
  readonly [WORD]: Word;

  /** @internal */
  protected constructor(word: Word) {
    this[WORD] = word;
  }

  /**
   * Waits its turn for `cost` tokens. Rejects at once with `RateLimitError` if the cost can never fit,
   * the queue is full or the wait would pass `timeoutMs`; and with the signal's reason on an abort.
   */
  acquire(cost = 1, options?: WaitOptions): Promise<void> {
    return acquire(this[WORD], cost, options);
  }

  /** Blocks the thread until its turn. Returns `false` at once if the wait would pass `timeoutMs`. */
  acquireSync(cost = 1, options?: TimeoutOptions): boolean {
    return acquireSync(this[WORD], cost, options);
  }

  /** Books `cost` tokens ahead, and says how long to wait before using them. */
  reserve(cost = 1, options?: TimeoutOptions): Reservation {
    return reserve(this[WORD], cost, options);
  }

  /** @internal */
  [PROBE](cost: number, countDenial: boolean): Decision {
    const word = this[WORD];
    return word.describe(word.probe(cost, countDenial));
  }
}
