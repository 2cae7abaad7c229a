import { LONGEST_TIMER_MS } from '../core/clock.js';
import type { Link } from './link.js';
import type { Level, Scale } from './scale.js';
import { SAME_TIME_US, Verb } from './script.js';

/** Tokens booked in Redis for one caller of this instance. */
export class Booking {
  scale: Scale;
  /** In steps. */
  readonly cost: number;
  readonly onDue: () => void;
  /** When the debt that ends with this booking is paid, on the server's clock. */
  paidAtUs: number;
  dueAt: number;
  /** When the pause that it waits behind ends. */
  readonly thawAt: number;
  cancelled = false;

  constructor(scale: Scale, level: Level, onDue: () => void) {
    const now = performance.now();
    const waitUs = scale.usUntil(level, 0);
    this.scale = scale;
    this.cost = level.granted;
    this.onDue = onDue;
    this.paidAtUs = level.nowUs + waitUs;
    this.dueAt = now + waitUs / 1000;
    this.thawAt = now + level.frozenUs / 1000;
  }

  get spanUs(): number {
    return this.cost / this.scale.slope;
  }

  /** Whether nobody else booked between the two. */
  follows(earlier: Booking): boolean {
    return (
      this.scale === earlier.scale && Math.abs(this.paidAtUs - this.spanUs - earlier.paidAtUs) <= SAME_TIME_US
    );
  }

  /** Makes the rest of the wait follow a new rate. */
  rescale(scale: Scale, now: number): void {
    const start = Math.max(now, this.thawAt);
    const slowdown = (this.scale.slope / this.scale.stepsPerToken) * (scale.stepsPerToken / scale.slope);
    if (this.dueAt > start) this.dueAt = start + (this.dueAt - start) * slowdown;
    this.scale = scale;
    // Redis starts the new rate a moment apart from us, so the end of its debt is no longer known.
    this.paidAtUs = NaN;
  }
}

/** This instance's waiters on one key, served in order by one timer. */
export class Line {
  /** Waiters, and calls on their way to Redis that may become waiters. */
  places = 0;
  readonly #key: string;
  readonly #link: Link;
  readonly #onIdle: () => void;
  #bookings: Booking[] = [];
  /** Calls on their way to Redis that will change the end of the debt. */
  #inFlight = 0;
  #hasCancelled = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(key: string, link: Link, onIdle: () => void) {
    this.#key = key;
    this.#link = link;
    this.#onIdle = onIdle;
  }

  get #isEmpty(): boolean {
    return this.#bookings.length === 0;
  }

  /** Sends a call, and holds cancels back until `settle` has seen its outcome. */
  submit(
    verb: Verb,
    scale: Scale,
    cost: number,
    bound: number,
    settle: (outcome: Level | Error) => void,
  ): void {
    this.#inFlight++;
    const done = (outcome: Level | Error): void => {
      settle(outcome);
      this.#inFlight--;
      this.#tidy();
    };
    this.#link.submit({ key: this.#key, verb, scale, cost, bound, settle: done });
  }

  add(booking: Booking): void {
    this.places++;
    if (this.#bookings.push(booking) === 1) this.#serve();
  }

  cancel(booking: Booking): void {
    booking.cancelled = true;
    this.places--;
    // One signal may end many waits: gather them.
    if (!this.#hasCancelled) queueMicrotask(() => this.#tidy());
    this.#hasCancelled = true;
  }

  rescale(before: Scale, after: Scale): void {
    const now = performance.now();
    for (const booking of this.#bookings) if (booking.scale === before) booking.rescale(after, now);
    this.#serve();
  }

  /** Timers fire late, so release all whose time has come; they also fire early, so check. */
  readonly #serve = (): void => {
    clearTimeout(this.#timer);
    const now = performance.now();
    const waiting = this.#bookings.findIndex(({ dueAt }) => dueAt > now);
    for (const booking of this.#bookings.splice(0, waiting === -1 ? Infinity : waiting)) {
      if (booking.cancelled) continue;
      this.places--;
      booking.onDue();
    }
    if (this.#isEmpty) this.#tidy();
    else
      this.#timer = setTimeout(
        this.#serve,
        Math.min(Math.ceil(this.#bookings[0].dueAt - now), LONGEST_TIMER_MS),
      );
  };

  #tidy(): void {
    if (this.#inFlight > 0) return;
    if (this.#hasCancelled) this.#returnCancelled();
    else if (this.#isEmpty) this.#onIdle();
  }

  /**
   * Only the unbroken run of our own bookings at the end of the debt can move up. Tokens cancelled ahead of
   * someone else's booking are forfeited, or the two would run together.
   */
  #returnCancelled(): void {
    this.#hasCancelled = false;
    const bookings = this.#bookings;
    const start = bookings.findLastIndex(
      (booking, index) => index === 0 || !booking.follows(bookings[index - 1]),
    );
    const moves = new Map<Booking, number>();
    let cost = 0;
    for (const booking of bookings.slice(start)) {
      if (booking.cancelled) cost += booking.cost;
      else if (cost > 0) moves.set(booking, cost);
    }
    const last = bookings.at(-1);
    if (last !== undefined && cost > 0 && !Number.isNaN(last.paidAtUs)) {
      const { scale } = last;
      this.submit(Verb.cancel, scale, cost, last.paidAtUs, (outcome) => {
        if (outcome instanceof Error || outcome.granted < 0) return;
        for (const [booking, steps] of moves) {
          if (booking.scale !== scale) continue;
          booking.paidAtUs -= steps / scale.slope;
          booking.dueAt -= steps / scale.slope / 1000;
        }
        this.#serve();
      });
    }
    this.#bookings = bookings.filter(({ cancelled }) => !cancelled);
    this.#serve();
  }
}
