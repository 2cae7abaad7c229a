// Judging whether a file can be used as it is. Nothing here writes to it. A file that fails is rebuilt, so the
// checks are strict: what a killed process has left half done, or has leaked, fails them too.
import { SPAN } from '../bucket/arithmetic';
import { Limit, Now } from '../call';
import { CHUNK_BYTES, HEAP_START, LINE, NODE_BYTES, SHARED_DEBT_BYTES } from '../contract';
import {
  BLOCK_NODES,
  BLOCKS_END,
  DEBT,
  DEEPEST,
  DIRECTORY,
  EVICTED_AT,
  FLOOR,
  FREE_LIMITS,
  FREE_NODES,
  GROUPS_START,
  HEADER,
  HEAP_END,
  HEAP_USED,
  KEYS,
  LIMIT_DRAFT,
  MAX_CHUNKS,
  MAX_DEPTH,
  MAX_GROUPS,
  MAX_RECORD_CHUNKS,
  NEXT_FREE,
  NEXT_NODE,
  RECORDS_END,
  SECRET,
  SHARED_DEBT_MASK,
  SHARED_DEBTS,
  SPARE_NODES,
  WORD,
} from '../layout';
import { groupsUsed, recordChunksUsed } from '../memory/area';
import { FULL, firstNode, HAS_BLOCK, has, isRecord } from '../record/word';
import {
  decode,
  depthOf,
  epochOf,
  FROZEN,
  fingerprintAt,
  freeSlots,
  liveSlots,
  READY,
  SPLITTING,
  VACANT,
  wordAt,
} from '../table/group';
import { OWN_LIMIT_BIT } from '../thread/siphash';
import { ENTRIES } from './contract';
import { BLOCK_END, isPlausibleDebt, isPlausibleStep, readEntry } from './entry';
import { directoryEntry, isAmong, isNode, isOnHeap, LIMITER, lengthOf, Source } from './source';
import { cellAfter } from './stored-limiter';

/** A thread that loses a race to split keeps a spare group, which is lost when it ends. This many may be. */
const SPARE_GROUPS: u32 = 256;

// What the walk has met, to be set against the file's own counts.
let nodesLeft: u32 = 0;
/** Sums the squares of nodes' addresses, which shows whether each was met exactly once. */
let nodeSum: u64 = 0;
let blockNodes: i32 = 0;
let keys: i64 = 0;
let filledGroups: u32 = 0;
let listedGroups: u32 = 0;
let halves: u32 = 0;

/** Whether the page of globals agrees with the file's header. It is quick, and holds while others are at work. */
export function areGlobalsIntact(secret0: u64, secret1: u64): bool {
  const isTableIntact =
    load<u64>(SECRET) === secret0 &&
    load<u64>(SECRET, 8) === secret1 &&
    load<u32>(MAX_DEPTH) === Source.depth &&
    load<usize>(SHARED_DEBTS) === Source.sharedDebts &&
    load<u32>(SHARED_DEBT_MASK) === Source.sharedDebtCount - 1 &&
    atomic.load<u32>(DEEPEST) <= Source.depth;
  return (
    !load<u64>(0) &&
    load<usize>(DIRECTORY) === Source.directory &&
    (!Source.directory || isTableIntact) &&
    load<usize>(HEAP_END) === Source.heapEnd &&
    load<usize>(GROUPS_START) === Source.area &&
    load<usize>(RECORDS_END) === Source.end &&
    load<u32>(MAX_CHUNKS) === Source.chunks &&
    load<u32>(MAX_GROUPS) === Source.maxGroups &&
    load<u32>(MAX_RECORD_CHUNKS) === Source.maxRecordChunks &&
    groupsUsed() <= Source.maxGroups &&
    recordChunksUsed() <= Source.maxRecordChunks &&
    groupsUsed() + recordChunksUsed() <= Source.chunks
  );
}

