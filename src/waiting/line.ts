import type { Clock } from '../core/clock.js';
import { Sleeper } from './sleeper.js';

/** An `allOf` wait, as a line sees it. */
export interface Contender {
  /** Its place in the order of all such waits on this thread. */
  readonly arrival: number;
  /** Where its line keeps it. */
  slot: number;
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
  /** A binary heap: waits come over from other lines in any order, and an abort removes any of them. */
  readonly #heap: Contender[] = [];
  readonly #unitsPerMs: number;
  readonly #close: () => void;
  #serving = false;

  constructor(clock: Clock, close: () => void) {
    super(clock);
    this.#unitsPerMs = 1e6 / clock.unitNs;
    this.#close = close;
  }

  get first(): Contender | undefined {
    return this.#heap[0];
  }

  get size(): number {
    return this.#heap.length;
  }

  join(contender: Contender, cost: number): void {
    this.#settle(contender, this.size);
    this.demand += cost;
  }

  leave(contender: Contender, cost: number): void {
    const { slot } = contender;
    const last = this.#heap.pop() as Contender;
    if (last !== contender) this.#settle(last, slot);
    this.demand -= cost;
    if (this.size === 0) {
      this.stopTimer();
      this.#close();
    } else if (slot === 0 && !this.#serving) this.wakeSoon();
  }

  retryAfter(ms: number): void {
    this.sleep(ms * this.#unitsPerMs);
  }

  protected serve(): void {
    this.#serving = true;
    for (let tried: Contender | undefined; this.first !== tried && this.first !== undefined; ) {
      tried = this.first;
      tried.attempt();
    }
    this.#serving = false;
  }

  /** Moves a hole in the heap up or down to where the contender belongs, and puts it there. */
  #settle(contender: Contender, hole: number): void {
    const heap = this.#heap;
    const arrivalAt = (slot: number): number => (slot < heap.length ? heap[slot].arrival : Infinity);
    for (let slot = hole; ; ) {
      const parent = (slot - 1) >> 1;
      const child = 2 * slot + (arrivalAt(2 * slot + 2) < arrivalAt(2 * slot + 1) ? 2 : 1);
      const goesUp = slot > 0 && contender.arrival < arrivalAt(parent);
      const next = goesUp ? parent : child;
      heap[slot] = goesUp || arrivalAt(child) < contender.arrival ? heap[next] : contender;
      heap[slot].slot = slot;
      if (heap[slot] === contender) return;
      slot = next;
    }
  }
}
