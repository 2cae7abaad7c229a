// Reading every bucket that is intact out of a file, a workspace of entries at a time. It looks at each place
// where a group could be, and so needs no directory. Other processes may be at work in the file meanwhile.
import { Now } from '../call';
import { CHUNK_BYTES, FIXED, LINE, SHARED_DEBT_BYTES } from '../contract';
import { pausedLimit } from '../gate/paused-limits';
import { DEBT, EVICTED_AT, FLOOR, HEADER, SLOTS, WORD } from '../layout';
import {
  decode,
  depthOf,
  epochOf,
  FROZEN,
  fingerprintAt,
  liveSlots,
  READY,
  SPLITTING,
  sameKeys,
  VACANT,
  wordAt,
} from '../table/group';
import { OWN_LIMIT_BIT } from '../thread/siphash';
import { ENTRIES, WORKSPACE_BYTES } from './contract';
import {
  BLOCK_END,
  beginEntry,
  DEBT_ENTRY,
  FLOOR_ENTRY,
  FULL_AT,
  formOfEntry,
  isPlausibleDebt,
  isPlausibleStep,
  LENGTH,
  LONGEST_ENTRY,
  PAUSE_END,
  PAUSED_LIMIT_ENTRY,
  readEntry,
  SPENT,
  spentOnLine,
} from './entry';
import { directoryEntry, isAmong, LIMITER, lengthOf, Source } from './source';

/** Counts through the places for groups, then the entries of the directory, then the shared debts. */
let cursor: u32 = 0;
/** Where the next entry goes. */
let out: usize = 0;
let wallMs: f64 = 0;
let losses: u32 = 0;

/** Follows `readLimit`, whose time is the moment that all entries describe. */
export function beginExport(wall: f64): void {
  cursor = 0;
  wallMs = wall;
  losses = 0;
}

/** How many groups and buckets were left out because they were damaged. */
export function exportLosses(): u32 {
  return losses;
}

/** @inline */
function keepEntry(): void {
  out += load<u32>(out, LENGTH);
}

/** Whether the entry just read says no more than its absence would. @inline */
function isFull(): bool {
  if (load<i64>(out, BLOCK_END) || load<i64>(out, PAUSE_END)) return false;
  if (load<i64>(out, SPENT) <= 0) return true;
  const form = formOfEntry(out);
  return form !== LINE && load<i64>(out, FULL_AT) <= (form === FIXED ? (wallMs as i64) : Now.time);
}

/**
 * Whether a chunk is a group, and not records or noise. The keys of a group share as many low bits as its depth.
 * In a shallow group that proves little, but noise has neither a floor of 0 nor a header without claims.
 */
function isGroup(group: usize, header: u64): bool {
  const depth = depthOf(header);
  if (!(header & READY) || depth > Source.depth) return false;
  const live = liveSlots(header);
  const first = live ? atomic.load<u32>(fingerprintAt(group, ctz(live))) : 0;
  for (let slots = live; slots; slots &= slots - 1) {
    if ((atomic.load<u32>(fingerprintAt(group, ctz(slots))) ^ first) & ((1 << depth) - 1)) return false;
  }
  const floor = atomic.load<i64>(group, FLOOR);
  if ((floor as u64) <= 1) return true;
  return isPlausibleStep(floor) && (header === epochOf(header) + live || depth * popcnt(live) >= 64);
}

/** Returns whether the slot was damaged. */
function exportSlot(group: usize, header: u64, slot: u32): bool {
  while (true) {
    const fingerprint = atomic.load<u64>(fingerprintAt(group, slot));
    const slotValue = atomic.load<u64>(wordAt(group, slot));
    const word = decode(slotValue, fingerprint);
    // A frozen word has been forgotten, unless a split is moving it.
    if (word <= VACANT || (slotValue & FROZEN && !(header & SPLITTING))) return false;
    const isIntact = readEntry(out, fingerprint, word, (fingerprint & OWN_LIMIT_BIT) !== 0);
    // A record's nodes are reused as soon as its word has moved on.
    if (atomic.load<u64>(wordAt(group, slot)) !== slotValue) continue;
    // A key that is left out falls back to the floor, which must not put it in debt.
    if (isIntact && (!isFull() || hasDebtInFloor(group))) keepEntry();
    return !isIntact;
  }
}

