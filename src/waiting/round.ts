// Waiting on a remote store. To ask for one waiter at a time would allow one call for each round trip, so the
// takes of many go together, as a round. Their gates are sent no others until all are answered.
import { detached } from '../core/clock.js';
import type { Verdict } from '../core/gate.js';
import { together, wake } from './agenda.js';
import { allAllowed, undoAll } from './all-or-none.js';
import { overdueAfterMs, release, turnAway, turnAwayIfHopeless } from './endings.js';
import type { Party, Queue } from './queue.js';
import { sleep } from './seating.js';
import { msToMake, SLICE_MS } from './stint.js';
import type { Waiter } from './waiter.js';

const LARGEST_ROUND = 4096;

/** One waiter's take, on its way to a store. */
interface Errand {
  readonly party: Party;
  readonly waiter: Waiter;
  readonly outcome: PromiseLike<Verdict[]>;
}

/** What a round has asked of one gate. */
interface Load {
  /** The queue's counts when the round began. */
  readonly changes: number;
  readonly stops: number;
  sent: number;
  granted: number;
  hasRefused: boolean;
  largestCost: number;
  /** How long the gate takes to make all the tokens that were asked of it. */
  askedMs: number;
}

/**
 * Too small a round leaves tokens unused, and too large a one is mostly refused. It always has room for what
 * the gate can make in two round trips, so that an instance loses nothing when the turn passes to it.
 */
function nextSize({ roundSize, owner }: Queue, { sent, granted, hasRefused, askedMs }: Load): number {
  const takesIn = (ms: number): number => Math.ceil((ms * sent) / askedMs) || 0;
  if (hasRefused) return 2 + Math.max(2 * granted, takesIn(2 * owner.roundTripMs));
  return Math.max(roundSize, 2 * sent, takesIn(SLICE_MS + owner.roundTripMs));
}

export class Round {
  readonly #errands: Errand[] = [];
  readonly #loads = new Map<Queue, Load>();
  readonly #sentAt = performance.now();

  hasRoomAt(queue: Queue): boolean {
    return queue.round === this && this.#loadAt(queue).sent < queue.roundSize;
  }

  /** What each gate must hold for the waiter not to pass one that went before it. See `Claim.needs`. */
  needsOf(party: Party, { costs }: Waiter): number[] {
    return costs.map(
      (cost, at) => cost && Math.max(cost, this.#loads.get(party.seats[at].queue)?.largestCost ?? 0),
    );
  }

  add(party: Party, waiter: Waiter, outcome: PromiseLike<Verdict[]>): void {
    this.#errands.push({ party, waiter, outcome });
    party.stepOut(waiter);
    for (const { queue, position } of party.seats) {
      const { changes, stops } = queue;
      if (!this.#loads.has(queue))
        this.#loads.set(queue, {
          changes,
          stops,
          sent: 0,
          granted: 0,
          hasRefused: false,
          largestCost: 0,
          askedMs: 0,
        });
      const load = this.#loadAt(queue);
      load.sent++;
      load.askedMs += msToMake(waiter.gates[position], waiter.costs[position]);
      load.largestCost = Math.max(load.largestCost, waiter.costs[position]);
      if (waiter.gates[position].host.store !== undefined) queue.round = this;
    }
  }

