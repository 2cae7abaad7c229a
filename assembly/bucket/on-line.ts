// The limiter's token bucket as a form, for the calls that the fast path leaves.
// A paused bucket is worked on as it will be when the pause ends, and its waits are that much longer.
import { Bucket, Found, Limit, Now } from '../call';
import { loadWarmup, warmsUp, writeWarmup } from '../pacer/warmup';
import { setSummary } from '../record/draft';
import { Stored } from '../record/reader';
import { HAS_WARMUP, has, isRecord } from '../record/word';
import { madeAt, partMadeAt, shiftOfPause, timeToMake } from './line';

/** The steps made by now, or by the end of the pause. */
let made: i64 = 0;

/** @inline */
function refillsFrom(): i64 {
  return max(Now.time, Bucket.pauseEnd);
}

/** `overflow` is how many steps beyond the capacity a late waiter may have. @inline */
export function loadOnLine(overflow: i64): void {
  const word = Found.word;
  const emptyAt = isRecord(word) ? Stored.fullAt + shiftOfPause(Stored.pauseEnd, Stored.spent) : word;
  made = Bucket.pauseEnd ? madeAt(Bucket.pauseEnd) : Now.made;
  const spent = emptyAt - (made - Limit.capacity);
  Bucket.spent = max(spent, -overflow);
  if (warmsUp()) loadWarmup(isRecord(word) && has(word, HAS_WARMUP), Bucket.spent - spent);
}

/** Follows a change of `Bucket.pauseEnd`. */
export function restartOnLine(): void {
  made = madeAt(refillsFrom());
}

/** The step at which the bucket is empty, which is its word if it needs no record. @inline */
export function emptyStep(): i64 {
  return made - Limit.capacity + Bucket.spent;
}

/** Returns the flags of the record. */
export function writeOnLine(): u32 {
  setSummary(emptyStep(), made);
  if (!warmsUp()) return 0;
  writeWarmup();
  return HAS_WARMUP;
}

/** @inline */
export function timeOnLine(mostSpent: i64, unitNs: f64): f64 {
  const steps = Bucket.spent - mostSpent;
  return Bucket.pauseEnd
    ? timeAfterPause(steps, unitNs)
    : timeToMake(steps, unitNs, Now.time, partMadeAt(Now.time));
}

function timeAfterPause(steps: i64, unitNs: f64): f64 {
  const end = Bucket.pauseEnd;
  return ceil((((end - Now.time) as f64) + timeToMake(steps, 1, end, partMadeAt(end))) / unitNs);
}