/** @inline */
function hasDebtInFloor(group: usize): bool {
  const floor = atomic.load<i64>(group, FLOOR);
  return floor > 1 && spentOnLine(floor, Now.made) > 0;
}

function exportGroup(group: usize): void {
  const first = out;
  while (true) {
    const header = atomic.load<u64>(group, HEADER);
    let damaged: u32 = 0;
    let slots = isGroup(group, header) ? liveSlots(header) : 0;
    for (; slots; slots &= slots - 1) damaged += u32(exportSlot(group, header, ctz(slots)));
    if (sameKeys(group, header)) {
      losses += damaged;
      return;
    }
    out = first;
  }
}

/** The header of the group at an entry of the directory, or 0 if there is none that is intact. */
function headerAt(prefix: u32): u64 {
  const group = directoryEntry(prefix);
  if (!isAmong(group, Source.area, Source.maxGroups, CHUNK_BYTES)) return 0;
  while (true) {
    const header = atomic.load<u64>(group, HEADER);
    if (isGroup(group, header)) return depthOf(header) >= lengthOf(prefix) ? header : 0;
    if (sameKeys(group, header)) return 0;
  }
}

/** Only the directory says which keys a floor stands for, since its group may be empty. */
function exportFloor(prefix: u32): void {
  const group = directoryEntry(prefix);
  if (!group) return;
  const header = headerAt(prefix);
  if (header) {
    if (!hasDebtInFloor(group)) return;
    const spent = spentOnLine(atomic.load<i64>(group, FLOOR), Now.made);
    beginEntry(out, prefix, FLOOR_ENTRY, depthOf(header), spent);
    keepEntry();
  } else {
    // A half is listed before it is filled. Until then its keys are in the group that is splitting.
    const parent = prefix ? headerAt(prefix ^ (1 << (lengthOf(prefix) - 1))) : 0;
    if (!parent || (depthOf(parent) >= lengthOf(prefix) && !headerAt(prefix))) losses++;
  }
}

function exportSharedDebt(index: u32): void {
  const address = Source.sharedDebts + index * SHARED_DEBT_BYTES;
  const debt = atomic.load<u64>(address, DEBT);
  if (!debt) return;
  const evictedAt = atomic.load<i64>(address, EVICTED_AT);
  if (!isPlausibleDebt(debt, evictedAt)) return;
  beginEntry(out, index, DEBT_ENTRY, evictedAt, debt);
  keepEntry();
}

/** Fills the workspace with further entries, and returns their bytes: 0 when there are no more. */
export function exportEntries(): u32 {
  const first = Source.workspace + ENTRIES;
  const last = Source.workspace + WORKSPACE_BYTES - LONGEST_ENTRY * SLOTS;
  const groupsEnd = Source.maxGroups;
  const floorsEnd = groupsEnd + (1 << Source.depth);
  // A half lies after the group that it split from, so if a key is met twice, its later entry is the newer.
  for (out = first; out < last && cursor < floorsEnd + Source.sharedDebtCount; cursor++) {
    if (cursor < groupsEnd) exportGroup(Source.area + cursor * CHUNK_BYTES);
    else if (cursor < floorsEnd) exportFloor(cursor - groupsEnd);
    else exportSharedDebt(cursor - floorsEnd);
  }
  return (out - first) as u32;
}

/** As `exportEntries`, for the list of paused limits. The page of globals must be intact. */
export function exportPausedLimits(): u32 {
  const first = Source.workspace + ENTRIES;
  out = first;
  for (let index: u32 = 0; pausedLimit(index); index++) {
    beginEntry(out, pausedLimit(index), PAUSED_LIMIT_ENTRY, 0, 0);
    keepEntry();
  }
  return (out - first) as u32;
}

/** As `exportEntries`, for a limiter that has no keys. */
export function exportSingle(): u32 {
  const entry = Source.workspace + ENTRIES;
  while (true) {
    const word = atomic.load<i64>(LIMITER, WORD);
    const isIntact = readEntry(entry, 0, word, false);
    if (atomic.load<i64>(LIMITER, WORD) === word) return isIntact ? load<u32>(entry, LENGTH) : 0;
  }
}
