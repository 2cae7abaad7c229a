// An entry is one bucket, taken out of its word and its record, in a shape that suits any file.
// Reading one checks it, so the same code serves to judge a file and to copy from it.
import { FINE_SCALE, MOST_FINE_STEPS, SPAN } from '../bucket/arithmetic';
import { madeAt, shiftOfPause } from '../bucket/line';
import { Limit, Now } from '../call';
import { FIXED, LINE, NODE_BYTES, OWN_BUCKET } from '../contract';
import { NEXT_NODE, NODE_VERSION, VALUES } from '../layout';
import {
  firstNode,
  formOf,
  HAS_BLOCK,
  HAS_TURN,
  HAS_WARMUP,
  has,
  IN_DEBT,
  isStep,
  isWindow,
  pointerTo,
  windowEndMs,
  windowTokens,
} from '../record/word';
import { VACANT } from '../table/group';
import { isNode, Source } from './source';

// The fields of an entry, each of 8 bytes.
export const FINGERPRINT: usize = 0;
/** The form of its limit with the flags `HAS_WARMUP` and `IN_DEBT`, or one of the kinds below. */
export const KIND: usize = 8;
export const BLOCK_END: usize = 16;
export const PAUSE_END: usize = 24;
/** As in a record, but unused on the line. */
export const FULL_AT: usize = 32;
/** As in a record. On the line it is the steps spent now, or at the end of the pause. */
export const SPENT: usize = 40;
/** How many bytes the entry has, with the values of its form. */
export const LENGTH: usize = 48;
export const FORM_VALUES: usize = 56;

/** A group's floor. `FINGERPRINT` is the group's prefix, `FULL_AT` its depth, and `SPENT` as on the line. */
export const FLOOR_ENTRY: i32 = 64;
/** A shared debt. `FINGERPRINT` is its index, and `SPENT` and `FULL_AT` are its two fields. */
export const DEBT_ENTRY: i32 = 128;
/** An own limit under which a key has been paused. `FINGERPRINT` is its identity. */
export const PAUSED_LIMIT_ENTRY: i32 = 256;

const MOST_ROLLING_ENTRIES = 51;
export const LONGEST_ENTRY: usize = FORM_VALUES + MOST_ROLLING_ENTRIES * 16;

/** The address of the next value of the record that is being read, or 0 once its chain has led astray. */
let at: usize = 0;

function nextValue(): i64 {
  if (at && !(at & (NODE_BYTES - 1))) {
    const node = atomic.load<u32>(at - NODE_BYTES, NEXT_NODE) as usize;
    at = isNode(node, Source.maxRecordChunks) ? node + VALUES : 0;
  }
  if (!at) return 0;
  at += 8;
  return atomic.load<i64>(at - 8);
}

/** @inline */
export function beginEntry(entry: usize, fingerprint: u64, kind: i32, fullAt: i64, spent: i64): void {
  store<u64>(entry, fingerprint, FINGERPRINT);
  store<i64>(entry, kind, KIND);
  store<i64>(entry, 0, BLOCK_END);
  store<i64>(entry, 0, PAUSE_END);
  store<i64>(entry, fullAt, FULL_AT);
  store<i64>(entry, spent, SPENT);
  store<u64>(entry, FORM_VALUES, LENGTH);
}

/** @inline */
export function append(entry: usize, value: i64): i64 {
  const length = load<u32>(entry, LENGTH);
  store<i64>(entry + length, value);
  store<u32>(entry, length + 8, LENGTH);
  return value;
}

/** @inline */
export function formOfEntry(entry: usize): i32 {
  return formOf(load<i64>(entry, KIND));
}

/** Whether a bucket on the line could have been empty at this step. @inline */
export function isPlausibleStep(emptyAt: i64): bool {
  return Limit.form === LINE && emptyAt > VACANT && emptyAt - Now.made <= 2 * SPAN;
}

/** @inline */
export function spentOnLine(emptyAt: i64, made: i64): i64 {
  return emptyAt - (made - Limit.capacity);
}

function readLineValues(entry: usize, pointer: i64, pauseEnd: i64): bool {
  const emptyAt = load<i64>(entry, FULL_AT) + shiftOfPause(pauseEnd, load<i64>(entry, SPENT));
  store<i64>(entry, spentOnLine(emptyAt, madeAt(max(pauseEnd, Now.time))), SPENT);
  if (has(pointer, HAS_WARMUP)) {
    const cold = append(entry, nextValue());
    if (cold < 0 || cold > append(entry, nextValue())) return false;
  }
  return isPlausibleStep(emptyAt);
}

