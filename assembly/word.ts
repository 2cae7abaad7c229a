// A bucket's word and its steps, whichever kind it is: the one place where the kinds differ.
import { costInSteps, NEVER, SPAN } from './arithmetic';
import { Found, KEY, KEY_WITH_OWN_LIMIT, Limit, Now, SINGLE, Verdict } from './call';
import { GRANTED, RETRY } from './contract';
import { WORD } from './layout';
import { findLimit, readLimit } from './limit';
import { lineReaches, madeAt, partMade, pausedNs } from './line';
import {
  enterOwnLimit,
  leaveOwnLimit,
  ON_TIME_LINE,
  Own,
  onTableLine,
  ownLimitReaches,
  ownMadeAt,
  toOwnSteps,
} from './own-limit';
import { swapKey } from './table/insert';

export const MILLISECOND: f64 = 1e6;

/** Comes before the clock is read: a word newer than the time would make a full bucket look empty. */
export function findBucket(limiter: usize, cell: usize): void {
  Found.cell = cell;
  Found.kind = SINGLE;
  Found.empty = atomic.load<i64>(limiter, WORD);
  findLimit(limiter);
}

/** Completes what `find` began, now that the time is known; false means try again. @inline */
export function readBucket(kind: i32, time: i64): bool {
  if (!readLimit(time)) return false;
  if (kind === KEY_WITH_OWN_LIMIT) enterOwnLimit();
  else if (kind === KEY && Found.empty & ON_TIME_LINE) Found.empty = onTableLine(Found.empty);
  return true;
}

/** Replaces the word that was found, if it is still there. @inline */
export function swap(kind: i32, empty: i64): i32 {
  Verdict.after = empty;
  if (kind >= KEY) return swapKey(kind === KEY ? empty : leaveOwnLimit(empty));
  const expected = Found.empty;
  const actual = atomic.cmpxchg<i64>(Limit.limiter, expected, empty, WORD);
  if (actual === expected) return GRANTED;
  Found.empty = actual;
  return RETRY;
}

/** @inline */
export function made(kind: i32): i64 {
  return kind === KEY_WITH_OWN_LIMIT ? Own.made : Now.made;
}

export function madeBy(kind: i32, time: i64): i64 {
  return kind === KEY_WITH_OWN_LIMIT ? ownMadeAt(time) : madeAt(time);
}

/** @inline */
export function capacity(kind: i32): i64 {
  return kind === KEY_WITH_OWN_LIMIT ? Own.capacity : Limit.capacity;
}

/** @inline */
export function largestCost(kind: i32): f64 {
  return kind === KEY_WITH_OWN_LIMIT ? Own.largestCost : Limit.largestCost;
}

/** @inline */
export function scale(kind: i32): f64 {
  return kind === KEY_WITH_OWN_LIMIT ? Own.scale : Limit.scale;
}

/** How far a word may be from the present, either way. */
export function span(kind: i32): i64 {
  return kind === KEY_WITH_OWN_LIMIT ? toOwnSteps(SPAN) : SPAN;
}

/** A reset's word does not show when it was written, so a take with an older time could go uncharged. @inline */
export function mayBeFromReset(): bool {
  return Now.made - Found.empty > SPAN / 2;
}

/** The word with the overflow of a full bucket cut off. @inline */
export function level(kind: i32): i64 {
  return max(Found.empty, made(kind) - capacity(kind));
}

/** @inline */
export function stepsOf(kind: i32, cost: f64): i64 {
  if (kind === KEY_WITH_OWN_LIMIT) return costInSteps(cost, Own.scale);
  if (cost !== Limit.cost) {
    Limit.cost = cost;
    Limit.steps = costInSteps(cost, Limit.scale);
  }
  return Limit.steps;
}

/** The least whole units of `unitNs` after which `step` has been made. @inline */
export function timeUntil(kind: i32, step: i64, unitNs: f64, part: i64): f64 {
  if (step <= made(kind)) return 0;
  if (step === NEVER) return Infinity;
  return kind === KEY_WITH_OWN_LIMIT ? ownLimitReaches(step, unitNs) : lineReaches(step, unitNs, part);
}

/** As `timeUntil`, but nothing starts during a pause, even if its turn came before. */
export function timeUntilStart(kind: i32, step: i64, unitNs: f64): f64 {
  return step > made(kind) ? timeUntil(kind, step, unitNs, partMade()) : ceil(pausedNs() / unitNs);
}
