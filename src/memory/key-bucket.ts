import { GRANTED, NOT_PLAIN, RETRY } from '../../assembly/contract.js';
import { checkAmount } from '../core/checks.js';
import type { Decision, WaitOptions } from '../core/types.js';
import { GRANTED_NOW, mayGoAtOnce } from '../waiting/wait.js';
import { Bucket } from './bucket.js';
import type { Core } from './core.js';
import type { MemoryGate } from './memory-gate.js';
import { plainDecision } from './verdict.js';

/** One key's bucket as a plain limiter, from `KeyedTokenBucket.forKey`. Its tokens are in the table. */
export class KeyBucket extends Bucket {
  // These repeat what the gate has, so that a take from one of many kept buckets fetches one object and not two.
  /** Set if the kernel's fast path applies. */
  private readonly plainCore: Core | undefined;
  private readonly low: number;
  private readonly high: number;

  /** @internal */
  constructor(gate: MemoryGate) {
    super(gate);
    this.plainCore = gate.host.isPlain && gate.own === undefined ? gate.host : undefined;
    this.low = gate.low;
    this.high = gate.high;
  }

  override tryAcquire(cost = 1): boolean {
    checkAmount('cost', cost);
    const core = this.plainCore;
    while (core !== undefined) {
      core.kernel.findHashed(core.address, core.cell, this.low, this.high);
      const answer = core.kernel.takeKey(cost, core.clock.read());
      if (answer < RETRY) return answer === GRANTED;
      if (answer === NOT_PLAIN) break;
    }
    return super.tryAcquire(cost);
  }

  override consume(cost = 1): Decision {
    checkAmount('cost', cost);
    const core = this.plainCore;
    while (core !== undefined) {
      core.kernel.findHashed(core.address, core.cell, this.low, this.high);
      const answer = core.kernel.consumeKey(cost, core.clock.read());
      if (answer < RETRY) return plainDecision(answer);
      if (answer === NOT_PLAIN) break;
    }
    return super.consume(cost);
  }

  override acquire(cost = 1, options?: WaitOptions): Promise<void> {
    const core = this.plainCore;
    if (core !== undefined && mayGoAtOnce(core, cost, options)) {
      core.kernel.findHashed(core.address, core.cell, this.low, this.high);
      if (core.kernel.offerKey(cost, core.clock.read()) === GRANTED) return GRANTED_NOW;
    }
    return super.acquire(cost, options);
  }

  /** @internal */
  get [Symbol.toStringTag](): string {
    return 'KeyBucket';
  }
}
