// Releasing waiters. Nothing is booked ahead: a waiter takes its tokens at the moment that it is released.
// So an abort leaves no debt behind, and a refund, a pause or a new rate needs only another look.
import type { Verdict } from '../core/gate.js';
import { isThenable, type MaybeAsync } from '../core/maybe-async.js';
import { wake } from './agenda.js';
import { allAllowed, allOrNone } from './all-or-none.js';
import { expire, release, turnAway, turnAwayIfHopeless } from './endings.js';
import type { Party, Queue, Seat } from './queue.js';
import { Round } from './round.js';
import { claimOf, moveTo, sleep } from './seating.js';
import { SLICE_MS } from './stint.js';
import type { Waiter } from './waiter.js';

/** The seat at a gate where the party's first waiter may not ask yet, if there is one. */
function seatHeldUp(party: Party, { costs }: Waiter, round: Round | undefined): Seat | undefined {
  for (const seat of party.seats) {
    const { queue, position } = seat;
    if (queue.round !== undefined && !round?.hasRoomAt(queue)) return seat;
    if (costs[position] > 0 && queue.first?.outranks(party)) return seat;
  }
  return undefined;
}

/** Lets a queue's waiters go in order, until it is empty or its first must wait. */
export function serve(queue: Queue): void {
  let round: Round | undefined;
  for (let party = queue.first; party !== undefined; party = queue.first) {
    const waiter = party.first as Waiter;
    party.stopSleeping();
    const heldUpAt = seatHeldUp(party, waiter, round);
    if (heldUpAt !== undefined) {
      moveTo(heldUpAt);
      if (heldUpAt.queue === queue) break;
      continue;
    }
    // After a stall, the queue's timer may fire before those of deadlines that have long passed.
    if (waiter.leftMs < -SLICE_MS && !waiter.awaitsFirstAnswer) {
      expire(party, waiter);
      continue;
    }
    const outcome = take(party, waiter, round);
    if (outcome === undefined) continue;
    if (isThenable(outcome)) {
      round ??= new Round();
      round.add(party, waiter, outcome);
    } else if (allAllowed(outcome)) release(party, waiter, outcome);
    else if (!turnAwayIfHopeless(party, waiter, outcome)) {
      sleep(party, outcome, 0);
      if (queue.first === party) break;
      continue;
    }
    // The waiter has left the party's other queues too, so somebody else may be first there.
    for (const seat of party.seats) if (seat.isTaken && seat.queue !== queue) wake(seat.queue);
  }
  round?.awaitAnswers();
}

/** Gives `undefined` if a gate threw, which ends the wait. */
function take(party: Party, waiter: Waiter, round: Round | undefined): MaybeAsync<Verdict[]> | undefined {
  try {
    return allOrNone(waiter, {
      takes: true,
      blocks: false,
      claim: claimOf(party, round?.needsOf(party, waiter)),
      isBrief: false,
    });
  } catch (error) {
    turnAway(party, waiter, error);
    return undefined;
  }
}
