// What waiting needs, for buckets and pacers alike. A ticket is a step; its holder is due when that step is made.
import { bookTokens, cancelTokens, counted, probeTokens } from './bucket';
import { Bucket, Found, PACER } from './call';
import { DENIED } from './contract';
import { bookTurn, cancelTurn, probeTurn, readPacer, startOf, timeUntilStart } from './pacer';
import { readBucket } from './word';

export function book(cost: f64, timeoutMs: f64, time: i64): i32 {
  return Found.kind === PACER ? counted(bookTurn(cost, timeoutMs, time)) : bookTokens(cost, timeoutMs, time);
}

export function probe(cost: f64, time: i64): i32 {
  return Found.kind === PACER ? probeTurn(time) : probeTokens(cost, time);
}

export function cancel(expected: i64, cost: f64, time: i64): i32 {
  return Found.kind === PACER ? cancelTurn(expected, cost, time) : cancelTokens(expected, cost, time);
}

/** The least whole units of `unitNs` until a ticket is due; negative means try again. */
export function waitFor(ticket: i64, unitNs: f64, time: i64): f64 {
  if (Found.kind === PACER) return readPacer(time) ? timeUntilStart(startOf(ticket), unitNs) : -1;
  return readBucket(time) ? timeUntilStart(ticket, unitNs) : -1;
}

/** Counts a refusal that the facade decided on, straight after a verb. */
export function countDenial(): void {
  counted(DENIED);
}

export function lastTicket(): i64 {
  return Bucket.due;
}

export function wordBefore(): i64 {
  return Found.empty;
}

export function wordAfter(): i64 {
  return Bucket.after;
}
