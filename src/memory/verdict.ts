import { BLOCKED, GRANTED, NEVER_FITS, NO_ROOM, NOT_YOUR_TURN } from '../../assembly/contract.js';
import { type Reason, TURN_GRACE_MS, type Verdict } from '../core/gate.js';
import type { Decision } from '../core/types.js';
import { results } from '../kernel/modules.js';
import type { Answer } from '../kernel/target.js';

/** Nothing says when a table will have room again, so a caller is told to ask soon. */
const NO_ROOM_RETRY_MS = 1000;

/** The decision that the kernel's fast path reported with `answer`. */
export function plainDecision(answer: Answer): Decision {
  return {
    allowed: answer === GRANTED,
    remaining: results[0],
    retryAfterMs: results[1],
    resetAfterMs: results[2],
  };
}

function reasonFor(answer: Answer): Reason {
  if (answer === NEVER_FITS) return 'never';
  return answer === BLOCKED ? 'blocked' : answer === NOT_YOUR_TURN ? 'turn' : 'short';
}

/** What can take back a take. */
export interface Undoer {
  undo(cost: number, takenAt: bigint, ticket: number, isLate: boolean): void;
}

/** What the kernel's `decide` or `book` has just reported with `answer`. */
export class MemoryVerdict implements Verdict {
  readonly allowed: boolean;
  readonly remaining: number;
  readonly retryAfterMs: number;
  readonly resetAfterMs: number;
  readonly reason: Reason | undefined;
  readonly waitMs: number;
  readonly turnMs: number;
  readonly moreAfterMs: number;
  private readonly gate: Undoer;
  /** 0 if nothing was taken, or the take has been undone. */
  private taken: number;
  private readonly takenAt: bigint;
  private readonly ticket: number;

  constructor(gate: Undoer, answer: Answer, taken: number, takenAt: bigint) {
    const allowed = answer === GRANTED;
    const waitMs = answer === NO_ROOM ? Math.min(results[2], NO_ROOM_RETRY_MS) : results[1] / 1e6;
    const turnMs = answer === NOT_YOUR_TURN ? Math.max(0, results[4] / 1e6 - TURN_GRACE_MS) : 0;
    this.allowed = allowed;
    this.remaining = answer === NO_ROOM ? 0 : results[0];
    this.retryAfterMs = allowed ? 0 : Math.max(1, Math.ceil(Math.max(waitMs, turnMs)));
    this.resetAfterMs = results[2];
    this.reason = allowed ? undefined : reasonFor(answer);
    this.waitMs = waitMs;
    this.turnMs = turnMs;
    this.moreAfterMs = results[3];
    this.gate = gate;
    this.taken = allowed ? taken : 0;
    this.takenAt = takenAt;
    this.ticket = results[5];
  }

  undo(late = false, tokens = Infinity): void {
    const taken = Math.min(this.taken, tokens);
    this.taken = 0;
    if (taken > 0) this.gate.undo(taken, this.takenAt, this.ticket, late);
  }
}
