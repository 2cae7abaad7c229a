import { GRANTED, NOT_PLAIN, RETRY } from '../../assembly/contract.js';
import { checkAmount } from '../core/checks.js';
import type { Decision, WaitOptions } from '../core/types.js';
import { GRANTED_NOW, mayGoAtOnce } from '../waiting/wait.js';
import { Bucket } from './bucket.js';
import type { MemoryGate } from './memory-gate.js';
import { plainDecision } from './verdict.js';

/** One key's bucket as a plain limiter, from `KeyedTokenBucket.forKey`. Its tokens are in the table. */
export class KeyBucket extends Bucket {
  /** @internal */
  constructor(gate: MemoryGate) {
    super(gate);
  }

  override tryAcquire(cost = 1): boolean {
    checkAmount('cost', cost);
    const { gate } = this;
    const { kernel, address, cell, clock, isPlain } = gate.host;
    while (isPlain && gate.own === undefined) {
      kernel.findHashed(address, cell, gate.low, gate.high);
      const answer = kernel.takeKey(cost, clock.read());
      if (answer < RETRY) return answer === GRANTED;
      if (answer === NOT_PLAIN) break;
    }
    return super.tryAcquire(cost);
  }

  override consume(cost = 1): Decision {
    checkAmount('cost', cost);
    const { gate } = this;
    const { kernel, address, cell, clock, isPlain } = gate.host;
    while (isPlain && gate.own === undefined) {
      kernel.findHashed(address, cell, gate.low, gate.high);
      const answer = kernel.consumeKey(cost, clock.read());
      if (answer < RETRY) return plainDecision(answer);
      if (answer === NOT_PLAIN) break;
    }
    return super.consume(cost);
  }

  override acquire(cost = 1, options?: WaitOptions): Promise<void> {
    const { gate } = this;
    const { kernel, address, cell, clock, isPlain } = gate.host;
    if (isPlain && gate.own === undefined && mayGoAtOnce(gate.host, cost, options)) {
      kernel.findHashed(address, cell, gate.low, gate.high);
      if (kernel.offerKey(cost, clock.read()) === GRANTED) return GRANTED_NOW;
    }
    return super.acquire(cost, options);
  }

  /** @internal */
  get [Symbol.toStringTag](): string {
    return 'KeyBucket';
  }
}
