// A token bucket under a key's own limit. Its record holds its amounts, so each call may bring new ones.
// Refill is measured from one moment and not from call to call, so that rounding cannot build up.
import { Bucket, Now, Terms } from '../call';
import { setSummary, writeValue } from '../record/draft';
import { readValue, Stored } from '../record/reader';
import { MOST_FINE_STEPS } from './arithmetic';

/** Beyond this many steps a double would lose some, so the refill is measured afresh. */
const MOST_REFILLED: i64 = (1 as i64) << 50;

/** When the refill is measured from. During a pause, that is the pause's end. */
let since: i64 = 0;
let refilled: i64 = 0;
/** What was spent beyond a capacity that has been lowered. It counts again if the capacity goes back up. */
let excess: i64 = 0;

/** Measures the refill from now, or from the end of the pause. @inline */
export function restartOwnBucket(): void {
  since = max(Now.time, Bucket.pauseEnd);
  refilled = 0;
}

/** @inline */
function refill(spent: i64, from: i64, stepsPerNs: f64, overflow: i64): void {
  since = from;
  refilled = min((max(Now.time - from, 0) as f64) * stepsPerNs, 2 * (MOST_FINE_STEPS as f64)) as i64;
  Bucket.spent = max(spent - refilled, -overflow);
  if (Bucket.spent <= 0) excess = 0;
  if (Bucket.spent === -overflow || refilled > MOST_REFILLED) restartOwnBucket();
}

/** For a key that has no record, and had spent `steps` at the time `from`. @inline */
export function startOwnBucket(steps: i64, from: i64, overflow: i64): void {
  excess = 0;
  refill(steps, from, Terms.stepsPerNs, overflow);
}

/** `overflow` is how many steps beyond the capacity a late waiter may have. @inline */
export function loadOwnBucket(overflow: i64): void {
  const from = readValue();
  const stepsPerNs = readValue();
  const capacity = readValue();
  excess = readValue();
  refill(Stored.spent, from, abs(reinterpret<f64>(stepsPerNs)), overflow);
  if (stepsPerNs !== reinterpret<i64>(Terms.stepsPerNs) || capacity !== Terms.capacity)
    adoptAmounts(capacity);
}

/** New amounts keep what was spent, but a lower capacity makes no debt. */
function adoptAmounts(oldCapacity: i64): void {
  const most = Terms.capacity + max(Bucket.spent - oldCapacity, 0);
  const spent = max(Bucket.spent, 0) + excess;
  const counted = Terms.capacity > oldCapacity ? spent : spent - excess;
  Bucket.spent = Bucket.pauseEnd ? most : min(counted, most);
  excess = max(spent - Bucket.spent, 0);
  restartOwnBucket();
  Bucket.isStale = spent > 0;
}

/** The time from `since` until `mostSpent` or less is spent. @inline */
function timeFromStart(mostSpent: i64): f64 {
  return ceil(((refilled + Bucket.spent - mostSpent) as f64) / Terms.stepsPerNs);
}

/** @inline */
export function writeOwnBucket(): void {
  const fullAt = since + (max(min(timeFromStart(0), 4e18), 0) as i64) + 1;
  setSummary(fullAt, refilled + Bucket.spent);
  writeValue(since);
  writeValue(reinterpret<i64>(Terms.stepsPerNs));
  writeValue(Terms.capacity);
  writeValue(Bucket.spent > 0 ? excess : 0);
}

/** @inline */
export function timeInOwnBucket(mostSpent: i64): f64 {
  return timeFromStart(mostSpent) - ((Now.time - since) as f64);
}