function readOwnBucketValues(entry: usize): bool {
  const since = append(entry, nextValue());
  const stepsPerNs = reinterpret<f64>(append(entry, nextValue()));
  const capacity = append(entry, nextValue());
  const excess = append(entry, nextValue());
  const isRate = stepsPerNs > 1e-12 && stepsPerNs < 1e8;
  return isRate && since < load<i64>(entry, FULL_AT) && capacity > 0 && excess >= 0;
}

function readFixedValues(entry: usize): bool {
  const end = append(entry, nextValue());
  const carry = append(entry, nextValue());
  const fullAt = load<i64>(entry, FULL_AT);
  return carry >= 0 && carry <= load<i64>(entry, SPENT) && (carry ? end <= fullAt : end === fullAt);
}

/** The list must be in order, and add up to what is spent. */
function readRollingValues(entry: usize): bool {
  let left = load<i64>(entry, SPENT);
  let lastReturn: i64 = 0;
  for (let room = MOST_ROLLING_ENTRIES; left > 0 && room; room--) {
    const returnsAt = append(entry, nextValue());
    const steps = append(entry, nextValue());
    if (returnsAt <= lastReturn || steps <= 0) return false;
    lastReturn = returnsAt;
    left -= steps;
  }
  return !left && lastReturn === load<i64>(entry, FULL_AT);
}

function readRecord(entry: usize, fingerprint: u64, pointer: i64): bool {
  const node = firstNode(pointer);
  if (!isNode(node, Source.maxRecordChunks)) return false;
  const formAndFlags = (pointer as u32) & (NODE_BYTES - 1);
  if (pointer !== pointerTo(node, atomic.load<u32>(node, NODE_VERSION), formAndFlags)) return false;
  const form = formOf(pointer);
  at = node + VALUES;
  const fullAt = nextValue();
  const spent = nextValue();
  beginEntry(entry, fingerprint, form | (formAndFlags & (HAS_WARMUP | IN_DEBT)), fullAt, spent);
  const blockEnd = has(pointer, HAS_BLOCK) ? nextValue() : 0;
  const pauseEnd = has(pointer, HAS_BLOCK) ? nextValue() : 0;
  if (blockEnd > Now.time) store<i64>(entry, blockEnd, BLOCK_END);
  if (pauseEnd > Now.time) store<i64>(entry, pauseEnd, PAUSE_END);
  // A turn is left behind. Its owner has ended, or stays with the old file.
  for (let left = has(pointer, HAS_TURN) ? 3 : 0; left; left--) nextValue();
  let isPlausible = form === LINE || spent <= 2 * MOST_FINE_STEPS;
  if (form === LINE) isPlausible = readLineValues(entry, pointer, pauseEnd);
  else if (form === OWN_BUCKET) isPlausible = isPlausible && readOwnBucketValues(entry);
  else isPlausible = isPlausible && (form === FIXED ? readFixedValues(entry) : readRollingValues(entry));
  return isPlausible && at !== 0;
}

/** Writes the entry for a word; false if the word is damaged. `isOwn` says that it is under a key's own limit. @inline */
export function readEntry(entry: usize, fingerprint: u64, word: i64, isOwn: bool): bool {
  if (isStep(word)) {
    beginEntry(entry, fingerprint, LINE, 0, spentOnLine(word, Now.made));
    return !isOwn && isPlausibleStep(word);
  }
  if (isWindow(word)) {
    beginEntry(entry, fingerprint, FIXED, windowEndMs(word), windowTokens(word) * (FINE_SCALE as i64));
    append(entry, windowEndMs(word));
    append(entry, 0);
    return isOwn || Limit.form !== LINE;
  }
  const isOfItsForm = isOwn ? formOf(word) !== LINE : formOf(word) === Limit.form;
  return word > 0 && isOfItsForm && readRecord(entry, fingerprint, word);
}

/** Other processes may evict keys while a file is being copied, but not for this long. */
const LONGEST_COPY_NS: i64 = 600000000000;

/** Whether the two fields of a shared debt could have been written together. */
export function isPlausibleDebt(debt: u64, evictedAt: i64): bool {
  const tokens = reinterpret<f32>(debt as u32);
  return tokens >= 0 && tokens < 1e13 && evictedAt >= 0 && evictedAt <= Now.time + LONGEST_COPY_NS;
}
