import { RateLimitError } from 'atomic-bucket';
import { refusal, Waiter } from '../waiting/waiter.js';
import { Booking, Line } from './line.js';
import type { Link } from './link.js';
import type { Level, Scale } from './scale.js';
import { ANY_WAIT_US, Verb } from './script.js';

/** One call of `acquire`. */
export class Caller extends Waiter {
  readonly key: string;
  readonly scale: Scale;
  /** In steps. */
  readonly cost: number;
  readonly timeoutMs: number;
  /** Set if the wait ended because Redis could not book it. */
  failure: Error | undefined = undefined;
  /** Set once it has a booking. */
  cancel: (() => void) | undefined = undefined;

  constructor(key: string, scale: Scale, cost: number, timeoutMs: number, signal: AbortSignal | undefined) {
    super(signal);
    this.key = key;
    this.scale = scale;
    this.cost = cost;
    this.timeoutMs = timeoutMs;
  }

  withdraw(): void {
    this.cancel?.();
  }
}

/** Books tokens in Redis, in one order for every instance, and sleeps here until they are due. */
export class Waiting {
  readonly #link: Link;
  readonly #maxQueue: number;
  readonly #count: (allowed: boolean) => void;
  readonly #lines = new Map<string, Line>();
  /** From each past limit to the one that replaced it. */
  readonly #reconfigured = new WeakMap<Scale, Scale>();

  constructor(link: Link, maxQueue: number, count: (allowed: boolean) => void) {
    this.#link = link;
    this.#maxQueue = maxQueue;
    this.#count = count;
  }

  has(key: string): boolean {
    return this.#lines.has(key);
  }

  book(caller: Caller): void {
    const line = this.#lineOf(caller.key);
    const hasPlace = line.places < this.#maxQueue;
    if (hasPlace) line.places++;
    const longestUs = hasPlace ? Math.min(caller.timeoutMs * 1000, ANY_WAIT_US) : 0;
    line.submit(Verb.take, caller.scale, caller.cost, longestUs, (outcome) => {
      if (hasPlace) line.places--;
      if (outcome instanceof Error) {
        caller.failure = outcome;
        caller.grant();
      } else if (outcome.granted >= 0) {
        this.#sleep(caller, line, outcome);
      } else if (!caller.settled) {
        // The calls ahead of it may turn out not to need their places.
        if (!hasPlace && line.places < this.#maxQueue) this.book(caller);
        else this.#refuse(caller, outcome, hasPlace);
      }
    });
  }

  rescale(before: Scale, after: Scale): void {
    this.#reconfigured.set(before, after);
    for (const line of this.#lines.values()) line.rescale(before, after);
  }

  #lineOf(key: string): Line {
    let line = this.#lines.get(key);
    if (line === undefined) {
      line = new Line(key, this.#link, () => this.#lines.get(key) === line && this.#lines.delete(key));
      this.#lines.set(key, line);
    }
    return line;
  }

  #refuse(caller: Caller, level: Level, hadPlace: boolean): void {
    const { scale, cost, timeoutMs } = caller;
    const waitMs = scale.msUntil(level, cost);
    this.#count(false);
    caller.abort(
      hadPlace && waitMs <= timeoutMs
        ? new RateLimitError('The bucket cannot hold any more debt', waitMs)
        : refusal(cost / scale.stepsPerToken, waitMs, timeoutMs, hadPlace ? undefined : this.#maxQueue),
    );
  }

  #sleep(caller: Caller, line: Line, level: Level): void {
    const { key, scale, settled: isAborted } = caller;
    this.#count(true);
    if (isAborted && level.steps >= 0) {
      this.#link.ask(key, Verb.release, scale, level.granted);
      return;
    }
    const booking = new Booking(scale, level, () => caller.grant());
    // The limit may have changed while the booking was on its way.
    for (let next = this.#reconfigured.get(scale); next !== undefined; next = this.#reconfigured.get(next)) {
      booking.rescale(next, performance.now());
    }
    caller.cancel = () => line.cancel(booking);
    if (isAborted) caller.cancel();
    line.add(booking);
  }
}
