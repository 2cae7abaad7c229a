import { WAKE } from '../../assembly/contract.js';
import { type Clock, detached } from '../core/clock.js';
import type { Place } from '../kernel/region.js';
import type { Word } from '../memory/word.js';
import type { Line } from './line.js';
import type { Queue } from './queue.js';

/** `waitAsync` cannot be cancelled, and keeps the limiter's memory alive until it ends. */
const LISTEN_MS = 1000;

/** Everything on this thread that waits for one limiter, and how it hears of a new limit. */
export class Waits {
  /** By `Word.id`. An idle word has no entry in either. */
  readonly queues = new Map<string, Queue>();
  readonly lines = new Map<string, Line>();
  readonly #place: Place;
  readonly #clock: Clock;
  /** Counts the limiter's changes, over all threads. */
  readonly #changes: Int32Array;
  #changesSeen: number;
  #listening = false;

  constructor(place: Place, clock: Clock) {
    this.#place = place;
    this.#clock = clock;
    this.#changes = new Int32Array(place.region.memory.buffer, place.address + WAKE, 1);
    this.#changesSeen = Atomics.load(this.#changes, 0);
  }

  queueOf(word: Word): Queue | undefined {
    return this.queues.size === 0 ? undefined : this.queues.get(word.id());
  }

  lineOf(word: Word): Line | undefined {
    return this.lines.size === 0 ? undefined : this.lines.get(word.id());
  }

  /** Follows a verb that moved the word and no booking. */
  adjusted(word: Word): void {
    this.queueOf(word)?.followWord();
    this.lineOf(word)?.wakeSoon();
  }

  wakeAll(): void {
    for (const sleeper of [...this.queues.values(), ...this.lines.values()]) sleeper.wake();
  }

  /** Tells every thread's waiters that the limit has changed. */
  announce(): void {
    Atomics.add(this.#changes, 0, 1);
    Atomics.notify(this.#changes, 0);
    this.wakeAll();
  }

  /** Starts listening for other threads' changes, if there is anyone to wake. */
  listen(): void {
    if (this.#listening || !this.#place.shared || this.queues.size + this.lines.size === 0) return;
    this.#listening = true;
    const outcome = (): unknown => Atomics.waitAsync(this.#changes, 0, this.#changesSeen, LISTEN_MS).value;
    detached(() => Promise.resolve(outcome()).then(() => this.#lookForChange()));
  }

  #lookForChange(): void {
    const seen = this.#changesSeen;
    this.#listening = false;
    this.#changesSeen = Atomics.load(this.#changes, 0);
    if (this.#changesSeen !== seen) this.wakeAll();
    this.listen();
  }

  /** Blocks the thread until the ticket is due. */
  block(word: Word, ticket: bigint): void {
    for (;;) {
      // Read before the wait is worked out, so that a change in between ends the sleep at once.
      const seen = Atomics.load(this.#changes, 0);
      const ns = word.waitFor(ticket, 1);
      if (ns === 0) return;
      Atomics.wait(this.#changes, 0, seen, this.#clock.blockMs(ns));
    }
  }
}
