// The verbs of a bucket. Each follows a `find` and a reading of the clock, in that order.
import { costInSteps, NEVER } from './arithmetic';
import { Bucket, Found, KEY, Limit, SINGLE } from './call';
import { BOOKED, DENIED, GRANTED, RETRY, TOO_DEEP } from './contract';
import { count } from './counters';
import { ALLOWED, REFUSED } from './layout';
import { report } from './scratch';
import { confirmAbsence, noteCrowdedDenial } from './table/find';
import { notePause, pauseLeftNs } from './table/pauses';
import { bucketMadeAt, MILLISECOND, readBucket, span, swap, timeUntil } from './word';

/** The word with the overflow of a full bucket cut off. @inline */
export function level(): i64 {
  return max(Found.empty, Bucket.made - Bucket.capacity);
}

/**
 * The step at which a cost fits. A cost within the capacity always can, even where rounding
 * has put its steps above the capacity's.
 * @inline
 */
export function dueAt(from: i64, cost: f64, steps: i64): i64 {
  if (!steps) return Bucket.made;
  if (steps <= Bucket.capacity) return from + steps;
  return cost <= Bucket.largestCost ? from + Bucket.capacity : NEVER;
}

/** Ends a verb that changes nothing. No swap has shown that an absent key really was absent, so check. @inline */
function leaveAsFound(answer: i32): i32 {
  Bucket.after = level();
  return Found.kind >= KEY && !Found.address && !confirmAbsence() ? RETRY : answer;
}

/** @inline */
export function counted(answer: i32): i32 {
  if (answer === GRANTED || answer === BOOKED) count(ALLOWED, 1);
  else if (answer === DENIED) {
    count(REFUSED, 1);
    if (Found.kind >= KEY && !Found.address) noteCrowdedDenial();
  }
  return answer;
}

/** The one operation behind every kind of take: it may book up to `timeoutMs` ahead. @inline */
function takeWithin(cost: f64, timeoutMs: f64, time: i64): i32 {
  if (!readBucket(time)) return RETRY;
  const steps = costInSteps(cost, Bucket.scale);
  let raced = false;
  while (true) {
    const from = level();
    const due = dueAt(from, cost, steps);
    const early = due > Bucket.made;
    Bucket.due = due;
    if (early) {
      // A time older than the word is good enough to admit with, never to deny with.
      if (raced) return RETRY;
      if (timeoutMs === 0 || due === NEVER || timeUntil(due, 1) > timeoutMs * MILLISECOND) {
        return leaveAsFound(DENIED);
      }
      if (from + steps - Bucket.made > span()) return TOO_DEEP;
    }
    if (!steps) return leaveAsFound(GRANTED);
    const answer = swap(from + steps);
    if (answer === GRANTED) return early ? BOOKED : GRANTED;
    if (answer !== RETRY || Found.kind !== SINGLE) return answer;
    raced = true;
  }
}

/** Reports the last verb as a decision: tokens left, time until the cost fits, time until full. @inline */
function describe(answer: i32): i32 {
  if (answer === RETRY) return RETRY;
  const held = min(Bucket.made - Bucket.after, Bucket.capacity);
  const remaining = held > 0 ? floor((held as f64) / Bucket.scale) : 0;
  const retryAfter = answer === GRANTED ? 0 : timeUntil(max(Bucket.due, Bucket.made + 1), MILLISECOND);
  report(remaining, retryAfter, timeUntil(Bucket.after + Bucket.capacity, MILLISECOND), 0);
  return answer;
}

export function take(cost: f64, time: i64): i32 {
  return counted(takeWithin(cost, 0, time));
}

export function consume(cost: f64, time: i64): i32 {
  return describe(counted(takeWithin(cost, 0, time)));
}

export function bookTokens(cost: f64, timeoutMs: f64, time: i64): i32 {
  const answer = counted(takeWithin(cost, timeoutMs, time));
  return answer === GRANTED ? GRANTED : describe(answer);
}

export function probeTokens(cost: f64, time: i64): i32 {
  if (!readBucket(time)) return RETRY;
  Bucket.due = dueAt(level(), cost, costInSteps(cost, Bucket.scale));
  return describe(leaveAsFound(Bucket.due > Bucket.made ? DENIED : GRANTED));
}

function owe(empty: i64): i32 {
  return empty - Bucket.made > span() ? TOO_DEEP : swap(empty);
}

export function penalize(cost: f64, time: i64): i32 {
  if (!readBucket(time)) return RETRY;
  const steps = costInSteps(cost, Bucket.scale);
  return steps ? owe(level() + steps) : leaveAsFound(GRANTED);
}

export function refund(cost: f64, time: i64): i32 {
  if (!readBucket(time)) return RETRY;
  const empty = max(Found.empty - costInSteps(cost, Bucket.scale), Bucket.made - Bucket.capacity);
  return empty < Found.empty ? swap(empty) : leaveAsFound(GRANTED);
}

/** Fills the bucket under any limit that a later call may bring. */
export function reset(_unused: f64, time: i64): i32 {
  if (!readBucket(time)) return RETRY;
  const empty = Bucket.made - span();
  return empty < Found.empty ? swap(empty) : leaveAsFound(GRANTED);
}

/** Leaves the bucket empty until `ns` from now, or later if it already was. */
export function drain(ns: f64, time: i64): i32 {
  if (!readBucket(time)) return RETRY;
  const empty = bucketMadeAt(time + (ns as i64));
  if (empty > Found.empty) return owe(empty);
  if (Found.kind >= KEY) notePause(time + (ns as i64));
  return leaveAsFound(GRANTED);
}

/** Undoes a booking if the word is still `expected`, which shows that no stranger has booked behind it. */
export function cancelTokens(expected: i64, cost: f64, time: i64): i32 {
  if (!readBucket(time)) return RETRY;
  const empty = expected - costInSteps(cost, Bucket.scale);
  if (Found.empty !== expected) return DENIED;
  if (Found.kind >= KEY && timeUntil(empty, 1) < (pauseLeftNs(Limit.time) as f64)) return DENIED;
  return empty < Bucket.made - span() ? DENIED : swap(empty);
}
