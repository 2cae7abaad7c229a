import { ownCopy } from '../own-copy.js';

const MAX_COUNTED = 200_000;

/** Finds the keys denied most, in bounded memory: when it is full, the half denied least is forgotten. */
export class LimitedKeys {
  /** The most that any count is short by. It is 0 until there are too many keys to count them all. */
  shortBy = 0;

  readonly #counts = new Map<string, { denied: number; credit: number }>();

  constructor(private readonly maxCounted = MAX_COUNTED) {}

  /** How many keys were denied, if that is known. */
  get size(): number | undefined {
    return this.shortBy === 0 ? this.#counts.size : undefined;
  }

  add(key: string): void {
    const counted = this.#counts.get(key);
    if (counted) {
      counted.denied++;
      return;
    }
    if (this.#counts.size === this.maxCounted) this.#forgetHalf();
    // A newcomer may have been forgotten before, so it is ranked as if it had the most it could have lost.
    this.#counts.set(ownCopy(key), { denied: 1, credit: this.shortBy });
  }

  top(most: number): { key: string; denied: number }[] {
    return Array.from(this.#counts, ([key, { denied }]) => ({ key, denied }))
      .sort((a, b) => b.denied - a.denied)
      .slice(0, most);
  }

  #forgetHalf(): void {
    const ranks = Float64Array.from(this.#counts.values(), ({ denied, credit }) => denied + credit).sort();
    this.shortBy = ranks[ranks.length >> 1];
    for (const [key, { denied, credit }] of this.#counts) {
      if (denied + credit <= this.shortBy) this.#counts.delete(key);
    }
  }
}
