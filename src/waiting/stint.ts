import type { Clock } from '../core/clock.js';
import type { Gate, Verdict } from '../core/gate.js';

/** How much of the rate one turn may take, and the most lateness that a waiter is forgiven. */
export const SLICE_MS = 20;
/** Readings of a clock in milliseconds are not exact beyond this. */
export const CLOCK_NOISE_MS = 1e-3;
/** How often a thread asks for the turn while the thread that has it is overdue. */
const TURN_POLL_MS = 4;
/** Other threads send no word of their changes, so a sleeper looks again: after this long, at the soonest. */
const RECHECK_MS = 900;

/** How long the gate takes to make `tokens`, at its average rate. */
export function msToMake(gate: Gate, tokens: number): number {
  const { rate, per } = gate.rule();
  return tokens > 0 ? (tokens * per) / rate : 0;
}

/** How long to wait before asking again a gate that has refused. */
export function waitAfter({ reason, waitMs, turnMs, resetAfterMs }: Verdict): number {
  if (reason !== 'turn') return waitMs;
  // The other thread's waiters may all leave. Until the bucket is full, not knowing that wastes no tokens.
  return Math.max(Math.min(turnMs, resetAfterMs), TURN_POLL_MS);
}

/** How much of a wait to sleep in one go: under a second, or under a tenth of the wait if that is longer. */
export function napFor(waitMs: number): number {
  return Math.min(waitMs, Math.max(RECHECK_MS, Math.floor(waitMs / 11)));
}

/** One unbroken spell of waiting for a gate on this thread. It holds the turn, and knows what to claim. */
export class Stint {
  readonly clock: Clock;
  /** When it began, or when it last finished a turn. */
  #since: number;
  /** How much of the rate it has taken in this turn. */
  #takenMs = 0;
  /** When the tokens that were last refused are due. */
  #dueAt = Infinity;
  #lastTakeAt = -Infinity;
  /** The gate through which it asked for the turn, until it gives the turn up. */
  #turnGate: Gate | undefined = undefined;

  constructor(clock: Clock) {
    this.clock = clock;
    this.#since = clock.now();
  }

  get hasBeenRefused(): boolean {
    return this.#dueAt !== Infinity;
  }

  waitedMs(now: number): number {
    return Math.max(0, now - this.#since);
  }

  /** How long until the tokens that were last refused are due. */
  dueInMs(): number {
    return this.hasBeenRefused ? Math.max(0, this.#dueAt - this.clock.now()) : 0;
  }

  /** How long ago they were due, up to the most that is forgiven. A take may be a round trip on its way. */
  lateMs(now: number, roundTripMs = 0): number {
    const lateMs = now + roundTripMs - this.#dueAt;
    return lateMs > CLOCK_NOISE_MS ? Math.min(lateMs, SLICE_MS + roundTripMs) : 0;
  }

  /** Follows a gap with no waiters. A caller in a loop comes straight back, and carries on where it was. */
  resume(): void {
    const now = this.clock.now();
    if (now - this.#lastTakeAt <= SLICE_MS) return;
    this.#since = now;
    this.#takenMs = 0;
    this.#dueAt = Infinity;
  }

  noteTake(gate: Gate, cost: number): void {
    this.#lastTakeAt = this.clock.now();
    this.#takenMs += msToMake(gate, cost);
    if (this.#takenMs < SLICE_MS) return;
    this.#since = this.#lastTakeAt;
    this.#takenMs = 0;
  }

  /** Tokens that are there but held back by another thread's turn have been due since they were first seen. */
  noteRefusal({ waitMs }: Verdict, askedAt: number): void {
    this.#dueAt = waitMs > 0 ? askedAt + waitMs : Math.min(this.#dueAt, askedAt);
  }

  /** Its waiters have gone to wait for another gate, so they are not late for this one. */
  forgetLateness(): void {
    this.#dueAt = Infinity;
  }

  holdTurn(gate: Gate, waitedMs: number, forMs: number): void {
    this.#turnGate = gate;
    gate.holdTurn(waitedMs, Math.max(forMs, CLOCK_NOISE_MS));
  }

  leaveTurn(): void {
    this.#turnGate?.holdTurn(0, 0);
    this.#turnGate = undefined;
  }
}
