// A rolling window: a list of entries, oldest first, each of a time and the steps that come back then.
// Takes within one slice of the window share an entry, and come back a whole window after the last of them.
// So none comes back early, none is more than a slice late, and the list is short whatever the quota.
import { Bucket, Now, Terms } from '../call';
import { setSummary, writeValue } from '../record/draft';
import { Reader, readValue, Stored } from '../record/reader';

const SLICES: i64 = 50;
/** A window overlaps this many slices. It also bounds the walk over a record that is being reused. */
const MOST_ENTRIES: i32 = (SLICES as i32) + 1;

// The entries that are stored and have not come back: where they begin, and their sum.
let firstEntry: usize = 0;
let storedSteps: i64 = 0;

// What a key that has no record starts from, if keys have been evicted. It is the oldest entry.
let inherited: i64 = 0;
let inheritedReturn: i64 = 0;

// The changes to make when the list is written.
let added: i64 = 0;
let addedReturn: i64 = 0;
let removed: i64 = 0;
/** The slice that `removed` comes off, or -1 for the oldest entries. */
let removedSlice: i64 = 0;

/** @inline */
function windowNs(): i64 {
  return (Terms.perMs as i64) * 1000000;
}

/** @inline */
function sliceOf(time: i64): i64 {
  return time / ((Terms.perMs as i64) * (1000000 / SLICES));
}

/** For a key that has no record, and had spent `steps` at the time `from`. @inline */
export function startRolling(steps: i64, from: i64): void {
  storedSteps = 0;
  removed = 0;
  added = 0;
  inheritedReturn = from + windowNs();
  Bucket.spent = inherited = inheritedReturn > Now.time ? steps : 0;
}

/** @inline */
export function loadRolling(): void {
  let steps = Stored.fullAt > Now.time ? Stored.spent : 0;
  for (let left = MOST_ENTRIES; steps > 0 && left; left--) {
    firstEntry = Reader.at;
    if (readValue() > Now.time) break;
    steps -= readValue();
  }
  inherited = 0;
  added = 0;
  removed = 0;
  Bucket.spent = storedSteps = steps;
}

/** @inline */
export function addToRolling(steps: i64): void {
  added += steps;
  addedReturn = Now.time + windowNs();
}

/** A refund does not know its take, so it comes off the oldest entries, which would have come back first. */
export function removeOldest(steps: i64): void {
  removed = min(steps, storedSteps);
  removedSlice = -1;
  inherited = max(inherited - steps, 0);
}

/** Takes up to `steps` off the entry of a take made at `takenAt`, and returns how many that was. */
export function removeTake(steps: i64, takenAt: i64): i64 {
  removedSlice = sliceOf(takenAt + windowNs());
  Reader.at = firstEntry;
  for (let left = storedSteps, entries = MOST_ENTRIES; left > 0 && entries; entries--) {
    const slice = sliceOf(readValue());
    const entrySteps = readValue();
    if (slice === removedSlice) removed = min(steps, entrySteps);
    left -= entrySteps;
  }
  return removed;
}

export function writeRolling(): void {
  // The entry in hand is written only when the next is known, since a take may be added to the last.
  let returnsAt = inherited ? inheritedReturn : 0;
  let steps = inherited;
  Reader.at = firstEntry;
  for (let left = storedSteps, entries = MOST_ENTRIES; left > 0 && entries; entries--) {
    const entryReturn = readValue();
    let entrySteps = readValue();
    left -= entrySteps;
    if (removed && (removedSlice < 0 || removedSlice === sliceOf(entryReturn))) {
      const share = min(removed, entrySteps);
      removed -= share;
      entrySteps -= share;
    }
    if (entrySteps <= 0) continue;
    if (steps) writeEntry(returnsAt, steps);
    returnsAt = entryReturn;
    steps = entrySteps;
  }
  if (added) {
    if (steps && sliceOf(addedReturn) > sliceOf(returnsAt)) {
      writeEntry(returnsAt, steps);
      steps = 0;
    }
    returnsAt = max(returnsAt, addedReturn);
    steps += added;
  }
  if (steps) writeEntry(returnsAt, steps);
  setSummary(returnsAt, Bucket.spent);
}

/** @inline */
function writeEntry(returnsAt: i64, steps: i64): void {
  writeValue(returnsAt);
  writeValue(steps);
}

/** The time until `mostSpent` or less is spent, counting a take that is about to be written. */
export function timeInRolling(mostSpent: i64): f64 {
  let returnsAt = added ? addedReturn : Stored.fullAt;
  if (inherited) returnsAt = mostSpent >= added ? inheritedReturn : max(inheritedReturn, addedReturn);
  else if (mostSpent >= added && mostSpent > 0) {
    Reader.at = firstEntry;
    for (let left = Bucket.spent, entries = MOST_ENTRIES; left > mostSpent && entries; entries--) {
      returnsAt = readValue();
      left -= readValue();
    }
  }
  if (added && sliceOf(returnsAt) === sliceOf(addedReturn)) returnsAt = max(returnsAt, addedReturn);
  return (returnsAt - Now.time) as f64;
}
