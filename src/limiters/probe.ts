import type { Decision } from './types.js';

/** How `allOf` asks a member without charging it. Registered, so that two copies of the package agree. */
export const PROBE: unique symbol = Symbol.for('atomic-bucket.probe');

export interface Probed<Answer extends Decision | Promise<Decision> = Decision> {
  /**
   * Whether `cost` fits now, with `remaining` and `resetAfterMs` as they stand. Takes nothing.
   * A refusal is counted in `stats()` only if `countDenial` is set.
   */
  [PROBE](cost: number, countDenial: boolean): Answer;
}
