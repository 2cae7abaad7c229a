// The verbs of a bucket. Each follows a `find` and a reading of the clock, in that order.
import { NEVER } from './arithmetic';
import { Found, KEY, SINGLE, Verdict } from './call';
import { BOOKED, DENIED, GRANTED, RETRY, TOO_DEEP } from './contract';
import { count } from './counters';
import { ALLOWED, REFUSED } from './layout';
import { limitStands } from './limit';
import { partMade, pausedNs } from './line';
import { ON_TIME_LINE, onTimeLine } from './own-limit';
import { report } from './scratch';
import { confirmAbsence, noteCrowdedDenial } from './table/find';
import { decode } from './table/group';
import { swapKey } from './table/insert';
import { notePause, pauseLeftNs } from './table/stripes';
import {
  capacity,
  largestCost,
  level,
  MILLISECOND,
  made,
  madeBy,
  mayBeFromReset,
  readBucket,
  scale,
  span,
  stepsOf,
  swap,
  timeUntil,
  timeUntilStart,
} from './word';

/**
 * The step at which a cost fits. A cost within the capacity always can, even where rounding
 * has put its steps above the capacity's.
 * @inline
 */
export function dueAt(kind: i32, from: i64, cost: f64, steps: i64): i64 {
  if (((steps - 1) as u64) < (capacity(kind) as u64)) return from + steps;
  if (!steps) return made(kind);
  return cost <= largestCost(kind) ? from + capacity(kind) : NEVER;
}

/** Ends a verb that changes nothing. No swap has shown that an absent key really was absent, so check. @inline */
function leaveAsFound(kind: i32, from: i64, answer: i32): i32 {
  Verdict.after = from;
  return kind >= KEY && !Found.address && !confirmAbsence() ? RETRY : answer;
}

/** @inline */
export function counted(kind: i32, answer: i32): i32 {
  if (answer === GRANTED || answer === BOOKED) count(ALLOWED, 1);
  else if (answer === DENIED) {
    count(REFUSED, 1);
    if (kind >= KEY && !Found.address) noteCrowdedDenial();
  }
  return answer;
}

/** The one operation behind every kind of take: it may book up to `timeoutMs` ahead. @inline */
function attempt(kind: i32, cost: f64, timeoutMs: f64): i32 {
  const steps = stepsOf(kind, cost);
  const from = level(kind);
  const due = dueAt(kind, from, cost, steps);
  Verdict.due = due;
  if (due <= made(kind)) return steps ? swap(kind, from + steps) : leaveAsFound(kind, from, GRANTED);
  if (timeoutMs === 0 || due === NEVER || timeUntilStart(kind, due, 1) > timeoutMs * MILLISECOND) {
    return leaveAsFound(kind, from, DENIED);
  }
  const answer = owe(kind, from + steps);
  return answer === GRANTED ? BOOKED : answer;
}

/** A lost swap shows the new word. The time in hand is older than that: good enough to admit with, not to deny. */
function attemptAgain(cost: f64): i32 {
  while (limitStands() && !mayBeFromReset()) {
    const answer = attempt(SINGLE, cost, 0);
    if (answer !== RETRY) return answer === GRANTED ? GRANTED : RETRY;
  }
  return RETRY;
}

/** @inline */
function takeNow(kind: i32, cost: f64, time: i64): i32 {
  if (!readBucket(kind, time)) return RETRY;
  const answer = attempt(kind, cost, 0);
  return counted(kind, kind === SINGLE && answer === RETRY ? attemptAgain(cost) : answer);
}

/** Reports the last verb as a decision: tokens left, time until the cost fits, time until full. @inline */
export function describeTokens(kind: i32, answer: i32): i32 {
  if (answer === RETRY) return RETRY;
  const part = partMade();
  const held = made(kind) - Verdict.after;
  const remaining = held > 0 ? floor((held as f64) / scale(kind)) : 0;
  const retryAfter =
    answer === GRANTED ? 0 : timeUntil(kind, max(Verdict.due, made(kind) + 1), MILLISECOND, part);
  report(remaining, retryAfter, timeUntil(kind, Verdict.after + capacity(kind), MILLISECOND, part), 0);
  return answer;
}

