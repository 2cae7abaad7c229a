// Which queues a party sits in, and how it sleeps there.
import type { Claim, Verdict } from '../core/gate.js';
import { wake } from './agenda.js';
import type { Party, Seat } from './queue.js';
import { msToMake, napFor, SLICE_MS, waitAfter } from './stint.js';
import type { Waiter } from './waiter.js';

/**
 * A party has waited as long as the oldest queue that it sits in, or longer if it has come from another.
 * It is late only once it is due in them all.
 */
export function claimOf(party: Party, needs?: readonly number[]): Claim {
  const { seats, refusedAt } = party;
  let waitedMs = seats.length === 1 ? 0 : seats[0].queue.stint.clock.now() - refusedAt;
  let lateMs = Infinity;
  for (const { isTaken, queue } of seats) {
    if (!isTaken) continue;
    const now = queue.stint.clock.now();
    waitedMs = Math.max(waitedMs, queue.stint.waitedMs(now));
    lateMs = Math.min(lateMs, queue.stint.lateMs(now, queue.owner.roundTripMs));
  }
  return { waitedMs, lateMs, needs };
}

/** Sits the party at `seat`. It leaves its other seats, except those that `keeps` picks. */
export function moveTo(seat: Seat, keeps?: (other: Seat) => boolean): void {
  for (const each of seat.party.seats) {
    const isTaken = each === seat || (each.isTaken && keeps?.(each) === true);
    if (isTaken === each.isTaken) continue;
    each.isTaken = isTaken;
    each.update();
    if (isTaken) continue;
    each.hasGivenWay ||= each.waitedMs > 0;
    each.waitedMs = 0;
    if (each.queue.first === undefined) each.queue.stint.forgetLateness();
    wake(each.queue);
  }
}

/**
 * How long a waiter may keep its place at one gate, and so hold up others there, while it waits for another.
 *
 * At a gate that had tokens to spare it keeps no place, so a slow user never holds up a limit that all users
 * share. At one that it had to wait for, it stays for the time of its own call. If it has given way there
 * before, it stays for as long as it waited: otherwise two busy gates could pass it back and forth for ever.
 */
function patienceMs({ position, waitedMs, hasGivenWay }: Seat, { gates, costs }: Waiter): number {
  if (waitedMs === 0) return -1;
  return SLICE_MS + Math.max(msToMake(gates[position], costs[position]), hasGivenWay ? waitedMs : 0);
}

/**
 * Moves a party that was refused `agoMs` ago to the gate that it must wait longest for, asks for the turn,
 * and sleeps. If the tokens have come due meanwhile it does not sleep, and the caller must wake it.
 */
export function sleep(party: Party, verdicts: readonly Verdict[], agoMs: number): void {
  const waiter = party.first as Waiter;
  const waits = verdicts.map((verdict) => (verdict.allowed ? -1 : waitAfter(verdict)));
  const waitMs = Math.max(...waits);
  const slowest = party.seats[waits.indexOf(waitMs)];
  slowest.waitedMs = Math.max(slowest.waitedMs, waitMs, verdicts[slowest.position].waitMs);
  // Behind another thread's turn it keeps nothing, or each thread could hold the gate that the other needs.
  const mayKeep = verdicts[slowest.position].reason !== 'turn';
  moveTo(slowest, (seat) => mayKeep && waitMs <= patienceMs(seat, waiter));

  if (party.refusedAt === Infinity) party.refusedAt = party.seats[0].queue.stint.clock.now();
  const napMs = Math.max(0, napFor(waitMs) - agoMs);
  const { waitedMs } = claimOf(party);
  for (const { isTaken, queue, position } of party.seats) {
    if (!isTaken || queue.first !== party) continue;
    const { stint, owner } = queue;
    stint.noteRefusal(verdicts[position], stint.clock.now() - agoMs);
    stint.holdTurn(waiter.gates[position], waitedMs, napMs + owner.roundTripMs);
  }
  if (napMs > 0 || agoMs === 0)
    party.cancelSleep = slowest.queue.stint.clock.sleep(napMs, () => party.wake());
}
