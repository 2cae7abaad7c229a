import { TURN_GRACE_MS } from '../core/gate.js';
import { perSecond, type Rule } from '../core/limit.js';
import type { Decision } from '../core/types.js';
import { ALLOWED, MOST_DEBT } from './generated/script.js';
import type { Reading } from './reading.js';

/** When a batch is written. */
export interface Moment {
  /** By `performance.now()`. */
  readonly localMs: number;
  /** The best guess at the server's clock. */
  readonly serverMs: number;
}

/** Covers the rounding in a slope and in its product with a time, so that a tie is allowed. */
const ROUND_UP = 1 + 2 ** -50;

/** A limit in the script's units, which are steps and microseconds. It makes sense of the script's readings. */
export abstract class Scale {
  readonly rule: Rule;
  /** A token is 10 to this power steps. */
  readonly exponent: number;
  readonly stepsPerToken: number;
  readonly capacity: number;
  /** Steps added each microsecond. */
  readonly slope: number;
  /** What `reconfigure` has put in this one's place. */
  successor: Scale | undefined = undefined;
  /** The fields that the script needs of every limit, as JSON. */
  protected readonly fields: string;

  /** `module` is the Lua file that keeps the limit, and `id` names its entry in a key's record. */
  constructor(rule: Rule, stepsPerToken: number, module: string, id: number) {
    this.rule = rule;
    this.exponent = Math.round(Math.log10(stepsPerToken));
    this.stepsPerToken = stepsPerToken;
    this.capacity = Math.max(Math.floor(this.#read(rule.capacity)), Math.sign(rule.capacity));
    this.slope = ((perSecond(rule) * stepsPerToken) / 1e6) * ROUND_UP;
    const amounts = `"exponent":${this.exponent},"capacity":${this.capacity}`;
    this.fields = `"module":"${module}","id":${id},${amounts},"block":${microseconds(rule.blockMs)}`;
  }

  /** The limit's fields of a gate's JSON. */
  abstract describe(moment: Moment): string;
  /** The steps that could be taken now; below 0 in debt. */
  abstract free(reading: Reading): number;
  /** The time until the refused cost of `steps` fits. */
  abstract usUntilFits(reading: Reading, steps: number): number;
  abstract usUntilFull(reading: Reading): number;
  /**
   * What the script needs to undo the take that left this reading, as fields of its JSON.
   * Each step of the reading is `stepsEach` steps of the limit that is now in force.
   */
  abstract describeTake(reading: Reading, stepsEach: number): string;

  /** The time until one more whole token is free, or else until all are. */
  usUntilMore(reading: Reading): number {
    const steps = (this.tokensIn(this.free(reading)) + 1) * this.stepsPerToken;
    return steps < this.capacity ? this.usUntilFits(reading, steps) : this.usUntilFull(reading);
  }

  /** A cost in steps: read to 15 digits and rounded up. One that no limit could owe is cut to stay finite. */
  steps(cost: number): number {
    // A cost within the capacity must fit, though one is rounded up and the other down.
    return Math.min(Math.ceil(this.#read(cost)), cost <= this.rule.capacity ? this.capacity : 2 * MOST_DEBT);
  }

  /** The whole tokens in a number of free steps. */
  tokensIn(steps: number): number {
    return Math.floor(Math.min(Math.max(steps, 0), this.capacity) / this.stepsPerToken);
  }

  /** The time until a refused cost fits and no block stands. */
  waitMs(reading: Reading, steps: number): number {
    if (steps > this.capacity) return Infinity;
    return Math.max(this.usUntilFits(reading, steps), reading.blockedUs) / 1000;
  }

  decisionOf(reading: Reading, steps: number): Decision {
    const allowed = reading.status === ALLOWED;
    return {
      allowed,
      remaining: this.tokensIn(this.free(reading)),
      retryAfterMs: allowed ? 0 : Math.ceil(Math.max(this.waitMs(reading, steps), turnMsOf(reading), 1)),
      resetAfterMs: Math.ceil(this.usUntilFull(reading) / 1000),
    };
  }

  #read(tokens: number): number {
    const steps = tokens * this.stepsPerToken;
    return Number.isInteger(steps) ? steps : Number(steps.toPrecision(15));
  }
}

/** The time until the instance that has the turn will look again. */
export function turnMsOf({ turnUs }: Reading): number {
  return Math.max(turnUs / 1000 - TURN_GRACE_MS, 0);
}

/** A span in ms as the script reads it. JSON has no Infinity, but its parser reads too large a number as that. */
export function microseconds(ms: number): string {
  return ms === Infinity ? '1e999' : `${Math.ceil(ms * 1000)}`;
}
