// Releasing waiters. Nothing is booked ahead: a waiter takes its tokens at the moment that it is released.
// So an abort leaves no debt behind, and a refund, a pause or a new rate needs only another look.
import { detached } from '../core/clock.js';
import type { Verdict } from '../core/gate.js';
import { isThenable, type MaybeAsync } from '../core/maybe-async.js';
import { allAllowed, allOrNone, isRemote, undoAll } from './all-or-none.js';
import { countOutcome } from './outcomes.js';
import type { Party, Queue } from './queue.js';
import { hopeless, TOLERANCE_MS, timedOut, tooLong } from './refusals.js';
import { type Errand, Round } from './round.js';
import { claimOf, moveToSlowest, reseat, seatHeldUp } from './seating.js';
import { napFor, SLICE_MS } from './stint.js';
import type { Waiter } from './waiter.js';

/** The queues that need a look. Serving one may add others. */
const awake = new Set<Queue>();
let isServing = false;

/** Runs `work`, and then serves the queues that it woke, so that nobody goes while a change is half made. */
export function together(work: () => void): void {
  if (isServing) {
    work();
    return;
  }
  isServing = true;
  try {
    work();
    for (const queue of awake) {
      awake.delete(queue);
      serve(queue);
    }
  } finally {
    isServing = false;
  }
}

/** Has a queue served: at once, or when the present `together` ends. */
export function wake(queue: Queue): void {
  if (isServing) awake.add(queue);
  else together(() => awake.add(queue));
}

export function wakeParty(party: Party): void {
  together(() => {
    for (const { isChosen, queue } of party.seats) if (isChosen) awake.add(queue);
  });
}

/** Ends a wait that will not be granted. */
export function turnAway(party: Party, waiter: Waiter, reason: unknown): void {
  if (waiter.hasEnded) return;
  const wasFirst = party.first === waiter;
  party.dismiss(waiter);
  waiter.reject(reason);
  if (wasFirst && !sleepStillSuits(party, waiter)) wakeParty(party);
}

/** Spares a look, and on a remote store a round trip, when the next waiter wants just what the last one did. */
function sleepStillSuits(party: Party, former: Waiter): boolean {
  const isStillFirst = party.seats.every(({ isChosen, queue }) => !isChosen || queue.first === party);
  return party.cancelSleep !== undefined && isStillFirst && wantsTheSame(party.first as Waiter, former);
}

/** Ends a wait whose deadline has come. */
export function expire(party: Party, waiter: Waiter): void {
  let waitMs = 0;
  for (const { isChosen, queue, position } of party.seats) {
    if (!isChosen) continue;
    const { rate, per } = waiter.gates[position].rule();
    const behindFirst = Math.max(0, queue.tokens - waiter.costs[position]);
    waitMs = Math.max(waitMs, queue.stint.dueInMs() + ((behindFirst * per) / rate || 0));
    waiter.gates[position].host.count(false, false);
  }
  turnAway(party, waiter, timedOut(waitMs, waiter.timeoutMs));
}

function serve(queue: Queue): void {
  let round: Round | undefined;
  for (let party = queue.first; party !== undefined && !round?.isFull; party = queue.first) {
    const waiter = party.first as Waiter;
    party.stopSleeping();
    const heldUpAt = seatHeldUp(party, waiter, round);
    if (heldUpAt !== undefined) {
      reseat(heldUpAt, () => false, wake);
      if (heldUpAt.queue === queue) break;
    } else if (
      waiter.deadline !== Infinity &&
      !waiter.isUnjudged &&
      waiter.clock.now() > waiter.deadline + SLICE_MS
    ) {
      // After a stall, the queue's timer may fire before those of deadlines that have long passed.
      expire(party, waiter);
    } else {
      const outcome = attempt(party, waiter, round);
      if (outcome === undefined) continue;
      if (isThenable(outcome)) {
        round ??= new Round(queue);
        round.add({ party, waiter, outcome });
        party.stepOut(waiter);
      } else if (allAllowed(outcome)) release(party, waiter, outcome, queue);
      else if (!rejects(party, waiter, outcome)) {
        sleep(party, waiter, outcome, 0);
        if (queue.first === party) break;
      }
    }
  }
  if (round !== undefined) detached(() => awaitRound(round));
  else if (queue.first === undefined && queue.round === undefined) queue.stint.leaveTurn();
}

/** Gives `undefined` if a gate threw, which ends the wait. */
function attempt(party: Party, waiter: Waiter, round: Round | undefined): MaybeAsync<Verdict[]> | undefined {
  const claim = claimOf(
    party,
    round !== undefined && isRemote(waiter.gates) ? round.needsOf(party, waiter) : undefined,
  );
  try {
    return allOrNone(waiter, { takes: true, blocks: false, claim });
  } catch (error) {
    turnAway(party, waiter, error);
    return undefined;
  }
}