  awaitAnswers(): void {
    detached(async () => {
      const outcomes = await Promise.allSettled(this.#errands.map(({ outcome }) => outcome));
      together(() => this.#finish(outcomes));
    });
  }

  #loadAt(queue: Queue): Load {
    return this.#loads.get(queue) as Load;
  }

  #finish(outcomes: readonly PromiseSettledResult<Verdict[]>[]): void {
    const elapsedMs = performance.now() - this.#sentAt;
    const answers: [Party, Waiter, Verdict[]][] = [];
    // All line up again in their ranks, so that a grant goes to whoever is first now.
    for (const [index, outcome] of outcomes.entries()) {
      const { party, waiter } = this.#errands[index];
      if (outcome.status === 'rejected') turnAway(party, waiter, outcome.reason);
      else answers.push([party, waiter, outcome.value]);
      if (!waiter.hasEnded) party.lineUp(waiter);
    }
    for (const [party, , verdicts] of answers) this.#tally(party, verdicts);
    const isStale = this.#isStale(elapsedMs);

    const unused: Verdict[] = [];
    const refusals = new Map<Party, [Waiter, Verdict[]]>();
    let hasWastedGrant = false;
    for (const [party, waiter, verdicts] of answers) {
      // Under overload, the first waiters are those about to give up. Their tokens must not go to waste.
      const heir = party.first?.costsTheSameAs(waiter) ? party.first : waiter;
      const isOutdated =
        this.#hasSeen(party, 'stops') || (isStale && !verdicts.some(({ degraded }) => degraded));
      if (allAllowed(verdicts) && !heir.hasEnded && !isOutdated) {
        release(party, heir, verdicts);
        continue;
      }
      unused.push(...verdicts);
      if (allAllowed(verdicts)) hasWastedGrant = true;
      else if (!turnAwayIfHopeless(party, waiter, verdicts) && !refusals.has(party))
        refusals.set(party, [waiter, verdicts]);
    }
    undoAll(unused);

    for (const [party, [waiter, verdicts]] of refusals) {
      party.stopSleeping();
      const stillHolds =
        party.first?.costsTheSameAs(waiter) && !hasWastedGrant && !this.#hasSeen(party, 'changes');
      if (stillHolds) sleep(party, verdicts, elapsedMs);
    }
    for (const queue of this.#loads.keys()) {
      // A gate in memory has had back what the refused takes borrowed, so its other sleepers may be due.
      const { first } = queue;
      const sleepsOn = first?.cancelSleep !== undefined && (refusals.has(first) || queue.round === this);
      if (!sleepsOn || hasWastedGrant || queue.changes !== this.#loadAt(queue).changes) wake(queue);
    }
    this.#close(elapsedMs);
  }

  #tally(party: Party, verdicts: readonly Verdict[]): void {
    const isGranted = allAllowed(verdicts);
    for (const { queue, position } of party.seats) {
      if (isGranted) this.#loadAt(queue).granted++;
      else if (!verdicts[position].allowed) this.#loadAt(queue).hasRefused = true;
    }
  }

  /** Whether this thread has changed, or stopped, one of the party's gates since the takes were sent. */
  #hasSeen(party: Party, count: 'changes' | 'stops'): boolean {
    return party.seats.some(({ queue }) => queue[count] !== this.#loadAt(queue)[count]);
  }

  /**
   * Answers are stale if they were read long after they were given, as after a stall. Tokens have built up
   * since, and at a gate that is short of them, releasing both lots together would pass the bound.
   */
  #isStale(elapsedMs: number): boolean {
    return [...this.#loads].some(
      ([{ round, stint, owner }, { hasRefused }]) =>
        round === this &&
        (hasRefused || stint.hasBeenRefused) &&
        elapsedMs > overdueAfterMs(owner.roundTripMs),
    );
  }

  /** Frees the gates for the next round, and learns how large that should be and how long it will take. */
  #close(elapsedMs: number): void {
    const remote = [...this.#loads].filter(([queue]) => queue.round === this);
    for (const [queue, load] of remote) {
      queue.round = undefined;
      queue.roundSize = Math.min(nextSize(queue, load), LARGEST_ROUND);
    }
    for (const owner of new Set(remote.map(([queue]) => queue.owner))) {
      // One stall must not pass for a slow link, so the estimate moves in bounded steps.
      const usualMs = owner.roundTripMs || Math.min(elapsedMs, overdueAfterMs(0));
      owner.roundTripMs = (usualMs + Math.min(elapsedMs, 2 * usualMs + 10)) / 2;
    }
  }
}
