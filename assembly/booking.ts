// What waiting needs, for buckets and pacers alike. A ticket is a step; its holder is due when that step is made.
import { bookWithin, cancelTokens, counted, describeTokens, probeTokens } from './bucket';
import { Found, PACER, SINGLE, Verdict } from './call';
import { DENIED } from './contract';
import { bookTurn, cancelTurn, probeTurn, startOf, timeUntilTurn } from './pacer';
import { report } from './scratch';
import { MILLISECOND, readBucket, timeUntilStart } from './word';

export function book(cost: f64, timeoutMs: f64, time: i64): i32 {
  const kind = Found.kind;
  // The constant gives `acquire` on a single bucket a copy with no branches for the other kinds.
  if (kind === SINGLE) return counted(SINGLE, bookWithin(SINGLE, cost, timeoutMs, time));
  return counted(
    kind,
    kind === PACER ? bookTurn(cost, timeoutMs, time) : bookWithin(kind, cost, timeoutMs, time),
  );
}

export function probe(cost: f64, time: i64): i32 {
  return Found.kind === PACER ? probeTurn(time) : probeTokens(cost, time);
}

/** Reports the `book` or `probe` that gave `answer` as a decision. A pacer has no tokens to run short of. */
export function describe(answer: i32): void {
  if (Found.kind !== PACER) describeTokens(Found.kind, answer);
  else {
    const waitMs = timeUntilTurn(MILLISECOND);
    report(Infinity, waitMs, waitMs, 0);
  }
}

export function cancel(expected: i64, end: i64, cost: f64, time: i64): i32 {
  return Found.kind === PACER
    ? cancelTurn(expected, end, cost, time)
    : cancelTokens(expected, end, cost, time);
}

/** The least whole units of `unitNs` until a ticket is due; negative means try again. */
export function waitFor(ticket: i64, unitNs: f64, time: i64): f64 {
  const kind = Found.kind;
  if (!readBucket(kind, time)) return -1;
  return timeUntilStart(kind, kind === PACER ? startOf(ticket) : ticket, unitNs);
}

/** Counts a refusal that the facade decided on, straight after a verb. */
export function countDenial(): void {
  counted(Found.kind, DENIED);
}

export function lastTicket(): i64 {
  return Verdict.due;
}

export function wordBefore(): i64 {
  return Found.empty;
}

export function wordAfter(): i64 {
  return Verdict.after;
}
