// The one place where the forms of limit are told apart. Functions that take a form are inlined, so a
// constant leaves only its own branch.
import { FINE_SCALE, inFineSteps, MOST_FINE_STEPS, SPAN } from '../bucket/arithmetic';
import { lineSteps } from '../bucket/line';
import { emptyStep, loadOnLine, restartOnLine, timeOnLine, writeOnLine } from '../bucket/on-line';
import {
  loadOwnBucket,
  restartOwnBucket,
  startOwnBucket,
  timeInOwnBucket,
  writeOwnBucket,
} from '../bucket/own-bucket';
import { Bucket, Found, Limit, Now, SINGLE, Terms } from '../call';
import { FIXED, LINE, OWN_BUCKET, ROLLING } from '../contract';
import { warmBy, warmsUp } from '../pacer/warmup';
import { FULL, IN_DEBT, isRecord } from '../record/word';
import { hasSharedDebts, sharedDebt, sharedDebtTime } from '../table/shared-debts';
import {
  addCarry,
  hasCarry,
  loadFixed,
  loadPackedWindow,
  packedWindow,
  startFixed,
  timeInFixed,
  timeOfWallReading,
  writeFixed,
} from '../window/fixed';
import {
  addToRolling,
  loadRolling,
  removeOldest,
  startRolling,
  timeInRolling,
  writeRolling,
} from '../window/rolling';

/** Whether the form refills continuously, and so can be emptied, paused and booked ahead. @inline */
export function isBucket(form: i32): bool {
  return form <= OWN_BUCKET;
}

/** @inline */
export function stepsOf(form: i32, cost: f64): i64 {
  return form === LINE ? lineSteps(cost) : inFineSteps(cost, true);
}

/** Steps a token. @inline */
export function scaleOf(form: i32): f64 {
  return form === LINE ? Limit.scale : FINE_SCALE;
}

/** About how many steps a bucket makes in `ns`. @inline */
export function stepsMadeIn(form: i32, ns: f64): i64 {
  return min(form === LINE ? ns / Limit.stepNs : ns * Terms.stepsPerNs, MOST_FINE_STEPS as f64) as i64;
}

/** @inline */
export function isTooDeep(form: i32): bool {
  return Bucket.spent > (form === LINE ? SPAN + Limit.capacity : MOST_FINE_STEPS);
}

/** Sets `Bucket.spent` from the word that was found. A record has been opened. @inline */
export function loadSpent(form: i32, lateNs: f64): void {
  const overflow = isBucket(form) && lateNs > 0 ? stepsMadeIn(form, lateNs) : 0;
  if (form === LINE) loadOnLine(overflow);
  else if (isRecord(Found.word)) {
    if (form === OWN_BUCKET) loadOwnBucket(overflow);
    else if (form === FIXED) loadFixed();
    else loadRolling();
  } else if (form === FIXED && !isAtFloor()) loadPackedWindow(Found.word);
  else {
    const mayOwe = isAtFloor() && hasSharedDebts();
    const time = mayOwe && form === FIXED ? timeOfWallReading() : Now.time;
    const tokens = mayOwe ? sharedDebt(Found.fingerprint, time) : 0;
    const steps = tokens ? min(inFineSteps(tokens, true), Terms.capacity) : 0;
    const from = tokens ? sharedDebtTime(Found.fingerprint) : Now.time;
    if (form === OWN_BUCKET) startOwnBucket(steps, from, overflow);
    else if (form === FIXED) startFixed(steps, from, time);
    else startRolling(steps, from);
  }
}

/** @inline */
export function isAtFloor(): bool {
  return Found.place !== SINGLE && Found.atFloor;
}

/** @inline */
export function charge(form: i32, steps: i64): void {
  Bucket.spent += form === LINE && warmsUp() ? warmBy(steps) : steps;
  if (form === FIXED && Bucket.spent > Terms.capacity) addCarry(steps);
  if (form === ROLLING) addToRolling(steps);
}

/** Gives back up to `steps`. A paused bucket stays empty. */
export function giveBack(form: i32, steps: i64): void {
  const given = max(min(steps, Bucket.spent - (Bucket.pauseEnd ? Terms.capacity : 0)), 0);
  Bucket.spent -= given;
  if (form === FIXED) addCarry(-given);
  if (form === ROLLING) removeOldest(given);
}

/** Follows a change of `Bucket.pauseEnd`. */
export function restartRefill(form: i32): void {
  if (form === LINE) restartOnLine();
  else if (form === OWN_BUCKET) restartOwnBucket();
}

/** The least whole units of `unitNs` after which `mostSpent` steps or fewer are spent. @inline */
export function timeUntil(form: i32, mostSpent: i64, unitNs: f64): f64 {
  if (Bucket.spent <= mostSpent) return 0;
  if (form === LINE) return timeOnLine(mostSpent, unitNs);
  let ns: f64;
  if (form === OWN_BUCKET) ns = timeInOwnBucket(mostSpent);
  else ns = form === FIXED ? timeInFixed(mostSpent) : timeInRolling(mostSpent);
  return ns > 1 ? ceil(ns / unitNs) : 1;
}

/** The bucket as one word, or 0 if it needs a record. @inline */
export function packed(form: i32): i64 {
  if (form === LINE) return warmsUp() ? 0 : emptyStep();
  if (form === FIXED) return packedWindow();
  return Bucket.spent ? 0 : FULL;
}

/** Writes the form's values to the draft, and returns the flags that they need. @inline */
export function writeForm(form: i32): u32 {
  if (form === LINE) return writeOnLine();
  if (form === OWN_BUCKET) writeOwnBucket();
  else if (form === FIXED) writeFixed();
  else writeRolling();
  return (form === FIXED ? hasCarry() : Bucket.spent > Terms.capacity) ? IN_DEBT : 0;
}
