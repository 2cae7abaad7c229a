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
import { ALLOWED, SHORT } from './generated/script.js';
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

/**
 * A gate as the script left it. Each form of limit gives the first four numbers its own meaning:
 *
 * | Form    | amount      | detail                   | third                      | fourth                   |
 * | ------- | ----------- | ------------------------ | -------------------------- | ------------------------ |
 * | bucket  | steps held  | the part of a step more  | time until it refills      | steps that a lease took  |
 * | fixed   | steps spent | time to the window's end | steps carried              |                          |
 * | rolling | steps spent | time until all are back  | time until the cost fits   | time until one more does |
 */
export interface Reading {
  readonly amount: number;
  readonly detail: number;
  readonly third: number;
  readonly fourth: number;
  /** `ALLOWED`, or why not. */
  readonly status: number;
  readonly blockedUs: number;
  /** The time until the turn that refused the call lapses. */
  readonly turnUs: number;
  /** The server's time. */
  readonly nowUs: number;
}

/** Clients can be set to give integers as strings. */
type Integer = number | string;
export type Reply = (Integer | Integer[])[];

/** Where the first reading is in a reply. */
export const FIRST_READING = 2;

export function readingAt(reply: Reply, at: number, nowUs: number): Reading {
  const amount = Number(reply[at]);
  const rest = reply[at + 1];
  if (typeof rest === 'object') {
    const [detail, third, fourth, status, blocked, turnUs] = rest.map(Number);
    return {
      amount,
      detail,
      third,
      fourth,
      status,
      blockedUs: blocked < 0 ? Infinity : blocked,
      turnUs,
      nowUs,
    };
  }
  const signed = Number(rest);
  const detail = signed < 0 ? -1 - signed : signed;
  const status = signed < 0 ? SHORT : ALLOWED;
  return { amount, detail, third: 0, fourth: 0, status, blockedUs: 0, turnUs: 0, nowUs };
}

/** A span in ms as the script reads it. JSON has no Infinity, but its parser reads too large a number as that. */
export function microseconds(ms: number): string {
  return ms === Infinity ? '1e999' : `${Math.ceil(ms * 1000)}`;
}
