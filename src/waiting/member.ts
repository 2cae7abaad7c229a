import { type Clock, systemClock } from '../clock/clock.js';
import { wrongType } from '../limiters/checks.js';
import { PROBE, type Probed } from '../limiters/probe.js';
import type { AsyncLimiter, Decision, Limit, Limiter } from '../limiters/types.js';
import { WORD, type Word } from '../limiters/word.js';
import { Line } from './line.js';

type Answer = Decision | Promise<Decision>;
type Joinable = Probed<Answer> & Limit & Partial<Limiter | AsyncLimiter> & { [WORD]?: Word };

/** Lines for limiters that are not in this process's memory. */
const remoteLines = new WeakMap<object, Line>();

/** One limiter as `allOf` uses it: a bucket, a pacer, or one that answers by promise. */
export class Member {
  readonly limiter: Joinable;
  /** Which of the costs given to `allOf` is this member's. */
  readonly position: number;
  readonly word: Word | undefined;
  /** Where a pacer stood after the last take. It has no refund, so a take is undone as a booking is. */
  #paced = 0n;

  constructor(limiter: unknown, position: number) {
    const joinable = limiter as Joinable | null | undefined;
    if (typeof joinable?.[PROBE] !== 'function') {
      throw wrongType(
        `limiter ${position + 1}`,
        "a TokenBucket, a Pacer, an allOf, or a table's forKey(key)",
        limiter,
      );
    }
    this.limiter = joinable;
    this.position = position;
    this.word = joinable[WORD];
  }

  /** A pacer takes any cost. */
  get capacity(): number {
    return this.limiter.capacity ?? Infinity;
  }

  get clock(): Clock {
    return this.word?.core.clock ?? systemClock();
  }

  get maxQueue(): number {
    return this.word?.core.maxQueue ?? 100_000;
  }

  probe(cost: number, countDenial: boolean): Answer {
    return this.limiter[PROBE](cost, countDenial);
  }

  take(cost: number): Answer {
    if (this.limiter.consume !== undefined) return this.limiter.consume(cost);
    const word = this.word as Word;
    const decision = word.describe(word.book(cost, 0));
    this.#paced = word.core.kernel.wordAfter();
    return decision;
  }

  undo(cost: number): Promise<void> | void {
    if (this.limiter.refund !== undefined) return this.limiter.refund(cost);
    this.word?.cancel(this.#paced, cost);
  }

  /** The `allOf` waiters that this limiter is holding up, if any. */
  line(): Line | undefined {
    return this.word === undefined ? remoteLines.get(this.limiter) : this.word.core.waits?.lineOf(this.word);
  }

  openLine(): Line {
    const { word, limiter } = this;
    const open = this.line();
    if (open !== undefined) return open;
    const waits = word?.core.openWaits();
    const id = word?.id() ?? '';
    const line = new Line(this.clock, () => {
      if (this.line() !== line) return;
      if (waits === undefined) remoteLines.delete(limiter);
      else waits.lines.delete(id);
    });
    if (waits === undefined) remoteLines.set(limiter, line);
    else waits.lines.set(id, line);
    waits?.listen();
    return line;
  }
}
