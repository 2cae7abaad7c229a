import { SECOND } from '../time-units.js';
import { Recent } from './recent.js';

/** Totals of a stream of requests, and its busiest second, which may start at any instant. */
export class Tally {
  requests = 0;
  tokens = 0;
  /** The most requests in a second and when it starts, and the most tokens in any second. */
  readonly busiest = { requests: 0, start: 0, tokens: 0 };

  readonly #lastSecond = new Recent(SECOND);

  add(time: number, cost: number): void {
    this.requests++;
    this.tokens += cost;
    const { busiest } = this;
    const lastSecond = this.#lastSecond;
    lastSecond.advance(time);
    lastSecond.add(time, cost);
    if (lastSecond.tokens > busiest.tokens) busiest.tokens = lastSecond.tokens;
    if (lastSecond.requests > busiest.requests) {
      busiest.requests = lastSecond.requests;
      busiest.start = lastSecond.since;
    }
  }
}
