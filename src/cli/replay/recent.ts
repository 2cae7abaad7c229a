/** The requests of the last `span` of time, oldest first. */
export class Recent {
  /** The sum of their costs. */
  tokens = 0;

  readonly #span: number;
  readonly #onExpiry: ((key: string, cost: number) => void) | undefined;
  // A ring, whose size is a power of two.
  #times = [0];
  #costs = [0];
  #keys = [''];
  #oldest = 0;
  #size = 0;

  constructor(span: number, onExpiry?: (key: string, cost: number) => void) {
    this.#span = span;
    this.#onExpiry = onExpiry;
  }

  get requests(): number {
    return this.#size;
  }

  /** The time of the oldest. */
  get since(): number {
    return this.#times[this.#oldest];
  }

  /** Drops the requests that are a whole span old at `time`. */
  advance(time: number): void {
    while (this.#size > 0 && time - this.since >= this.#span) {
      const oldest = this.#oldest;
      this.#onExpiry?.(this.#keys[oldest], this.#costs[oldest]);
      this.#oldest = (oldest + 1) & (this.#times.length - 1);
      this.tokens = --this.#size === 0 ? 0 : this.tokens - this.#costs[oldest];
    }
  }

  add(time: number, cost: number, key = ''): void {
    if (this.#size === this.#times.length) {
      // Two copies of a full ring, end to end, hold it unbroken from its oldest entry.
      this.#times = this.#times.concat(this.#times);
      this.#costs = this.#costs.concat(this.#costs);
      this.#keys = this.#keys.concat(this.#keys);
    }
    const place = (this.#oldest + this.#size++) & (this.#times.length - 1);
    this.#times[place] = time;
    this.#costs[place] = cost;
    this.#keys[place] = key;
    this.tokens += cost;
  }
}
