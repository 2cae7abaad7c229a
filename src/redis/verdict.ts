import type { Reason, Verdict } from '../core/gate.js';
import type { Decision } from '../core/types.js';
import { BLOCKED, NEVER, SHORT, TURN } from './generated/script.js';
import type { Part } from './protocol.js';
import type { Reading } from './reading.js';
import { turnMsOf } from './scale.js';

const REASONS: Record<number, Reason> = {
  [NEVER]: 'never',
  [BLOCKED]: 'blocked',
  [TURN]: 'turn',
  [SHORT]: 'short',
};

/** Gives back a take. */
export type Undo = (part: Part, reading: Reading, late: boolean) => Promise<unknown> | undefined;

/** A gate's answer, from the script's reading of it. */
export class RedisVerdict implements Verdict {
  readonly allowed: boolean;
  readonly remaining: number;
  readonly retryAfterMs: number;
  readonly resetAfterMs: number;
  readonly reason: Reason | undefined;
  readonly waitMs: number;
  readonly turnMs: number;
  readonly moreAfterMs: number;
  readonly #part: Part;
  readonly #reading: Reading;
  #undo: Undo | undefined;

  /** `undo` is given only if the cost was taken. */
  constructor(part: Part, reading: Reading, undo: Undo | undefined) {
    const { scale, cost } = part;
    const decision: Decision = scale.decisionOf(reading, cost);
    this.allowed = decision.allowed;
    this.remaining = decision.remaining;
    this.retryAfterMs = decision.retryAfterMs;
    this.resetAfterMs = decision.resetAfterMs;
    this.reason = decision.allowed ? undefined : REASONS[reading.status];
    this.waitMs = decision.allowed ? 0 : scale.waitMs(reading, cost);
    this.turnMs = turnMsOf(reading);
    this.moreAfterMs = Math.ceil(scale.usUntilMore(reading) / 1000);
    this.#part = part;
    this.#reading = reading;
    this.#undo = cost > 0 ? undo : undefined;
  }

  undo(late = false, tokens?: number): Promise<unknown> | undefined {
    const undo = this.#undo;
    this.#undo = undefined;
    const part = this.#part;
    const cost = tokens === undefined ? part.cost : Math.min(part.cost, part.scale.steps(tokens));
    return undo?.({ ...part, cost }, this.#reading, late);
  }
}
