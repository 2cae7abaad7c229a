import { DENIED, GRANTED } from '../../assembly/contract.js';
import { DEFAULT_MAX_QUEUE, wrongType } from '../core/checks.js';
import { type Clock, systemClock } from '../core/clock.js';
import type { AsyncLimiter, Decision, Limit, Limiter } from '../core/types.js';
import type { Answer } from '../kernel/exports.js';
import { PROBE, type Probed, SEAT, type Seat, type Seated } from '../memory/probe.js';
import { WORD, type Word } from '../memory/word.js';
import { Line } from './line.js';

type Verdict = Decision | Promise<Decision>;
type Joinable = Probed<Verdict> & Limit & Partial<Limiter | AsyncLimiter> & { [WORD]?: Word };

/** One limiter as `allOf` uses it: a bucket, a pacer, or one that answers by promise. */
export class Member {
  readonly limiter: Joinable;
  /** Which of the costs given to `allOf` are this member's: several, if it was given more than once. */
  readonly positions: number[];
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
    this.positions = [position];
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
    return this.word?.core.maxQueue ?? DEFAULT_MAX_QUEUE;
  }

  isSame(other: Member): boolean {
    return this.#owner() === other.#owner() && this.#id() === other.#id();
  }

  /** How long `tokens` take at the plain rate. */
  msFor(tokens: number): number {
    return Math.round((tokens * this.limiter.per) / this.limiter.rate);
  }

  probe(cost: number, countDenial: boolean): Verdict {
    return this.limiter[PROBE](cost, countDenial);
  }

  /** As `probe`, behind callers who want `ahead` tokens. What a full bucket cannot hold comes at the plain rate. */
  probeBehind(ahead: number, cost: number, countDenial: boolean): Verdict {
    const { capacity } = this;
    if (ahead <= 0 || cost === 0 || cost > capacity) return this.probe(cost, countDenial);
    const beyond = capacity === Infinity ? ahead : Math.max(0, ahead + cost - capacity);
    const extraMs = this.msFor(beyond);
    const extend = (decision: Decision): Decision => ({
      ...decision,
      allowed: decision.allowed && extraMs === 0,
      retryAfterMs: decision.retryAfterMs + extraMs,
    });
    const verdict = this.probe(Math.min(ahead + cost, capacity), countDenial);
    return 'then' in verdict ? verdict.then(extend) : extend(verdict);
  }

  take(cost: number): Verdict {
    return this.limiter.consume?.(cost) ?? (this.word as Word).describe(this.#pace(cost));
  }

  /** `probe` without the detail, for a member in memory. */
  fits(cost: number, countDenial: boolean): boolean {
    return (this.word as Word).probe(cost, countDenial) !== DENIED;
  }

  /** `take` without the detail, for a member in memory. */
  tryTake(cost: number): boolean {
    const limiter = this.limiter as Partial<Limiter>;
    return limiter.consume === undefined
      ? this.#pace(cost) === GRANTED
      : (limiter as Limiter).tryAcquire(cost);
  }

  undo(cost: number): Promise<void> | void {
    if (this.limiter.refund !== undefined) return this.limiter.refund(cost);
    this.word?.cancel(this.#paced, cost);
  }

  #pace(cost: number): Answer {
    const word = this.word as Word;
    const answer = word.book(cost, 0);
    this.#paced = word.core.kernel.wordAfter();
    return answer;
  }

  /** The `allOf` waiters that this limiter is holding up, if any. */
  line(): Line | undefined {
    const lines = this.word === undefined ? this.#seat().lines : this.word.core.waits?.lines;
    return lines?.size ? lines.get(this.#id()) : undefined;
  }

  openLine(): Line {
    const open = this.line();
    if (open !== undefined) return open;
    const waits = this.word?.core.openWaits();
    const { lines } = waits ?? this.#seat();
    const id = this.#id();
    const line = new Line(this.clock, () => lines.delete(id));
    lines.set(id, line);
    waits?.listen();
    return line;
  }

  #seat(): Seat {
    return (this.limiter as Joinable & Seated)[SEAT]();
  }

  #owner(): object {
    return this.word?.core ?? this.#seat().lines;
  }

  #id(): string {
    return this.word?.id() ?? this.#seat().id;
  }
}
