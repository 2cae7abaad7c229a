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

function areDistinct(gates: readonly Gate[]): boolean {
  for (let later = 1; later < gates.length; later++) {
    for (let earlier = 0; earlier < later; earlier++)
      if (isSameBucket(gates[earlier], gates[later])) return false;
  }
  return true;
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

function chargeOf(limiter: unknown, argument: number): Charge {
  if (isChargeable(limiter)) return limiter[CHARGE](1);
  throw wrongType(
    `limiter ${argument + 1}`,
    "a TokenBucket, a Pacer, an allOf, or a table's forKey(key)",
    limiter,
  );
}

/** The gates behind the arguments of an `allOf`, and how a cost is shared out among them. */
export class Members {
  /** No bucket is here twice. One that was given twice must have both costs at once. */
  readonly gates: readonly Gate[];
  /** It is left out in the usual case, in which each argument is one gate, since an `allOf` may be made for each call. */
  readonly mentions: readonly Mention[] | undefined;

  private constructor(gates: readonly Gate[], mentions: readonly Mention[] | undefined) {
    this.gates = gates;
    this.mentions = mentions;
  }

  static of(limiters: readonly unknown[]): Members {
    if (limiters.length === 0) throw new TypeError('allOf needs at least one limiter');
    const gates = new Array<Gate>(limiters.length);
    for (let argument = 0; argument < limiters.length; argument++) {
      const charge = chargeOf(limiters[argument], argument);
      if (charge.gates.length > 1 || charge.costs[0] !== 1) return Members.#merging(limiters.map(chargeOf));
      gates[argument] = charge.gates[0];
    }
    return Members.ofGates(gates);
  }

  static ofGates(gates: readonly Gate[]): Members {
    if (areDistinct(gates)) return new Members(gates, undefined);
    return Members.#merging(gates.map((gate) => ({ gates: [gate], costs: [1] })));
  }

  static #merging(charges: readonly Charge[]): Members {
    const gates: Gate[] = [];
    const mentions = charges.flatMap((charge, argument) =>
      charge.gates.map((gate, index) => {
        const known = gates.findIndex((other) => isSameBucket(other, gate));
        return { argument, position: known < 0 ? gates.push(gate) - 1 : known, times: charge.costs[index] };
      }),
    );
    return new Members(gates, mentions);
  }

  charge(cost: Costs): Charge {
    const { gates, mentions } = this;
    const given = mentions === undefined ? gates.length : mentions[mentions.length - 1].argument + 1;
    const isList = Array.isArray(cost);
    if (isList && cost.length !== given) {
      throw outOfRange('cost', `one number, or one for each of the ${given} limiters`, cost);
    }
    const costs = new Array<number>(given);
    for (let argument = 0; argument < given; argument++) {
      costs[argument] = checkAmount('cost', isList ? cost[argument] : cost);
    }
    if (mentions === undefined) return { gates, costs };
    const merged = gates.map(() => 0);
    for (const { argument, position, times } of mentions) merged[position] += times * costs[argument];
    return { gates, costs: merged };
  }
}
