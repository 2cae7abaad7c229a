// A key with a limit of its own keeps its word on a second line: plain time, which `reconfigure` leaves alone.
// Its steps are points on that line, at least one apart, so a word converts to them and back without loss.
import { holdingInSteps, LAST_STEP, ORIGIN, SPAN } from './arithmetic';
import { Found, KEY_WITH_OWN_LIMIT, Limit, Now } from './call';
import { raise } from './heap';
import { OWN_EPOCH, OWN_LARGEST, OWN_STEP_NS } from './layout';
import { ownFloor } from './table/stripes';

/** Set in a word that is on the time line. */
export const ON_TIME_LINE: i64 = (1 as i64) << 62;

/** The key's limit, in its own steps. */
export class Own {
  static made: i64 = 0;
  static capacity: i64 = 0;
  static scale: f64 = 0;
  static largestCost: f64 = 0;
}

// One of the key's steps is `stride / 2^shift` steps of the time line.
let stride: u64 = 0;
let shift: u64 = 0;

/** Follows a `find`: the next verb uses this limit and not the table's. */
export function useOwnLimit(capacity: f64, scale: f64, ownStride: f64, ownShift: u32): void {
  Found.kind = KEY_WITH_OWN_LIMIT;
  Own.capacity = holdingInSteps(capacity, scale);
  Own.scale = scale;
  Own.largestCost = capacity;
  stride = ownStride as i64;
  shift = ownShift;
}

export function toOwnSteps(point: u64): i64 {
  const whole = point / stride;
  return (whole << shift) + ((point - whole * stride) << shift) / stride;
}

function toPoint(steps: u64): i64 {
  const fraction = ((1 as u64) << shift) - 1;
  return (steps >> shift) * stride + (((steps & fraction) * stride + fraction) >> shift);
}

function pointAt(time: i64): i64 {
  return min(ORIGIN + max(time - load<i64>(OWN_EPOCH), 0) / load<i64>(OWN_STEP_NS), LAST_STEP);
}

export function ownMadeAt(time: i64): i64 {
  return toOwnSteps(pointAt(time));
}

/** Carries a word to the other line, keeping how long ago the bucket was empty. */
function carry(age: i64, ratio: f64, present: i64): i64 {
  if (age >= SPAN) return present - SPAN;
  return present - (floor(max(min((age as f64) * ratio, SPAN as f64), -SPAN as f64)) as i64);
}

/** A word's place on the table's line, whichever line it is on. */
export function onTableLine(empty: i64): i64 {
  if (!(empty & ON_TIME_LINE)) return empty;
  const ratio = ownStepNs() / Limit.stepNs;
  return carry(pointAt(Now.time) - (empty ^ ON_TIME_LINE), ratio, Now.made);
}

/** A word's place on the time line, whichever line it is on. */
export function onTimeLine(empty: i64): i64 {
  if (empty & ON_TIME_LINE) return empty;
  return carry(Now.made - empty, Limit.stepNs / ownStepNs(), pointAt(Now.time)) | ON_TIME_LINE;
}

/** Restates the bucket just read in the key's own steps. */
export function enterOwnLimit(): void {
  const point = onTimeLine(Found.empty) ^ ON_TIME_LINE;
  Found.empty = toOwnSteps(Found.atFloor ? max(point, ownFloor()) : point);
  Own.made = ownMadeAt(Now.time);
}

/** The largest capacity is raised before the word is stored, so no thread can take that word for full too soon. */
export function leaveOwnLimit(empty: i64): i64 {
  raise<i64>(OWN_LARGEST, toPoint(Own.capacity + 1));
  return toPoint(empty) | ON_TIME_LINE;
}

/** A word does not say which limit it is under, so it is full only once the largest would be. */
export function isFullOnTimeLine(empty: i64): bool {
  return (empty ^ ON_TIME_LINE) <= pointAt(Now.time) - atomic.load<i64>(OWN_LARGEST);
}

export function ownLimitReaches(step: i64, unitNs: f64): f64 {
  const stepNs = load<i64>(OWN_STEP_NS);
  const intoStep = max(Now.time - load<i64>(OWN_EPOCH), 0) % stepNs;
  const steps = toPoint(step) - pointAt(Now.time);
  return ceil(((steps as f64) * (stepNs as f64) - (intoStep as f64)) / unitNs);
}

export function ownStepNs(): f64 {
  return load<i64>(OWN_STEP_NS) as f64;
}
