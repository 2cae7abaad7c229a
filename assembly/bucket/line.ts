// A token bucket's limit is a line: the steps made by each time. This file reads the line in `Limit` both ways.
import { Limit } from '../call';
import { costInSteps, stepsIn, toFraction } from './arithmetic';

/** How far a wait worked out in floating point may be from the true one, as a share of it. */
const ESTIMATE_ERROR: f64 = 2e-15;
const LONGEST_NS: f64 = 4e18;

/** The line is flat before its start and after its horizon. @inline */
function along(time: i64, part: bool): i64 {
  let elapsed = time - Limit.start;
  if ((elapsed as u64) > Limit.horizon) elapsed = elapsed < 0 ? 0 : Limit.horizon;
  return stepsIn(elapsed, Limit.slopeLow, Limit.slopeHigh, Limit.phase, part);
}

/** @inline */
export function madeAt(time: i64): i64 {
  return Limit.base + along(time, false);
}

/** How much of the next step is made at `time`. @inline */
export function partMadeAt(time: i64): i64 {
  return along(time, true);
}

/** @inline */
export function lineSteps(cost: f64): i64 {
  if (cost !== Limit.cost) {
    Limit.cost = cost;
    Limit.steps = costInSteps(cost, Limit.scale);
  }
  return Limit.steps;
}

/** The least whole units of `unitNs` after `time` in which `steps` more are made. `part` is `partMadeAt(time)`. @inline */
export function timeToMake(steps: i64, unitNs: f64, time: i64, part: i64): f64 {
  if (steps <= 0) return 0;
  const perStep = Limit.stepNs * (1 / unitNs);
  const estimate = ((steps as f64) - toFraction(part)) * perStep;
  const error = (estimate + perStep) * ESTIMATE_ERROR;
  const units = ceil(estimate);
  return abs(units - estimate - 0.5) < 0.5 - error ? units : settleTie(steps, estimate - error, unitNs, time);
}

/** Floating point cannot tell which side of a whole unit the answer is on, so ask the line itself. */
function settleTie(steps: i64, least: f64, unitNs: f64, time: i64): f64 {
  const units = ceil(least);
  if (units * unitNs > LONGEST_NS) return units;
  return madeAt(time + (units as i64) * (unitNs as i64)) - madeAt(time) < steps ? units + 1 : units;
}

/**
 * A paused bucket is stored as it will be when the pause ends, beside the steps that were to be made by then.
 * A new rate changes that number, and this is by how much, so that the pause is neither shorter nor longer.
 */
export function shiftOfPause(pauseEnd: i64, madeAtPauseEnd: i64): i64 {
  if (!pauseEnd) return 0;
  return (pauseEnd >= Limit.start ? madeAt(pauseEnd) : min(madeAtPauseEnd, Limit.base)) - madeAtPauseEnd;
}
