import type { Clock } from '../clock/clock.js';
import { type Linked, List } from './list.js';
import { Sleeper } from './sleeper.js';

/** An `allOf` wait, as a line sees it. */
export interface Contender extends Linked<Contender> {
  /** Its place in the order of all such waits on this thread. */
  readonly arrival: number;
  /** Tries for its tokens. It leaves the line if it gets them, or if another limiter holds it up. */
  attempt(): void;
}

/**
 * The `allOf` waits that one limiter is holding up, oldest first. They book nothing, so without
 * a line they would race for each token, and the same one could lose every time.
 */
export class Line extends Sleeper {
  /** The tokens that those in line want from this limiter. */
  demand = 0;
  readonly contenders = new List<Contender>();
  readonly #unitsPerMs: number;
  readonly #close: () => void;
  #serving = false;

  constructor(clock: Clock, close: () => void) {
    super(clock);
    this.#unitsPerMs = 1e6 / clock.unitNs;
    this.#close = close;
  }

  join(contender: Contender, cost: number): void {
    const { first, last } = this.contenders;
    let previous = first !== undefined && first.arrival < contender.arrival ? last : undefined;
    while (previous !== undefined && previous.arrival > contender.arrival) previous = previous.previous;
    this.contenders.insertAfter(previous, contender);
    this.demand += cost;
  }

  leave(contender: Contender, cost: number): void {
    const wasFirst = contender === this.contenders.first;
    this.contenders.remove(contender);
    this.demand -= cost;
    if (this.contenders.size === 0) {
      this.stopTimer();
      this.#close();
    } else if (wasFirst && !this.#serving) this.wakeSoon();
  }

  retryAfter(ms: number): void {
    this.sleep(ms * this.#unitsPerMs);
  }

  protected serve(): void {
    this.#serving = true;
    for (
      let tried: Contender | undefined;
      this.contenders.first !== tried && this.contenders.first !== undefined;
    ) {
      tried = this.contenders.first;
      tried.attempt();
    }
    this.#serving = false;
  }
}
