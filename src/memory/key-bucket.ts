import { GRANTED, RETRY } from '../../assembly/contract.js';
import { checkAmount, checkPause } from '../core/checks.js';
import type { Decision, Key, Limit } from '../core/types.js';
import { findKey } from '../kernel/keys.js';
import { Bucket } from './bucket.js';
import type { Core } from './core.js';
import type { OwnLimit } from './own-limit.js';
import { decisionFor, WORD, Word } from './word.js';

class KeyWord extends Word {
  readonly key: Key;
  readonly own: OwnLimit | undefined;

  constructor(core: Core, key: Key, own: OwnLimit | undefined) {
    super(core);
    this.key = key;
    this.own = own;
  }

  find(): void {
    const { core, own } = this;
    findKey(core, this.key);
    if (own !== undefined) core.kernel.useOwnLimit(own.capacity, own.scale, own.stride, own.shift);
  }

  /** Tickets count in the steps of one limit, so waiters under another limit have another queue. */
  override id(): string {
    const { own } = this;
    return own === undefined ? `:${this.key}` : `${own.scale}/${own.stride}/${own.shift}:${this.key}`;
  }
}

// The two hot verbs take no `Word`, so that a call by key allocates nothing.

export function takeFromKey(core: Core, key: Key, cost: number): boolean {
  for (;;) {
    findKey(core, key);
    const answer = core.kernel.takeKey(cost, core.clock.read());
    if (answer !== RETRY) return answer === GRANTED;
  }
}

export function consumeFromKey(core: Core, key: Key, cost: number): Decision {
  for (;;) {
    findKey(core, key);
    const answer = core.kernel.consumeKey(cost, core.clock.read());
    if (answer !== RETRY) return decisionFor(answer);
  }
}

/** One key's bucket as a plain limiter, from `KeyedTokenBucket.forKey`. It holds no state of its own. */
export class KeyBucket extends Bucket {
  /** @internal */
  declare readonly [WORD]: KeyWord;

  /** @internal */
  constructor(core: Core, key: Key, own: OwnLimit | undefined) {
    super(new KeyWord(core, key, own));
  }

  /** Takes `cost` tokens if all are there. A denial takes nothing. */
  tryAcquire(cost = 1): boolean {
    const word = this[WORD];
    checkAmount('cost', cost);
    return word.own === undefined ? takeFromKey(word.core, word.key, cost) : word.book(cost, 0) === GRANTED;
  }

  /** As `tryAcquire`, with detail. */
  consume(cost = 1): Decision {
    const word = this[WORD];
    checkAmount('cost', cost);
    return word.own === undefined
      ? consumeFromKey(word.core, word.key, cost)
      : word.describe(word.book(cost, 0));
  }

  /** Empties the bucket and stops it refilling for `ms`. Bookings already made stand. */
  pause(ms: number): void {
    this[WORD].apply('drain', Math.round(checkPause(ms) * 1e6), 'ms', ms);
  }

  /** @internal */
  get [Symbol.toStringTag](): string {
    return 'KeyBucket';
  }

  /** @internal */
  protected limit(): Limit {
    return this[WORD].own ?? this[WORD].core.limit();
  }
}
