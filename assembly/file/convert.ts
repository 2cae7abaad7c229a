// Turning an entry under the old file's limit into one under the new file's, with the same tokens spent.
import { SPAN } from '../bucket/arithmetic';
import { Limit, Now } from '../call';
import { FIXED, LINE, ROLLING } from '../contract';
import { HAS_WARMUP, has } from '../record/word';
import {
  append,
  BLOCK_END,
  beginEntry,
  FINGERPRINT,
  FORM_VALUES,
  FULL_AT,
  formOfEntry,
  KIND,
  LENGTH,
  PAUSE_END,
  SPENT,
} from './entry';

// The old file's limit.
let oldScale: f64 = 0;
let oldCapacity: f64 = 0;
let oldPerMs: f64 = 0;
// The wall clock's reading, and the end of the new fixed window if the windows have changed; else 0.
let wallMs: f64 = 0;
let newWindowEnd: f64 = 0;

export function useOldLimit(scale: f64, capacity: f64, perMs: f64, wall: f64, windowEnd: f64): void {
  oldScale = scale;
  oldCapacity = capacity;
  oldPerMs = perMs;
  wallMs = wall;
  newWindowEnd = windowEnd;
}

/** Steps of the old line as steps of the new. A lower capacity keeps a debt that there was, but makes none. */
export function convertSteps(spent: i64): i64 {
  if (oldScale === Limit.scale && oldCapacity === Limit.largestCost) return max(spent, -SPAN / 4);
  const tokens = (spent as f64) / oldScale;
  // A pacer's capacity is infinite, and all that it has spent is debt.
  const most = oldCapacity === Infinity ? tokens : Limit.largestCost + max(tokens - oldCapacity, 0);
  return max(min(ceil(min(tokens, most) * Limit.scale), SPAN as f64), (-SPAN / 4) as f64) as i64;
}

/** Nothing is spent under a limit of another form, but the key stays blocked. */
function keepOnlyBlock(entry: usize, spare: usize): usize {
  beginEntry(spare, load<u64>(entry, FINGERPRINT), Limit.form, 0, 0);
  store<i64>(spare, load<i64>(entry, BLOCK_END), BLOCK_END);
  for (let values = Limit.form === FIXED ? 2 : 0; values; values--) append(spare, 0);
  return spare;
}

function convertLine(entry: usize): void {
  let spent = convertSteps(load<i64>(entry, SPENT));
  if (load<i64>(entry, PAUSE_END)) spent = max(spent, Limit.capacity);
  // A pacer cools by how long it has been idle, which shows as less than nothing spent.
  store<i64>(entry, has(load<i64>(entry, KIND), HAS_WARMUP) ? spent : max(spent, 0), SPENT);
}

/** What is spent in the old window counts in the new one, and ends with it. */
function moveToNewWindow(entry: usize): void {
  if ((load<i64>(entry, FULL_AT) as f64) <= wallMs) store<i64>(entry, 0, SPENT);
  store<i64>(entry, FIXED, KIND);
  store<i64>(entry, newWindowEnd as i64, FULL_AT);
  store<i64>(entry, newWindowEnd as i64, FORM_VALUES);
  store<i64>(entry, 0, FORM_VALUES + 8);
}

/** Each take that still counts comes back a new window after it was made. Takes in one new slice merge. */
function stretchRolling(entry: usize): void {
  const shift = ((Limit.perMs - oldPerMs) as i64) * 1000000;
  const slice = (Limit.perMs as i64) * 20000;
  const end = entry + load<u32>(entry, LENGTH);
  let spent: i64 = 0;
  let lastReturn: i64 = 0;
  store<u32>(entry, FORM_VALUES, LENGTH);
  for (let take = entry + FORM_VALUES; take < end; take += 16) {
    const returnsAt = load<i64>(take) + shift;
    let steps = load<i64>(take, 8);
    if (min(returnsAt, returnsAt - shift) <= Now.time) continue;
    spent += steps;
    if (lastReturn && returnsAt / slice === lastReturn / slice) {
      const length = load<u32>(entry, LENGTH);
      steps += load<i64>(entry + length - 8);
      store<u32>(entry, length - 16, LENGTH);
    }
    lastReturn = append(entry, returnsAt);
    append(entry, steps);
  }
  store<i64>(entry, lastReturn, FULL_AT);
  store<i64>(entry, spent, SPENT);
}

/**
 * For an entry under the limiter's limit, since those under own limits need no change. Returns the entry,
 * or `spare` if the new one was written there because it may be longer.
 * @inline
 */
export function convertEntry(entry: usize, spare: usize): usize {
  const form = formOfEntry(entry);
  if (form !== Limit.form) return keepOnlyBlock(entry, spare);
  if (form === LINE) convertLine(entry);
  else if (form === FIXED && newWindowEnd) moveToNewWindow(entry);
  else if (form === ROLLING && oldPerMs !== Limit.perMs) stretchRolling(entry);
  return entry;
}
