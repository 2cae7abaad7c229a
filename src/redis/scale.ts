import { perSecond, stepsPerToken } from '../core/limit.js';
import type { Decision, Limit } from '../core/types.js';
import { MOST_DEBT } from './script.js';

/** A bucket as the script left it. */
export interface Level {
  /** The steps that the call took or gave back, or `REFUSED`. */
  readonly granted: number;
  /** Whole steps held; below 0 in debt. */
  readonly steps: number;
  /** The part of a step held beyond them. */
  readonly fraction: number;
  /** How long until the refill starts, after a pause or a clock that stepped back. */
  readonly frozenUs: number;
  /** The server's time. */
  readonly nowUs: number;
}

/** Covers the rounding in a slope and in its product with a time, so that a tie is allowed. */
const ROUND_UP = 1 + 2 ** -50;

/** A limit in the script's units: steps and microseconds. */
export class Scale {
  readonly limit: Limit;
  /** When this instance took the limit up, by `performance.now()`. */
  readonly since: number;
  readonly stepsPerToken: number;
  readonly capacity: number;
  /** Steps added each µs. */
  readonly slope: number;
  /** The exponent, capacity and slope as the script reads them. */
  readonly text: string;

  constructor(limit: Limit, since: number) {
    this.limit = limit;
    this.since = since;
    this.stepsPerToken = stepsPerToken(limit);
    this.capacity = Math.floor(this.#read(limit.capacity));
    this.slope = ((perSecond(limit) * this.stepsPerToken) / 1e6) * ROUND_UP;
    this.text = `${Math.round(Math.log10(this.stepsPerToken))},${this.capacity},${this.slope}`;
  }

  #read(tokens: number): number {
    const steps = tokens * this.stepsPerToken;
    return Number.isInteger(steps) ? steps : Number(steps.toPrecision(15));
  }

  /** A cost in steps: read to 15 digits and rounded up. One that no bucket could owe is cut to stay finite. */
  steps(cost: number): number {
    // A cost within the capacity must fit, though one is rounded up and the other down.
    return Math.min(Math.ceil(this.#read(cost)), cost <= this.limit.capacity ? this.capacity : 2 * MOST_DEBT);
  }

  /** Whole tokens that this instance could take: those in the bucket, and the steps `held` on lease. */
  tokensWith(level: Level, held: number): number {
    return Math.floor(Math.min(Math.max(level.steps, 0) + held, this.capacity) / this.stepsPerToken);
  }

  /** How long until the bucket holds `steps`. */
  usUntil(level: Level, steps: number): number {
    return steps <= level.steps ? 0 : level.frozenUs + (steps - level.steps - level.fraction) / this.slope;
  }

  /** The least whole ms after which `cost` steps fit, `elapsedUs` after the level was read. */
  msUntil(level: Level, cost: number, elapsedUs = 0): number {
    if (cost > this.capacity) return Infinity;
    return Math.max(0, Math.ceil((this.usUntil(level, cost) - elapsedUs) / 1000));
  }

  decide(level: Level, cost: number): Decision {
    const allowed = level.granted >= 0;
    return {
      allowed,
      remaining: this.tokensWith(level, 0),
      retryAfterMs: allowed ? 0 : this.msUntil(level, cost),
      resetAfterMs: this.msUntil(level, this.capacity),
    };
  }
}
