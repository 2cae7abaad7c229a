import { checkAmount } from '../core/checks.js';
import { CHARGE, type Charge, type Chargeable, type Gate } from '../core/gate.js';
import type { Costs, WaitOptions } from '../core/types.js';
import { acquire } from './wait.js';

/** What every public class that stands for one gate has in common. */
export abstract class GateLimiter<Kind extends Gate = Gate> implements Chargeable {
  /** @internal */
  protected readonly gate: Kind;

  /** @internal */
  protected constructor(gate: Kind) {
    this.gate = gate;
  }

  /** Tokens added each `per`. For a quota, it is the quota. */
  get rate(): number {
    return this.gate.rule().rate;
  }

  /** The span of `rate`, in milliseconds. */
  get per(): number {
    return this.gate.rule().per;
  }

  /**
   * Waits its turn for `cost` tokens. Rejects with `RateLimitError` if the cost can never fit, the queue is
   * full or the wait passes `timeoutMs`; and with the signal's reason on an abort.
   */
  acquire(cost = 1, options?: WaitOptions): Promise<void> {
    try {
      return acquire(this[CHARGE](cost), options);
    } catch (badCost) {
      return Promise.reject(badCost);
    }
  }

  /** For `allOf` and the adapters. */
  [CHARGE](cost: Costs): Charge {
    return { gates: [this.gate], costs: [checkAmount('cost', cost)] };
  }
}
