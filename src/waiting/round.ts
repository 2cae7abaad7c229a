import type { Verdict } from '../core/gate.js';
import type { Party, Queue } from './queue.js';
import type { Waiter } from './waiter.js';

const LARGEST_ROUND = 4096;
/** A reply is stale if it took this much longer than two usual round trips. */
const STALE_MS = 50;

/** One waiter's take, on its way to a store. */
export interface Errand {
  readonly party: Party;
  readonly waiter: Waiter;
  readonly outcome: PromiseLike<Verdict[]>;
}

/** The takes that go to remote stores together. Their gates are sent no others until all are answered. */
export class Round {
  readonly errands: Errand[] = [];
  /** Every queue that one of the waiters needs. */
  readonly queues = new Set<Queue>();
  readonly #origin: Queue;
  /** The queues of the remote gates, each with the largest cost sent to it so far. */
  readonly #largestCosts = new Map<Queue, number>();
  readonly #sentAt = performance.now();

  /** `origin` is the queue whose waiters fill the round. */
  constructor(origin: Queue) {
    this.#origin = origin;
  }

  get isFull(): boolean {
    return this.errands.length >= this.#origin.roundSize;
  }

  /** What each gate must hold for the waiter not to pass one that went before it. See `Claim.needs`. */
  needsOf(party: Party, { costs }: Waiter): number[] {
    return party.seats.map(({ queue, position }) =>
      costs[position] === 0 ? 0 : Math.max(costs[position], this.#largestCosts.get(queue) ?? 0),
    );
  }

  add(errand: Errand): void {
    const { gates, costs } = errand.waiter;
    this.errands.push(errand);
    for (const { queue, position } of errand.party.seats) {
      this.queues.add(queue);
      if (gates[position].host.store === undefined) continue;
      queue.round = this;
      this.#largestCosts.set(queue, Math.max(costs[position], this.#largestCosts.get(queue) ?? 0));
    }
  }

  /**
   * Frees the gates for the next round, and sizes that by how many were `granted`. The answers are stale if
   * they were read long after they were given, as after a stall: tokens have built up since, and releasing
   * both lots together would pass the bound.
   */
  end(granted: number): { elapsedMs: number; isStale: boolean } {
    const elapsedMs = performance.now() - this.#sentAt;
    const origin = this.#origin;
    const wasRefused = granted < this.errands.length;
    origin.roundSize = Math.min(Math.max(2 * granted + 2, wasRefused ? 0 : origin.roundSize), LARGEST_ROUND);
    let isStale = false;
    for (const queue of this.#largestCosts.keys()) {
      queue.round = undefined;
      isStale ||= queue.stint.hasBeenRefused && elapsedMs > 2 * queue.owner.roundTripMs + STALE_MS;
    }
    for (const owner of new Set([...this.#largestCosts.keys()].map((queue) => queue.owner))) {
      // One stall must not pass for a slow link, so the estimate moves in bounded steps.
      const usualMs = owner.roundTripMs || Math.min(elapsedMs, STALE_MS);
      owner.roundTripMs = usualMs + (Math.min(elapsedMs, 2 * usualMs + 10) - usualMs) / 2;
    }
    return { elapsedMs, isStale };
  }
}