/** Counts the nodes of a chain; false if it leaves the nodes in use, or has more than are left. */
function walkChain(first: usize): bool {
  for (let node = first; node; node = load<u32>(node, NEXT_NODE)) {
    if (!nodesLeft || !isNode(node, recordChunksUsed())) return false;
    nodesLeft--;
    nodeSum += (node as u64) * (node as u64);
  }
  return true;
}

function isEveryNodeMetOnce(): bool {
  for (let node = Source.end - recordChunksUsed() * CHUNK_BYTES; node < Source.end; node += NODE_BYTES) {
    nodeSum -= (node as u64) * (node as u64);
  }
  return !nodesLeft && !nodeSum;
}

function isWordSound(fingerprint: u64, word: i64): bool {
  const entry = Source.workspace + ENTRIES;
  if (!readEntry(entry, fingerprint, word, (fingerprint & OWN_LIMIT_BIT) !== 0)) return false;
  if (!isRecord(word)) return true;
  const before = nodesLeft;
  if (!walkChain(firstNode(word))) return false;
  if (has(word, HAS_BLOCK)) blockNodes += before - nodesLeft;
  return !Source.directory || load<i64>(entry, BLOCK_END) <= load<i64>(BLOCKS_END);
}

/** Whether a word is of the usual kind for the table's limit, which needs no closer look. @inline */
function isUsual(fingerprint: u64, word: i64, first: i64, span: u64): bool {
  return !(fingerprint & OWN_LIMIT_BIT) && ((word - first) as u64) <= span;
}

/** @inline */
function isGroupSound(group: usize, header: u64): bool {
  const floor = load<i64>(group, FLOOR);
  const hasClaims = header !== epochOf(header) + liveSlots(header);
  if (hasClaims || (header & (READY | SPLITTING)) !== READY) return false;
  if ((floor as u64) > 1 && !isPlausibleStep(floor)) return false;
  const first = Limit.form === LINE ? 0 : FULL;
  const span = Limit.form === LINE ? Now.made + SPAN : i64.MAX_VALUE - FULL;
  const prefix = firstFingerprint(group, header);
  let strayBits: u32 = 0;
  for (let slots = liveSlots(header); slots; slots &= slots - 1) {
    const fingerprint = load<u64>(fingerprintAt(group, ctz(slots)));
    const slotValue = load<u64>(wordAt(group, ctz(slots)));
    const word = decode(slotValue, fingerprint);
    strayBits |= (fingerprint as u32) ^ prefix;
    if (slotValue & FROZEN) return false;
    if (!isUsual(fingerprint, word, first, span) && word > VACANT && !isWordSound(fingerprint, word))
      return false;
  }
  // The next key to take a free slot frees any record that it finds there.
  for (let slots = freeSlots(header); slots; slots &= slots - 1) {
    const slotValue = load<u64>(wordAt(group, ctz(slots)));
    if ((slotValue as i64) > 0 && isRecord(decode(slotValue, load<u64>(fingerprintAt(group, ctz(slots))))))
      return false;
  }
  keys += popcnt(liveSlots(header));
  return !(strayBits & ((1 << depthOf(header)) - 1));
}

/** @inline */
function firstFingerprint(group: usize, header: u64): u32 {
  return liveSlots(header) ? load<u32>(fingerprintAt(group, ctz(liveSlots(header)))) : 0;
}

/** @inline */
function isChunkSound(group: usize): bool {
  const header = load<u64>(group, HEADER);
  // A spare group has never been written to.
  if (!header) return true;
  filledGroups++;
  return isGroupSound(group, header);
}

/** The groups must form a tree: each is listed under its keys' prefix, with the halves that its depth implies. @inline */
function isListingSound(prefix: u32): bool {
  const group = load<u32>(Source.directory + (prefix << 2));
  if (!group) return prefix !== 0;
  if (!isAmong(group, Source.area, groupsUsed(), CHUNK_BYTES)) return false;
  const header = load<u64>(group, HEADER);
  const depth = depthOf(header);
  if (!header || depth < lengthOf(prefix) || depth > load<u32>(DEEPEST)) return false;
  if (liveSlots(header) && (firstFingerprint(group, header) & ((1 << depth) - 1)) !== prefix) return false;
  for (let bit = lengthOf(prefix); bit < depth; bit++) if (!directoryEntry(prefix | (1 << bit))) return false;
  halves += depth - lengthOf(prefix);
  listedGroups++;
  return true;
}

