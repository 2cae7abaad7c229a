// A fixed window: what is spent comes back all at once, when the window ends by the wall clock.
import { FINE_SCALE } from '../bucket/arithmetic';
import { Bucket, Now, Terms } from '../call';
import { wallClock, windowEnd } from '../facade';
import { setSummary, writeValue } from '../record/draft';
import { readValue, Stored } from '../record/reader';
import {
  LAST_WINDOW_SECOND,
  MOST_WINDOW_TOKENS,
  packWindow,
  windowEndMs,
  windowTokens,
} from '../record/word';

// The wall clock's reading and the window that it is in, in milliseconds.
let wall: f64 = 0;
let presentStart: f64 = 0;
let presentEnd: f64 = 0;

/** When what is spent comes back. It is the next window's end if the clock has stepped back into this one. */
let end: f64 = 0;
/** The part of what is spent that a penalty could not fit. It carries into the next window. */
let carry: i64 = 0;

/** Follows a `find`. The facade has the calendar, so it says where the window is. */
export function useWindow(wallMs: f64, startMs: f64, endMs: f64): void {
  wall = wallMs;
  presentStart = startMs;
  presentEnd = endMs;
}

/** What `undoFixed` needs to know the window of a take. @inline */
export function fixedTicket(): f64 {
  return end;
}

/** Only a penalty carries: a quota that is lowered below what was spent leaves no debt. @inline */
export function addCarry(steps: i64): void {
  carry = Terms.capacity ? max(min(carry + steps, Bucket.spent - Terms.capacity), 0) : 0;
}

/** @inline */
export function hasCarry(): bool {
  return carry > 0;
}

/** @inline */
function moveToPresent(storedEnd: f64, spent: i64, storedCarry: i64): void {
  end = presentEnd;
  carry = storedCarry;
  Bucket.spent = spent;
  if (storedEnd < presentEnd) {
    Bucket.spent = carry = carry ? carryLeft(storedEnd) : 0;
  } else if (storedEnd > presentEnd && spent) {
    if (storedEnd <= windowEnd(1)) end = storedEnd;
    else Bucket.isStale = true;
  }
  if (carry) addCarry(0);
}

/** Each window that has passed unused has paid off one quota. Rounding lets months and days differ in length. */
function carryLeft(storedEnd: f64): i64 {
  const windows = nearest((presentStart - storedEnd) / Terms.perMs);
  // A quota of 0 could never pay off a carry, so it passes none on.
  if (!Terms.capacity) return 0;
  return windows * (Terms.capacity as f64) > (carry as f64)
    ? 0
    : max(carry - (windows as i64) * Terms.capacity, 0);
}

/** @inline */
export function loadPackedWindow(word: i64): void {
  moveToPresent(windowEndMs(word) as f64, windowTokens(word) * (FINE_SCALE as i64), 0);
}

export function loadFixed(): void {
  const storedEnd = readValue() as f64;
  moveToPresent(storedEnd, Stored.spent, readValue());
}

/** The monotonic time of the wall clock's reading, or a little before. The thread may have stalled since. */
export function timeOfWallReading(): i64 {
  return Now.time - ((max(wallClock() - wall, 0) * 1e6) as i64);
}

/** Whether the wall clock has left the window that was given to `useWindow`. */
export function hasWindowEnded(): bool {
  return wallClock() >= presentEnd;
}

/** Whether the monotonic time `from` may be in this window. `time` is `timeOfWallReading()`. @inline */
export function isInPresentWindow(from: i64, time: i64): bool {
  return ((time - from) as f64) / 1e6 <= wall - presentStart + 1;
}

/** For a key that has no word, and had spent `steps` at `from`. `time` is `timeOfWallReading()`. */
export function startFixed(steps: i64, from: i64, time: i64): void {
  moveToPresent(presentEnd, isInPresentWindow(from, time) ? steps : 0, 0);
}

/** The window as one word, or 0 if it needs a record. @inline */
export function packedWindow(): i64 {
  const tokens = nearest((Bucket.spent as f64) * (1 / FINE_SCALE)) as i64;
  const seconds = nearest(end * 0.001) as i64;
  const isWhole = tokens * (FINE_SCALE as i64) === Bucket.spent && ((seconds * 1000) as f64) === end;
  const fits = tokens <= MOST_WINDOW_TOKENS && (seconds as u64) <= (LAST_WINDOW_SECOND as u64);
  return isWhole && fits && !carry ? packWindow(seconds, tokens) : 0;
}

/** The wall time at which `mostSpent` or less is spent. @inline */
function endWithin(mostSpent: i64): f64 {
  if (carry <= mostSpent) return end;
  return windowEnd(((carry - mostSpent - 1) / Terms.capacity + 1 + i64(end > presentEnd)) as f64);
}

export function writeFixed(): void {
  setSummary(min(endWithin(0), 9e18) as i64, Bucket.spent);
  writeValue(end as i64);
  writeValue(carry);
}

/** @inline */
export function timeInFixed(mostSpent: i64): f64 {
  return nearest((endWithin(mostSpent) - wall) * 1e6);
}
