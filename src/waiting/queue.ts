import type { Word } from '../memory/word.js';
import { List } from './list.js';
import { Sleeper } from './sleeper.js';
import { Waiter } from './waiter.js';

class Booking extends Waiter {
  previous: Booking | undefined = undefined;
  next: Booking | undefined = undefined;
  readonly cost: number;
  /** How far its ticket is past the one before. Storing gaps lets one change move all later waiters up. */
  gap: bigint;
  readonly run: number;
  readonly #queue: Queue;

  constructor(queue: Queue, cost: number, gap: bigint, run: number, signal: AbortSignal | undefined) {
    super(signal);
    this.#queue = queue;
    this.cost = cost;
    this.gap = gap;
    this.run = run;
  }

  withdraw(): void {
    this.#queue.cancel(this);
  }
}

/**
 * This thread's waiters on one word, in order. Bookings with no stranger's between them form a run,
 * and only those of the latest run can give their tokens back: the strangers' tickets cannot be moved.
 */
export class Queue extends Sleeper {
  readonly #word: Word;
  readonly #bookings = new List<Booking>();
  /** The ticket that the first waiter's gap counts from. */
  #base = 0n;
  #lastTicket = 0n;
  /** The latest ticket, if known. After a refund it need not be the last one. */
  #latestTicket: bigint | undefined = 0n;
  #inTicketOrder = true;
  #run = 0;
  #firstOfRun: Booking | undefined;
  /** The word before the latest run, while none of that run has been served. */
  #runStart: bigint | undefined;
  /** The word as this thread left it. */
  #expected: bigint | undefined;

  constructor(word: Word) {
    super(word.core.clock);
    this.#word = word;
  }

  get size(): number {
    return this.#bookings.size;
  }

  /** Whole units until the last waiter's turn. */
  backlog(unitNs: number): number {
    this.#latestTicket ??= this.#inTicketOrder ? this.#lastTicket : this.#findLatestTicket();
    return this.#word.waitFor(this.#latestTicket, unitNs);
  }

  /** Adds a waiter for the booking that the kernel has just made. */
  add(cost: number, signal: AbortSignal | undefined): Promise<void> {
    const { kernel } = this.#word.core;
    const before = kernel.wordBefore();
    if (before !== this.#expected) {
      this.#run++;
      this.#runStart = before;
      this.#firstOfRun = undefined;
    }
    this.#expected = kernel.wordAfter();
    // After a refund a later booking can have an earlier ticket. It still waits its turn.
    const ticket = kernel.lastTicket();
    const gap = ticket - this.#lastTicket;
    this.#lastTicket = ticket;
    if (gap < 0n) this.#inTicketOrder = false;
    if (this.#latestTicket !== undefined && ticket > this.#latestTicket) this.#latestTicket = ticket;
    const booking = new Booking(this, cost, gap, this.#run, signal);
    this.#bookings.push(booking);
    this.#firstOfRun ??= booking;
    return booking.promise;
  }

  /** Notes that the kernel has just moved the word for this thread, without booking anything. */
  followWord(): void {
    const { kernel } = this.#word.core;
    if (kernel.wordBefore() === this.#expected) this.#expected = kernel.wordAfter();
  }

  cancel(booking: Booking): void {
    const { next } = booking;
    const returned = booking.run === this.#run ? this.#giveBack(booking.cost) : 0n;
    this.#remove(booking);
    this.#latestTicket = undefined;
    if (next === undefined) this.#lastTicket -= booking.gap;
    else {
      next.gap += booking.gap;
      this.#moveUp(next, returned);
    }
    if (this.size === 0) this.wake();
  }

  /** Cancels a reservation that left the word at `after`, if this thread's waiters are all that is behind it. */
  cancelAhead(after: bigint, cost: number): boolean {
    const first = this.#firstOfRun;
    if (after !== this.#runStart || first === undefined) return false;
    const returned = this.#giveBack(cost, after);
    this.#latestTicket = undefined;
    this.#runStart = after - returned;
    this.#moveUp(first, returned);
    return true;
  }

  protected serve(): void {
    const { clock, waits } = this.#word.core;
    for (let first = this.#bookings.first; first !== undefined; first = this.#bookings.first) {
      const ticket = this.#base + first.gap;
      const units = this.#word.waitFor(ticket, clock.unitNs);
      if (units > 0) {
        this.sleep(units);
        return;
      }
      this.#base = ticket;
      if (first.run === this.#run) this.#runStart = undefined;
      this.#remove(first);
      first.grant();
    }
    if (waits?.queueOf(this.#word) === this) waits.queues.delete(this.#word.id());
  }

  #remove(booking: Booking): void {
    if (booking === this.#firstOfRun) this.#firstOfRun = booking.next;
    this.#bookings.remove(booking);
  }

  #findLatestTicket(): bigint {
    let [ticket, latest] = [this.#base, 0n];
    for (let booking = this.#bookings.first; booking !== undefined; booking = booking.next) {
      ticket += booking.gap;
      if (ticket > latest) latest = ticket;
    }
    return latest;
  }

  #giveBack(cost: number, end?: bigint): bigint {
    const expected = this.#expected as bigint;
    const returned = this.#word.cancel(expected, cost, end);
    this.#expected = expected - returned;
    return returned;
  }

  #moveUp(from: Booking, steps: bigint): void {
    from.gap -= steps;
    this.#lastTicket -= steps;
    if (from === this.#bookings.first) this.wakeSoon();
  }
}
