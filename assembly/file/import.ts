// Putting entries into a new file, which no other thread has seen. It follows `findLimit` and `readLimit`.
import { FINE_SCALE } from '../bucket/arithmetic';
import { madeAt } from '../bucket/line';
import { Found, Limit, Now } from '../call';
import { FIXED, GRANTED, LINE, RETRY, SHARED_DEBT_BYTES } from '../contract';
import { notePausedLimit } from '../gate/paused-limits';
import { saveWord } from '../gate/save';
import {
  ALLOWED,
  BLOCK_NODES,
  BLOCKS_END,
  CROWDED,
  DEBT,
  EVICTED_AT,
  FLOOR,
  HAS_SHARED_DEBTS,
  HEADER,
  REFUSED,
  SHARED_DEBT_MASK,
  SHARED_DEBTS,
  SPARE_NODES,
  WORD,
} from '../layout';
import { raise } from '../memory/atomics';
import { count, noteDraft } from '../memory/cells';
import { beginDraft, Draft, endDraft, setSummary, writeValue } from '../record/draft';
import { freeRecord } from '../record/nodes';
import {
  FULL,
  HAS_BLOCK,
  isRecord,
  LAST_WINDOW_SECOND,
  MOST_WINDOW_TOKENS,
  packWindow,
} from '../record/word';
import { groupAt, hasTable } from '../table/directory';
import { findFingerprint } from '../table/find';
import { depthOf } from '../table/group';
import { OWN_LIMIT_BIT } from '../thread/siphash';
import { ENTRIES } from './contract';
import { convertEntry, convertSteps } from './convert';
import {
  BLOCK_END,
  DEBT_ENTRY,
  FINGERPRINT,
  FLOOR_ENTRY,
  FORM_VALUES,
  FULL_AT,
  formOfEntry,
  KIND,
  LENGTH,
  PAUSE_END,
  PAUSED_LIMIT_ENTRY,
  SPENT,
} from './entry';
import { LIMITER, lengthOf } from './source';

/** The entry as one word, or 0 if it needs a record. @inline */
function packed(entry: usize): i64 {
  if (load<i64>(entry, BLOCK_END) || load<i64>(entry, PAUSE_END)) return 0;
  const kind = load<i32>(entry, KIND);
  const spent = load<i64>(entry, SPENT);
  if (kind === LINE) return Now.made - Limit.capacity + spent;
  if (formOfEntry(entry) !== LINE && !spent) return FULL;
  const endMs = load<i64>(entry, FULL_AT);
  const tokens = spent / (FINE_SCALE as i64);
  const isWhole = tokens * (FINE_SCALE as i64) === spent && !(endMs % 1000);
  const fits = tokens <= MOST_WINDOW_TOKENS && ((endMs / 1000) as u64) <= (LAST_WINDOW_SECOND as u64);
  return kind === FIXED && isWhole && fits ? packWindow(endMs / 1000, tokens) : 0;
}

/** Writes the entry as a record and returns its pointer, or 0 if there is no room. */
function recorded(entry: usize): i64 {
  if (!beginDraft()) return 0;
  const blockEnd = load<i64>(entry, BLOCK_END);
  const pauseEnd = load<i64>(entry, PAUSE_END);
  const holdsBlock = blockEnd !== 0 || pauseEnd !== 0;
  if (formOfEntry(entry) === LINE) {
    const made = madeAt(max(pauseEnd, Now.time));
    setSummary(made - Limit.capacity + load<i64>(entry, SPENT), made);
  } else setSummary(load<i64>(entry, FULL_AT), load<i64>(entry, SPENT));
  if (holdsBlock) {
    writeValue(blockEnd);
    writeValue(pauseEnd);
  }
  for (let at = FORM_VALUES; at < load<u32>(entry, LENGTH); at += 8) writeValue(load<i64>(entry + at));
  if (Draft.isCutShort) return 0;
  noteDraft(SPARE_NODES, 0);
  if (holdsBlock) atomic.add<i32>(BLOCK_NODES, Draft.nodes);
  raise<i64>(BLOCKS_END, blockEnd);
  return endDraft(load<u32>(entry, KIND) | (holdsBlock ? HAS_BLOCK : 0));
}

/** @inline */
function importBucket(given: usize, spare: usize): void {
  const fingerprint = load<u64>(given, FINGERPRINT);
  const entry = fingerprint & OWN_LIMIT_BIT ? given : convertEntry(given, spare);
  // A change of form leaves most keys with nothing to keep.
  if (entry === spare && !load<i64>(entry, BLOCK_END)) return;
  let word = packed(entry);
  if (!word) word = recorded(entry);
  if (!word) return;
  if (!hasTable()) {
    store<i64>(LIMITER, word, WORD);
    return;
  }
  let answer = RETRY;
  while (answer === RETRY) {
    findFingerprint(fingerprint);
    answer = saveWord(word);
  }
  if (answer !== GRANTED && isRecord(word)) freeRecord(word);
}

/** Raises the floor of each group that has keys whose low `depth` bits are `prefix`. */
function raiseFloors(prefix: u32, depth: u32, floor: i64): void {
  let home = prefix;
  while (!groupAt(home)) home ^= 1 << (lengthOf(home) - 1);
  const group = groupAt(home);
  raise<i64>(group + FLOOR, floor);
  for (let bit = depth; bit < depthOf(load<u64>(group, HEADER)); bit++) {
    raiseFloors(prefix | (1 << bit), bit + 1, floor);
  }
}

function importFloor(entry: usize): void {
  if (Limit.form !== LINE) return;
  const floor = Now.made - Limit.capacity + convertSteps(load<i64>(entry, SPENT));
  raiseFloors(load<u32>(entry, FINGERPRINT), load<u32>(entry, FULL_AT), floor);
}

/** A larger table has more shared debts, and each of them serves some of the keys that an old one did. */
function importSharedDebt(entry: usize, oldCount: u32): void {
  store<u32>(HAS_SHARED_DEBTS, 1);
  for (let index = load<u32>(entry, FINGERPRINT); index <= load<u32>(SHARED_DEBT_MASK); index += oldCount) {
    const address = load<u32>(SHARED_DEBTS) + index * SHARED_DEBT_BYTES;
    store<i64>(address, load<i64>(entry, SPENT), DEBT);
    store<i64>(address, load<i64>(entry, FULL_AT), EVICTED_AT);
  }
}

export function importEntries(workspace: usize, bytes: u32, oldSharedDebtCount: u32): void {
  const first = workspace + ENTRIES;
  for (let entry = first; entry < first + bytes; ) {
    // Converting an entry may change its length.
    const next = entry + load<u32>(entry, LENGTH);
    const kind = load<i32>(entry, KIND);
    if (kind === FLOOR_ENTRY) importFloor(entry);
    else if (kind === DEBT_ENTRY) importSharedDebt(entry, oldSharedDebtCount);
    else if (kind === PAUSED_LIMIT_ENTRY) notePausedLimit(load<u64>(entry, FINGERPRINT));
    else importBucket(entry, workspace);
    entry = next;
  }
}

export function importCounts(cell: usize, allowed: f64, refused: f64, crowded: f64): void {
  Found.cell = cell;
  count(ALLOWED, allowed as i64);
  count(REFUSED, refused as i64);
  count(CROWDED, crowded as i64);
}
