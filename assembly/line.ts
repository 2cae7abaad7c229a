// A limit is a line: the steps made by each time. This file reads the line in `Limit`, forwards and backwards.
import { stepsIn, toFraction } from './arithmetic';
import { Limit, Now } from './call';

/** How far a wait worked out in floating point may be from the true one, as a share of it. */
const ESTIMATE_ERROR: f64 = 2e-15;
const LONGEST_NS: f64 = 4e18;

/** The line is flat before its start, which is what a pause is, and after its horizon. @inline */
function along(time: i64, part: bool): i64 {
  let elapsed = time - Limit.start;
  if ((elapsed as u64) > Limit.horizon) elapsed = elapsed < 0 ? 0 : Limit.horizon;
  return stepsIn(elapsed, Limit.slopeLow, Limit.slopeHigh, Limit.phase, part);
}

/** @inline */
export function madeAt(time: i64): i64 {
  return Limit.base + along(time, false);
}

/** How much of the next step is made by now. @inline */
export function partMade(): i64 {
  return along(Now.time, true);
}

/** @inline */
export function pausedNs(): f64 {
  return max(Limit.start - Now.time, 0) as f64;
}

/** The least whole units of `unitNs` after which the line reaches `step`, which is still to come, given `partMade`. @inline */
export function lineReaches(step: i64, unitNs: f64, part: i64): f64 {
  const perStep = Limit.stepNs * (1 / unitNs);
  const steps = ((step - Now.made) as f64) - toFraction(part);
  const estimate = steps * perStep + pausedNs() * (1 / unitNs);
  const error = (estimate + perStep) * ESTIMATE_ERROR;
  const units = ceil(estimate);
  return abs(units - estimate - 0.5) < 0.5 - error ? units : settleTie(step, estimate - error, unitNs);
}

/** Floating point cannot tell which side of a whole unit the answer is on, so ask the line itself. */
function settleTie(step: i64, least: f64, unitNs: f64): f64 {
  const units = ceil(least);
  if (units * unitNs > LONGEST_NS) return units;
  return madeAt(Now.time + (units as i64) * (unitNs as i64)) < step ? units + 1 : units;
}
