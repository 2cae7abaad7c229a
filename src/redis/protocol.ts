// What passes between this process and the script in `lua/`. Amounts are in steps, and times in microseconds.
//
// KEYS: perhaps an anchor, perhaps a receipt, and then each call's keys. For each user key that is its record,
//   followed by its token bucket if the call can touch that.
// ARGV: the plan, as JSON; and with a receipt, the batch's serial number and the receipt's life in ms.
// The plan: the deadline, the index of the first call's key, whether there is a receipt, and the groups of like
//   calls. A group of plain takes is seven numbers, and any other group is an object.
// The reply: the time, what became of the batch, and two items for each gate of each call. The first is the
//   `amount` of a `Reading`. The second is its `detail` if the call was allowed, `-1 - detail` if it was short,
//   and a list of all the other fields if there is more to say.
import type { Adjustment, Attempt } from '../core/gate.js';
import type { Reading } from './reading.js';
import type { Scale } from './scale.js';

export type Verb = Adjustment | 'decide' | 'undo' | 'release' | 'charge' | 'turn';

/** What a call asks of one gate. */
export interface Part {
  readonly key: string;
  readonly scale: Scale;
  readonly cost: number;
  /** What the gate must hold, if that is more than the cost. */
  readonly need?: number;
  /** For a lease: take this much if it is there. */
  readonly most?: number;
}

/** One atomic step. Only `decide` may have several parts. */
export interface Call {
  readonly verb: Verb;
  readonly parts: readonly Part[];
  readonly attempt: Attempt;
  /** Further fields of the call's JSON, each after a comma. */
  readonly fields: string;
  /** Told the outcome, once, with a reading for each part. It must not throw. */
  readonly settle: ((outcome: Reading[] | Error) => void) | undefined;
}
