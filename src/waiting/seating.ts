// Which queues a party sits in, and what it brings to a take.
import type { Claim, Verdict } from '../core/gate.js';
import type { Party, Queue, Seat } from './queue.js';
import { SLICE_MS, waitAfter } from './stint.js';
import { outranks, type Waiter } from './waiter.js';

/** The seat at a gate where somebody else must go first, if there is one. `round` is being filled now. */
export function seatHeldUp(party: Party, waiter: Waiter, round: object | undefined): Seat | undefined {
  return party.seats.find(({ queue, position }) => {
    if (queue.round !== undefined && queue.round !== round) return true;
    const rival = queue.first?.first;
    return rival !== undefined && waiter.costs[position] > 0 && outranks(rival, waiter);
  });
}

/** Seats the party at `seat`, and wherever `keeps` says. `onLeave` is told of each queue that it leaves. */
export function reseat(seat: Seat, keeps: (other: Seat) => boolean, onLeave: (queue: Queue) => void): void {
  for (const each of seat.party.seats) {
    const isChosen = each === seat || (each.isChosen && keeps(each));
    if (isChosen === each.isChosen) continue;
    each.isChosen = isChosen;
    each.update();
    if (isChosen) continue;
    each.waitedForMs = 0;
    if (each.queue.first === undefined) each.queue.stint.forgetLateness();
    onLeave(each.queue);
  }
}

/**
 * Moves a party that was refused to the gate that it must wait longest for, and gives that seat and wait.
 *
 * It keeps its place at a gate that it has already waited for, if the new wait is no longer than that one
 * was. Otherwise two busy gates could send it back and forth for ever. It keeps no place at a gate that had
 * tokens to spare, so a slow user never holds up a limit that all users share.
 */
export function moveToSlowest(
  party: Party,
  verdicts: readonly Verdict[],
  onLeave: (queue: Queue) => void,
): { seat: Seat; waitMs: number } {
  const waitAt = ({ position }: Seat): number =>
    verdicts[position].allowed ? -1 : waitAfter(verdicts[position]);
  const slowest = party.seats.reduce((longest, seat) => (waitAt(seat) > waitAt(longest) ? seat : longest));
  const waitMs = waitAt(slowest);
  slowest.waitedForMs = Math.max(slowest.waitedForMs, waitMs, verdicts[slowest.position].waitMs);
  reseat(slowest, ({ waitedForMs }) => waitedForMs > 0 && waitMs <= waitedForMs + SLICE_MS, onLeave);
  return { seat: slowest, waitMs };
}

/** The longest wait and the greatest lateness among the queues that the party sits in. */
export function claimOf(party: Party, needs?: readonly number[]): Claim {
  let [waitedMs, lateMs] = [0, 0];
  for (const { isChosen, queue } of party.seats) {
    if (!isChosen) continue;
    const now = queue.stint.clock.now();
    waitedMs = Math.max(waitedMs, queue.stint.waitedMs(now));
    lateMs = Math.max(lateMs, Math.min(queue.stint.lateMs(now), SLICE_MS + queue.owner.roundTripMs));
  }
  return { waitedMs, lateMs, needs };
}