/** The unused part of the directory is long, so this reads 64 bytes at a time. @inline */
function isBlank(address: usize): bool {
  const low = v128.or(v128.load(address), v128.load(address, 16));
  return !v128.any_true(v128.or(low, v128.or(v128.load(address, 32), v128.load(address, 48))));
}

// Each of these three checks the items from `first` up to `end`. They take a part at a time because V8 moves to
// optimised code only between calls.

export function areGroupsSound(first: u32, end: u32): bool {
  for (let index = first; index < min(end, groupsUsed()); index++) {
    if (!isChunkSound(Source.area + index * CHUNK_BYTES)) return false;
  }
  return true;
}

export function isDirectorySound(first: u32, end: u32): bool {
  for (let line = first; line < end; line += 16) {
    if (line && isBlank(Source.directory + (line << 2))) continue;
    for (let prefix = line; prefix < line + 16; prefix++) if (!isListingSound(prefix)) return false;
  }
  return true;
}

export function areSharedDebtsSound(first: u32, end: u32): bool {
  for (let index = first; index < end; index++) {
    const debt = Source.sharedDebts + index * SHARED_DEBT_BYTES;
    if (!isPlausibleDebt(load<u64>(debt, DEBT), load<i64>(debt, EVICTED_AT))) return false;
  }
  return true;
}

function isHeapSound(): bool {
  const used = load<u64>(HEAP_USED);
  if (used & 63 || used > (Source.heapEnd - HEAP_START) / 2) return false;
  const top = (used as u32) + (HEAP_START as u32);
  let left = used / 128;
  for (let limit = load<u32>(FREE_LIMITS); limit; limit = load<u32>(limit, NEXT_FREE)) {
    if (!left-- || !isOnHeap(limit) || limit >= top) return false;
  }
  for (let cell = cellAfter(0); cell; cell = cellAfter(cell)) {
    const draft = load<u32>(cell, LIMIT_DRAFT);
    if ((cell as u32) >= top || (draft && (!isOnHeap(draft) || draft >= top))) return false;
    if (!walkChain(load<u32>(cell, SPARE_NODES))) return false;
    keys -= load<i64>(cell, KEYS);
  }
  return true;
}

/** After a power cut, a group may have been written though the count of groups was not. A rebuild would find it. */
export function isUnusedAreaBlank(): bool {
  for (let index = groupsUsed(); index < min(Source.maxGroups, Source.chunks - recordChunksUsed()); index++) {
    if (load<u64>(Source.area + index * CHUNK_BYTES, HEADER)) return false;
  }
  return true;
}

/** Starts a look at all that is in use. No other process may have the file open. It follows `readLimit`. */
export function beginCheck(): void {
  nodesLeft = recordChunksUsed() * (CHUNK_BYTES / NODE_BYTES);
  nodeSum = 0;
  blockNodes = 0;
  keys = 0;
  filledGroups = 0;
  listedGroups = 0;
  halves = 0;
}

function isTree(): bool {
  return (
    listedGroups === filledGroups &&
    listedGroups === halves + 1 &&
    groupsUsed() - listedGroups <= SPARE_GROUPS
  );
}

/** Checks what remains, and whether all that was met adds up. */
export function finishCheck(): bool {
  if (Source.directory ? !isTree() : !isWordSound(0, load<i64>(LIMITER, WORD))) return false;
  if (!isHeapSound() || !walkChain(load<u32>(FREE_NODES))) return false;
  return isEveryNodeMetOnce() && !keys && blockNodes === load<i32>(BLOCK_NODES);
}
