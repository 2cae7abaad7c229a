import type { Decision } from '../core/types.js';
import type { Line } from '../waiting/line.js';

/** How `allOf` asks a member without charging it. Registered, so that two copies of the package agree. */
export const PROBE: unique symbol = Symbol.for('atomic-bucket.probe');

export interface Probed<Answer extends Decision | Promise<Decision> = Decision> {
  /**
   * Whether `cost` fits now, with `remaining` and `resetAfterMs` as they stand. Takes nothing.
   * A refusal is counted in `stats()` only if `countDenial` is set.
   */
  [PROBE](cost: number, countDenial: boolean): Answer;
}

/** How `allOf` tells that two objects stand for one bucket in Redis, and finds the waits that it is holding up. */
export const SEAT: unique symbol = Symbol.for('atomic-bucket.seat');

export interface Seat {
  /** By `id`. Their limiter wakes them when tokens may have come sooner. */
  readonly lines: Map<string, Line>;
  readonly id: string;
}

export interface Seated {
  [SEAT](): Seat;
}