export function take(cost: f64, time: i64): i32 {
  return takeNow(SINGLE, cost, time);
}

export function takeKey(cost: f64, time: i64): i32 {
  return takeNow(KEY, cost, time);
}

export function consume(cost: f64, time: i64): i32 {
  return describeTokens(SINGLE, takeNow(SINGLE, cost, time));
}

export function consumeKey(cost: f64, time: i64): i32 {
  return describeTokens(KEY, takeNow(KEY, cost, time));
}

/** @inline */
export function bookWithin(kind: i32, cost: f64, timeoutMs: f64, time: i64): i32 {
  return readBucket(kind, time) ? attempt(kind, cost, timeoutMs) : RETRY;
}

/** `readBucket`, for the verbs that are not worth a copy of their own. */
function read(time: i64): bool {
  return readBucket(Found.kind, time);
}

function owe(kind: i32, empty: i64): i32 {
  return empty - made(kind) > span(kind) ? TOO_DEEP : swap(kind, empty);
}

/** Moves the word to `empty` if `wanted`, and otherwise leaves it. */
function moveIf(wanted: bool, empty: i64): i32 {
  const kind = Found.kind;
  if (!wanted) return leaveAsFound(kind, level(kind), GRANTED);
  // On the table's line, a key with a limit of its own would be forgotten before that limit had refilled it.
  const staysOwn =
    kind === KEY && !Found.atFloor && (decode(Found.word, Found.fingerprint) & ON_TIME_LINE) !== 0;
  if (!staysOwn || empty - made(kind) > span(kind)) return owe(kind, empty);
  Verdict.after = empty;
  return swapKey(onTimeLine(empty));
}

/** The word with `steps` given back, as far as `lowest`. A paused bucket stays empty. */
function lowered(steps: i64, lowest: i64): i64 {
  const paused = Found.kind === SINGLE && pausedNs() > 0;
  return min(max(Found.empty - steps, paused ? max(lowest, made(SINGLE)) : lowest), Found.empty);
}

export function probeTokens(cost: f64, time: i64): i32 {
  if (!read(time)) return RETRY;
  const kind = Found.kind;
  Verdict.due = dueAt(kind, level(kind), cost, stepsOf(kind, cost));
  return leaveAsFound(kind, level(kind), Verdict.due > made(kind) ? DENIED : GRANTED);
}

export function penalize(cost: f64, time: i64): i32 {
  return read(time) ? moveIf(cost > 0, level(Found.kind) + stepsOf(Found.kind, cost)) : RETRY;
}

export function refund(cost: f64, time: i64): i32 {
  if (!read(time)) return RETRY;
  const kind = Found.kind;
  const empty = lowered(stepsOf(kind, cost), made(kind) - capacity(kind));
  return moveIf(empty < Found.empty, empty);
}

/** Fills the bucket under any limit that a later call may bring. */
export function reset(_unused: f64, time: i64): i32 {
  if (!read(time)) return RETRY;
  const empty = made(Found.kind) - span(Found.kind);
  return moveIf(empty < Found.empty, empty);
}

/** Leaves the bucket empty until `ns` from now, or later if it already was. */
export function drain(ns: f64, time: i64): i32 {
  if (!read(time)) return RETRY;
  const end = time + (ns as i64);
  const empty = madeBy(Found.kind, end);
  if (empty <= Found.empty && Found.kind >= KEY) notePause(end);
  return moveIf(empty > Found.empty, empty);
}

/**
 * Undoes a booking that left the word at `end`, if the word is still `expected`, which shows that no stranger has
 * booked behind it. What lies behind moves up no further than if it were booked now.
 */
export function cancelTokens(expected: i64, end: i64, cost: f64, time: i64): i32 {
  if (!read(time)) return RETRY;
  if (Found.empty !== expected) return DENIED;
  const kind = Found.kind;
  const empty = lowered(stepsOf(kind, cost), made(kind) - capacity(kind) + (expected - end));
  if (kind >= KEY && timeUntilStart(kind, empty, 1) < (pauseLeftNs(time) as f64)) return DENIED;
  return owe(kind, empty);
}