function release(party: Party, waiter: Waiter, verdicts: Verdict[], serving?: Queue): void {
  for (const seat of party.seats) {
    const { queue, position } = seat;
    queue.stint.noteTake(waiter.gates[position], waiter.costs[position], queue.stint.clock.now());
    seat.waitedForMs = 0;
    if (seat.isChosen && queue !== serving) awake.add(queue);
  }
  countOutcome(waiter.gates, verdicts);
  party.dismiss(waiter);
  waiter.grant(verdicts);
}

/** Ends the wait if a refusal shows that it is of no use. */
function rejects(party: Party, waiter: Waiter, verdicts: readonly Verdict[]): boolean {
  const { isUnjudged, timeoutMs, costs } = waiter;
  waiter.isUnjudged = false;
  let error: Error | undefined;
  for (let index = 0; index < verdicts.length; index++) error ??= hopeless(verdicts[index], costs[index]);
  if (error === undefined && isUnjudged) {
    const waitMs = Math.max(...verdicts.map((verdict) => verdict.waitMs));
    if (waitMs > timeoutMs + TOLERANCE_MS) error = tooLong(waitMs, timeoutMs);
  }
  if (error === undefined) return false;
  countOutcome(waiter.gates, verdicts);
  turnAway(party, waiter, error);
  return true;
}

/** Puts a party that was refused `agoMs` ago to sleep, unless its tokens are due by now. */
function sleep(party: Party, waiter: Waiter, verdicts: readonly Verdict[], agoMs: number): void {
  const { seat: slowest, waitMs } = moveToSlowest(party, verdicts, wake);
  const napMs = Math.max(0, napFor(waitMs) - agoMs);
  const { waitedMs } = claimOf(party);
  for (const { isChosen, queue, position } of party.seats) {
    if (!isChosen) continue;
    const { stint, owner } = queue;
    stint.noteRefusal(verdicts[position], stint.clock.now() - agoMs);
    if (queue.first === party) stint.holdTurn(waiter.gates[position], waitedMs, napMs + owner.roundTripMs);
  }
  party.stopSleeping();
  if (napMs === 0 && agoMs > 0) return;
  party.cancelSleep = slowest.queue.stint.clock.sleep(napMs, () => wakeParty(party));
}

function wantsTheSame(one: Waiter, other: Waiter): boolean {
  return one.costs.every((cost, position) => cost === other.costs[position]);
}

async function awaitRound(round: Round): Promise<void> {
  const outcomes = await Promise.allSettled(round.errands.map(({ outcome }) => outcome));
  together(() => finishRound(round, outcomes));
}

function finishRound(round: Round, outcomes: readonly PromiseSettledResult<Verdict[]>[]): void {
  const grants: [Errand, Verdict[]][] = [];
  const refusals = new Map<Party, [Waiter, Verdict[]]>();
  // All line up again in their ranks, so that a grant goes to whoever is first now.
  for (const { party, waiter } of round.errands) if (!waiter.hasEnded) party.lineUp(waiter);
  for (const [index, outcome] of outcomes.entries()) {
    const { party, waiter } = round.errands[index];
    if (outcome.status === 'rejected') turnAway(party, waiter, outcome.reason);
    else if (allAllowed(outcome.value)) grants.push([round.errands[index], outcome.value]);
    else if (!refusals.has(party)) refusals.set(party, [waiter, outcome.value]);
  }
  const { elapsedMs, isStale } = round.end(grants.length);
  const unused: Verdict[] = [];
  for (const [{ party, waiter }, verdicts] of grants) {
    // Under overload, the first waiters are those about to give up. Their tokens must not go to waste.
    const { first } = party;
    const heir = first !== undefined && wantsTheSame(first, waiter) ? first : waiter;
    if (heir.hasEnded || (isStale && !verdicts.some(({ degraded }) => degraded))) unused.push(...verdicts);
    else release(party, heir, verdicts);
  }
  undoAll(unused);
  for (const [index, outcome] of outcomes.entries()) {
    const { party, waiter } = round.errands[index];
    if (outcome.status === 'fulfilled' && !waiter.hasEnded && !allAllowed(outcome.value)) {
      rejects(party, waiter, outcome.value);
    }
  }
  for (const [party, [waiter, verdicts]] of refusals) {
    const { first } = party;
    const stillHolds = first !== undefined && wantsTheSame(first, waiter) && unused.length === 0;
    if (stillHolds && !verdicts.some((verdict) => hopeless(verdict, 0)))
      sleep(party, first, verdicts, elapsedMs);
  }
  for (const queue of round.queues) {
    if (queue.first?.cancelSleep === undefined || queue.changedInRound) awake.add(queue);
    else awake.delete(queue);
    queue.changedInRound = false;
  }
}
