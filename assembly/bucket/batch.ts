// Deciding a run of keys on one reading of the clock. That time is older than the words, which is good
// enough to admit a stored key. A denial waits for a second reading; all else goes back to single calls.
import { Found, Limit, Now } from '../call';
import { ALLOWED, REFUSED, SECRET } from '../layout';
import { limitStands, readLimit } from '../limit';
import { count } from '../memory/cells';
import { isStep } from '../record/word';
import { guessHome, isLarge } from '../table/directory';
import { findFingerprint } from '../table/find';
import { swapSlot } from '../table/insert';
import { textFingerprint } from '../table/keys';
import { batchKey, hashBatchIntegers, setBatchKey } from '../thread/scratch';
import { NEVER } from './arithmetic';
import { lineSteps } from './line';
import { dueAt, isPlainCost, mayBeFromReset } from './take';

/** The keys of the last run that looked short of tokens, and the first step at which any would not be. */
let short: u32 = 0;
let earliestDue: i64 = 0;

export function stageText(index: u32, bytes: u32, wide: bool): void {
  setBatchKey(index, textFingerprint(bytes, wide));
}

export function stageIntegers(keys: u32): void {
  hashBatchIntegers(load<u64>(SECRET), load<u64>(SECRET, 8), keys);
}

/** A loop this short lets the processor wait for many groups at once. */
function prefetch(first: u32, keys: u32): void {
  for (let index: u32 = 0; index < keys; index++) {
    const group = guessHome(batchKey(first + index)) as usize;
    atomic.load<u32>(group);
    atomic.load<u32>(group, 64);
    atomic.load<u32>(group, 128);
    atomic.load<u32>(group, 192);
  }
}

/** Follows `findLimit`. Returns a bit for each key that was admitted. */
export function takeRun(first: u32, keys: u32, cost: f64, time: i64): u32 {
  short = 0;
  earliestDue = NEVER;
  if (isLarge()) prefetch(first, keys);
  if (!readLimit(time)) return 0;
  const steps = lineSteps(cost);
  if (!isPlainCost(steps) || Limit.blocksOnRefusal) return 0;
  let admitted: u32 = 0;
  for (let index: u32 = 0; index < keys; index++) {
    findFingerprint(batchKey(first + index));
    if (!limitStands()) break;
    // A key at the floor may have been forgotten after `time`, and not have been full then.
    if (Found.atFloor || !isStep(Found.word) || mayBeFromReset()) continue;
    const due = dueAt(steps);
    if (due > Now.made) {
      short |= 1 << index;
      earliestDue = min(earliestDue, due);
    } else if (swapSlot(due)) admitted |= 1 << index;
  }
  count(ALLOWED, popcnt(admitted));
  return admitted;
}

/** Returns a bit for each key of the last run that is truly denied, given a time read after the run. */
export function denyRun(time: i64): u32 {
  if (!short || !readLimit(time) || Now.made >= earliestDue) return 0;
  count(REFUSED, popcnt(short));
  return short;
}
