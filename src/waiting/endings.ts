// The ways in which a wait ends.
import type { Verdict } from '../core/gate.js';
import { together } from './agenda.js';
import { countOutcome } from './outcomes.js';
import type { Party, Queue } from './queue.js';
import { hopeless, timedOut } from './refusals.js';
import { CLOCK_NOISE_MS, msToMake } from './stint.js';
import type { Waiter } from './waiter.js';

/** How often a deadline that has come looks whether a store's first answer is in. */
const FIRST_ANSWER_POLL_MS = 2;

/** An answer is overdue once it has taken this long. */
export function overdueAfterMs(roundTripMs: number): number {
  return 2 * roundTripMs + 50;
}

/** Lets a waiter go whose tokens have been taken. */
export function release(party: Party, waiter: Waiter, verdicts: Verdict[]): void {
  for (const seat of party.seats) {
    seat.queue.stint.noteTake(waiter.gates[seat.position], waiter.costs[seat.position]);
    seat.waitedMs = 0;
    seat.hasGivenWay = false;
  }
  party.refusedAt = Infinity;
  countOutcome(waiter.gates, verdicts);
  party.dismiss(waiter);
  waiter.resolve(waiter.wantsVerdicts ? verdicts : undefined);
}

/** Ends a wait that will not be granted. */
export function turnAway(party: Party, waiter: Waiter, reason: unknown): void {
  if (waiter.hasEnded) return;
  together(() => {
    const wasFirst = party.first === waiter;
    party.dismiss(waiter);
    waiter.reject(reason);
    for (const { queue, position } of party.seats) {
      queue.shed ??= { waiters: 0, tokens: 0 };
      queue.shed.waiters++;
      queue.shed.tokens += waiter.costs[position];
    }
    if (!wasFirst) return;
    // If the next waiter wants the same, the party's sleep suits it too. On a store, that saves a round trip.
    const sleepsOn = party.cancelSleep !== undefined && party.leads && party.first?.costsTheSameAs(waiter);
    if (sleepsOn) return;
    party.stopSleeping();
    party.wake();
  });
}

/** Ends the wait, and says so, if a refusal shows that no waiting will help. */
export function turnAwayIfHopeless(party: Party, waiter: Waiter, verdicts: readonly Verdict[]): boolean {
  waiter.awaitsFirstAnswer = false;
  for (const [position, verdict] of verdicts.entries()) {
    const error = hopeless(verdict, waiter.costs[position]);
    if (error === undefined) continue;
    if (!waiter.hasEnded) countOutcome(waiter.gates, verdicts);
    turnAway(party, waiter, error);
    return true;
  }
  return false;
}

/** Ends a wait whose deadline has come. */
export function expire(party: Party, waiter: Waiter): void {
  let waitMs = 0;
  for (const { isTaken, queue, position } of party.seats) {
    if (!isTaken) continue;
    const gate = waiter.gates[position];
    waitMs = Math.max(waitMs, queue.stint.dueInMs() + msToMake(gate, queue.tokens - waiter.costs[position]));
    gate.host.count(false, false);
  }
  turnAway(party, waiter, timedOut(waitMs, waiter.timeoutMs));
}

/**
 * A deadline shorter than a round trip would refuse a call whose tokens are there, so it waits for a store's
 * first answer until that is overdue. A `timeoutMs` of 0 asks only for that answer, however long it takes.
 */
function isSparedForAnswer(party: Party, { awaitsFirstAnswer, timeoutMs, leftMs }: Waiter): boolean {
  const mayAnswer = ({ round, owner }: Queue): boolean =>
    round !== undefined && (timeoutMs === 0 || timeoutMs - leftMs < overdueAfterMs(owner.roundTripMs));
  return awaitsFirstAnswer && party.seats.some(({ queue }) => mayAnswer(queue));
}

export function watchDeadline(party: Party, waiter: Waiter, ms: number): void {
  waiter.cancelDeadline = waiter.gates[0].host.clock.sleep(ms, () => {
    if (waiter.hasEnded) return;
    const { leftMs } = waiter;
    if (leftMs > CLOCK_NOISE_MS) return watchDeadline(party, waiter, leftMs);
    // A waiter whose tokens are due at its very deadline gets them.
    if (party.seats.some(({ queue: { stint } }) => stint.hasBeenRefused && stint.dueInMs() <= CLOCK_NOISE_MS))
      party.wake();
    if (waiter.hasEnded) return;
    if (isSparedForAnswer(party, waiter)) watchDeadline(party, waiter, FIRST_ANSWER_POLL_MS);
    else expire(party, waiter);
  });
}
