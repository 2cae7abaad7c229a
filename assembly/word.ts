// Reading and swapping a bucket's word: the one place where single buckets and keys differ.
import { NEVER, SPAN } from './arithmetic';
import { Bucket, Found, KEY, KEY_WITH_OWN_LIMIT, SINGLE } from './call';
import { GRANTED, RETRY } from './contract';
import { WORD } from './layout';
import { lineReaches, madeAt, readLimit } from './limit';
import {
  enterOwnLimit,
  leaveOwnLimit,
  ON_TIME_LINE,
  onTableLine,
  ownLimitReaches,
  ownMadeAt,
  toOwnSteps,
} from './own-limit';
import { swapKey } from './table/insert';

export const MILLISECOND: f64 = 1e6;

/** Comes before the clock is read: a word newer than the time would make a full bucket look empty. */
export function findBucket(limiter: usize, cell: usize): void {
  Found.limiter = limiter;
  Found.cell = cell;
  Found.kind = SINGLE;
  Found.empty = atomic.load<i64>(limiter, WORD);
}

/** Completes what `find` began, now that the time is known; false means try again. @inline */
export function readBucket(time: i64): bool {
  if (!readLimit(time)) return false;
  if (Found.kind === KEY_WITH_OWN_LIMIT) enterOwnLimit();
  else if (Found.empty & ON_TIME_LINE) Found.empty = onTableLine(Found.empty);
  return true;
}

/** Replaces the word that was found, if it is still there. @inline */
export function swap(empty: i64): i32 {
  Bucket.after = empty;
  if (Found.kind >= KEY) return swapKey(Found.kind === KEY ? empty : leaveOwnLimit(empty));
  const expected = Found.empty;
  const actual = atomic.cmpxchg<i64>(Found.limiter, expected, empty, WORD);
  if (actual === expected) return GRANTED;
  Found.empty = actual;
  return RETRY;
}

/** How far a word may be from the present, either way. */
export function span(): i64 {
  return Found.kind === KEY_WITH_OWN_LIMIT ? toOwnSteps(SPAN) : SPAN;
}

export function bucketMadeAt(time: i64): i64 {
  return Found.kind === KEY_WITH_OWN_LIMIT ? ownMadeAt(time) : madeAt(time);
}

/** The least whole units of `unitNs` after which `step` has been made. @inline */
export function timeUntil(step: i64, unitNs: f64): f64 {
  if (step <= Bucket.made) return 0;
  if (step === NEVER) return Infinity;
  if (Found.kind !== KEY_WITH_OWN_LIMIT) return lineReaches(step, unitNs);
  return step - Bucket.made > 3 * span() ? Infinity : ownLimitReaches(step, unitNs);
}
