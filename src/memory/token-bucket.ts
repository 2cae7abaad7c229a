import { GRANTED, RETRY } from '../../assembly/contract.js';
import { checkAmount, checkPause } from '../core/checks.js';
import { toNanoseconds } from '../core/manual-clock.js';
import type { Decision, Limit, LimitOptions, Stats } from '../core/types.js';
import { Bucket } from './bucket.js';
import { Core } from './core.js';
import type { Handle } from './handle.js';
import { gatherOptions, parseSettings, type TokenBucketOptions } from './options.js';
import type { SharedBucket } from './shared-bucket.js';
import { decisionFor, WORD, Word } from './word.js';

class SingleWord extends Word {
  find(): void {
    const { kernel, address, cell } = this.core;
    kernel.findBucket(address, cell);
  }
}

/**
 * A token bucket that threads share without a lock. In any span of time it admits
 * at most `capacity + rate × span`, over all threads together.
 */
export class TokenBucket extends Bucket implements SharedBucket {
  readonly #core: Core;

  /** A bucket of `capacity` tokens that gains `rate` a second. */
  constructor(capacity: number, rate: number);
  /** A bucket with the given limit. */
  constructor(options: TokenBucketOptions);
  /** @internal */
  constructor(core: Core);
  constructor(...given: unknown[]) {
    const core = given[0] instanceof Core ? given[0] : Core.create(parseSettings(gatherOptions(given)));
    super(new SingleWord(core));
    this.#core = core;
  }

  /** The bucket behind a handle from `share()`: the same tokens, on this thread. */
  static attach(handle: Handle<'TokenBucket'>): TokenBucket {
    return new TokenBucket(Core.attach('TokenBucket', handle));
  }

  // The two hot verbs have loops of their own: V8 inlines a call into the kernel only where it sees one target.

  /** Takes `cost` tokens if all are there. A denial takes nothing. */
  tryAcquire(cost = 1): boolean {
    checkAmount('cost', cost);
    const { kernel, address, cell, clock } = this.#core;
    for (;;) {
      kernel.findBucket(address, cell);
      const answer = kernel.take(cost, clock.read());
      if (answer !== RETRY) return answer === GRANTED;
    }
  }

  /** As `tryAcquire`, with detail. */
  consume(cost = 1): Decision {
    checkAmount('cost', cost);
    const { kernel, address, cell, clock } = this.#core;
    for (;;) {
      kernel.findBucket(address, cell);
      const answer = kernel.consume(cost, clock.read());
      if (answer !== RETRY) return decisionFor(answer);
    }
  }

  /** Empties the bucket and stops it refilling for `ms`. Those waiting are delayed too. */
  pause(ms: number): void {
    // Stop first: what refilled between the two steps would otherwise stay.
    this.#core.stopRefill(toNanoseconds(checkPause(ms)));
    this[WORD].apply('drain', 0);
  }

  /** Changes the limit for every thread. The bucket keeps its tokens, cut to the new capacity. */
  reconfigure(change: Partial<LimitOptions>): void {
    this.#core.reconfigure(this, change);
  }

  /** Calls allowed and denied, over all threads, those that have ended too. */
  stats(): Stats {
    return this.#core.stats();
  }

  /** A handle for `TokenBucket.attach` on another thread of this process. */
  share(): Handle<'TokenBucket'> {
    return this.#core.share('TokenBucket');
  }

  /** @internal */
  get [Symbol.toStringTag](): string {
    return 'TokenBucket';
  }

  /** @internal */
  protected limit(): Limit {
    return this.#core.limit();
  }
}
