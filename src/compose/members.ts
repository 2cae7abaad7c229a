import { checkAmount, outOfRange, wrongType } from '../core/checks.js';
import { CHARGE, type Charge, type Gate, isChargeable } from '../core/gate.js';
import { describeLimit, sameAmounts } from '../core/limit.js';
import type { Costs } from '../core/types.js';

function isSameBucket(one: Gate, other: Gate): boolean {
  if (one.host !== other.host || one.limitId !== other.limitId || String(one.key) !== String(other.key))
    return false;
  if (sameAmounts(one.rule(), other.rule())) return true;
  throw new TypeError(
    `Two limits on one key differ only in their amounts: { ${describeLimit(one.rule())} } and ` +
      `{ ${describeLimit(other.rule())} }. Give each a name, so that each has a bucket of its own`,
  );
}

/** A gate as it was given to `allOf`. A nested `allOf` gives several, and a bucket may be given twice. */
interface Mention {
  /** Which argument of `allOf` it came from, and so which cost it takes. */
  readonly argument: number;
  /** Where it is in `Members.gates`. */
  readonly position: number;
  /** More than 1 if a nested `allOf` has the bucket more than once. */
  readonly times: number;
}

/** The gates behind the arguments of an `allOf`, and how a cost is shared out among them. */
export class Members {
  /** No bucket is here twice. One that was given twice must have both costs at once. */
  readonly gates: Gate[] = [];
  readonly mentions: Mention[] = [];
  readonly #arguments: number;

  constructor(limiters: readonly unknown[]) {
    if (limiters.length === 0) throw new TypeError('allOf needs at least one limiter');
    this.#arguments = limiters.length;
    for (let argument = 0; argument < limiters.length; argument++) {
      const limiter = limiters[argument];
      if (!isChargeable(limiter)) {
        const expected = "a TokenBucket, a Pacer, an allOf, or a table's forKey(key)";
        throw wrongType(`limiter ${argument + 1}`, expected, limiter);
      }
      const { gates, costs } = limiter[CHARGE](1);
      for (let index = 0; index < gates.length; index++) {
        this.mentions.push({ argument, position: this.#positionOf(gates[index]), times: costs[index] });
      }
    }
  }

  charge(cost: Costs): Charge {
    const { gates, mentions } = this;
    const isList = Array.isArray(cost);
    if (isList && cost.length !== this.#arguments) {
      throw outOfRange('cost', `one number, or one for each of the ${this.#arguments} limiters`, cost);
    }
    const costs: number[] = [];
    for (let index = 0; index < mentions.length; index++) {
      const { argument, position, times } = mentions[index];
      const tokens = times * checkAmount('cost', isList ? cost[argument] : cost);
      costs[position] = position < costs.length ? costs[position] + tokens : tokens;
    }
    return { gates, costs };
  }

  #positionOf(gate: Gate): number {
    const { gates } = this;
    for (let position = 0; position < gates.length; position++) {
      if (isSameBucket(gates[position], gate)) return position;
    }
    return gates.push(gate) - 1;
  }
}
