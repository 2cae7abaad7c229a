// A pacer is a bucket on the line that holds nothing and takes any cost, so that the next caller pays.
// This file is its warm-up: a cold pacer adds a surcharge to each cost, and gets warmer by that cost.
import { Limit } from '../call';
import { WARMUP_NS } from '../layout';
import { writeValue } from '../record/draft';
import { readValue } from '../record/reader';

/** Shorter idle gaps, in steady intervals, are the rhythm of a busy caller and do not cool the pacer. */
const COOLING_GAP: f64 = 3;

/** The steps still to be taken before the pacer is fully warm. */
let cold: i64 = 0;
/** The value of `cold` when fully cold: the warm-up period at the steady rate. */
let coldest: i64 = 0;

/** @inline */
export function warmsUp(): bool {
  return load<f64>(Limit.limiter, WARMUP_NS) > 0;
}

/** The surcharge still to come. An interval falls evenly from three steady ones to one over the colder half. */
function surcharge(): i64 {
  const above = (cold as f64) - (coldest as f64) / 2;
  return above > 0 ? (nearest((2 * above * above) / (coldest as f64)) as i64) : 0;
}

/** A pacer with nothing stored is fully cold. A new rate keeps the share of the warm-up that is done. */
export function loadWarmup(isStored: bool, idleSteps: i64): void {
  coldest = nearest(load<f64>(Limit.limiter, WARMUP_NS) / Limit.stepNs) as i64;
  cold = coldest;
  if (!isStored) return;
  const storedCold = readValue();
  const storedColdest = readValue();
  const share = max(min((storedCold as f64) / (max(storedColdest, 1) as f64), 1), 0);
  const cooling = (idleSteps as f64) >= COOLING_GAP * Limit.scale ? idleSteps : 0;
  cold = min(
    (storedColdest === coldest ? storedCold : ((share * (coldest as f64)) as i64)) + cooling,
    coldest,
  );
}

export function writeWarmup(): void {
  writeValue(cold);
  writeValue(coldest);
}

/** Warms the pacer by `steps`, or cools it if they are negative. Returns them with their surcharge. */
export function warmBy(steps: i64): i64 {
  const before = surcharge();
  cold = min(max(cold - steps, 0), coldest);
  return steps + before - surcharge();
}
