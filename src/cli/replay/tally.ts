import { SECOND } from '../time-units.js';

/** Totals of a stream of requests, and its busiest second, which may start at any instant. */
export class Tally {
  requests = 0;
  tokens = 0;
  /** The most requests in a second and when it starts, and the most tokens in any second. */
  readonly busiest = { requests: 0, start: 0, tokens: 0 };

  // The requests of the last second, in a ring whose size is a power of two.
  #times = [0];
  #costs = [0];
  #oldest = 0;
  #size = 0;
  #recentTokens = 0;

  add(time: number, cost: number): void {
    this.requests++;
    this.tokens += cost;
    while (this.#size > 0 && time - this.#times[this.#oldest] >= SECOND) {
      this.#recentTokens = --this.#size === 0 ? 0 : this.#recentTokens - this.#costs[this.#oldest];
      this.#oldest = (this.#oldest + 1) & (this.#times.length - 1);
    }
    if (this.#size === this.#times.length) {
      // Two copies of a full ring, end to end, hold it unbroken from its oldest entry.
      this.#times = this.#times.concat(this.#times);
      this.#costs = this.#costs.concat(this.#costs);
    }
    const place = (this.#oldest + this.#size++) & (this.#times.length - 1);
    this.#times[place] = time;
    this.#costs[place] = cost;
    this.#recentTokens += cost;

    const { busiest } = this;
    if (this.#recentTokens > busiest.tokens) busiest.tokens = this.#recentTokens;
    if (this.#size > busiest.requests) {
      busiest.requests = this.#size;
      busiest.start = this.#times[this.#oldest];
    }
  }
}
