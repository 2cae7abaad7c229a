import { type Adjustment, type Attempt, CHARGE, type Gate, PEEK, type Verdict } from '../core/gate.js';
import { isQuota, optionsOf, type Rule } from '../core/limit.js';
import type { LimitOptions } from '../core/types.js';
import { KeyedTokenBucket } from '../memory/keyed-token-bucket.js';
import { allAllowed, allOrNone } from '../waiting/all-or-none.js';
import type { RedisGate } from './gate.js';

/** One token a year, the slowest rate that a limit can have. */
const LEAST_PER_MS = 1 / (365 * 86_400_000);

/** This instance's part of every limit, kept in memory for when Redis is away. */
export class Shares {
  readonly instances: number;
  readonly #table: KeyedTokenBucket;
  readonly #limits = new WeakMap<Rule, LimitOptions>();

  constructor(rule: Rule, instances: number) {
    this.instances = instances;
    this.#table = new KeyedTokenBucket(this.#limitFor(rule));
  }

  reconfigure(rule: Rule): void {
    this.#table.reconfigure(this.#limitFor(rule));
  }

  gateFor(gate: RedisGate): Gate {
    const own = gate.limitId === '' ? undefined : this.#limitFor(gate.rule());
    return this.#table.forKey(gate.key, own)[CHARGE](0).gates[0];
  }

  /** A cost that fits the limit but not the share passes when the share is full, and the rest is owed. */
  decide(gates: readonly RedisGate[], costs: readonly number[], attempt: Attempt): Verdict[] {
    const shares = gates.map((gate) => this.gateFor(gate));
    const upFront = costs.map((cost, index) =>
      cost > gates[index].rule().capacity ? cost : Math.min(cost, shares[index].rule().capacity),
    );
    const verdicts = allOrNone({ gates: shares, costs: upFront }, attempt) as Verdict[];
    if (!(attempt.takes && allAllowed(verdicts))) return verdicts;
    return verdicts.map((verdict, index) => {
      const owed = costs[index] - upFront[index];
      if (owed === 0) return verdict;
      this.note(gates[index], 'penalize', owed);
      return shares[index].decide(0, PEEK) as Verdict;
    });
  }

  adjust(gate: RedisGate, verb: Adjustment, amount: number): void {
    this.gateFor(gate).adjust(verb, amount);
  }

  /** As `adjust`, for a change that no caller asked of the share. A table with no room for it must fail no call. */
  note(gate: RedisGate, verb: Adjustment, amount: number): void {
    try {
      this.adjust(gate, verb, amount);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
    }
  }

  /** A share is never too small for one token. */
  #limitFor(rule: Rule): LimitOptions {
    let limit = this.#limits.get(rule);
    if (limit === undefined) {
      const capacity = Math.max(rule.capacity / this.instances, Math.min(rule.capacity, 1));
      const rate = Math.max(rule.rate / this.instances, LEAST_PER_MS * rule.per);
      limit = {
        ...optionsOf(rule),
        ...(isQuota(rule) ? { quota: capacity } : { capacity, rate }),
      } as LimitOptions;
      this.#limits.set(rule, limit);
    }
    return limit;
  }
}
