import type { Attempt } from '../core/gate.js';
import { ALLOWED, BLOCKED, SHORT } from './generated/script.js';
import type { Reading } from './reading.js';
import type { Scale } from './scale.js';

/** `undefined` sends the call straight to Redis. */
export type LeaseOutcome = Reading | Error | undefined;

/** A call that waits for a lot. */
export interface Customer {
  readonly cost: number;
  readonly attempt: Attempt;
  readonly resolve: (outcome: LeaseOutcome) => void;
}

/** What this instance holds and knows of one token bucket. Amounts are in steps. */
export class Lease {
  readonly id: string;
  readonly key: string;
  readonly scale: Scale;
  readonly lotSize: number;
  held = 0;
  /** What the lots on their way will add, less what their customers will spend. */
  expected = 0;
  lotsOnTheirWay = 0;
  /** The calls that wait for the newest lot, while that is on its way. */
  customers: Customer[] | undefined = undefined;
  /** The shared bucket when last seen. Other instances can only have lowered it, refunds aside. */
  seen: Reading | undefined = undefined;
  seenAt = 0;
  expiresAt = 0;

  constructor(id: string, key: string, scale: Scale, tokens: number) {
    this.id = id;
    this.key = key;
    this.scale = scale;
    this.lotSize = Math.min(scale.steps(tokens), scale.capacity);
  }

  /**
   * The reading that Redis would give if it had the held steps too, and takes the cost from those if `takes`.
   * There is none if only Redis can say: the cost is not held, and the rest could be there by now.
   */
  decide(cost: number, takes: boolean, now: number): Reading | undefined {
    const { seen, scale } = this;
    if (seen === undefined) return undefined;
    const elapsedUs = (now - this.seenAt) * 1000;
    const blockedUs = Math.max(seen.blockedUs - elapsedUs, 0);
    const status = cost > 0 && blockedUs > 0 ? BLOCKED : this.held >= cost ? ALLOWED : SHORT;
    if (status === SHORT && scale.usUntilFits(seen, cost - this.held) <= elapsedUs) return undefined;
    if (status === ALLOWED && takes) this.held -= cost;
    const { amount, detail, third, nowUs } = seen;
    // The level is as old as the last reply, so its refill began that long ago.
    const refillsInUs = third - elapsedUs;
    return {
      amount: amount + this.held,
      detail,
      third: refillsInUs,
      fourth: 0,
      status,
      blockedUs,
      turnUs: 0,
      nowUs,
    };
  }
}
