// Judging whether a file can be used as it is. Nothing here writes to it. A file that fails is rebuilt, so the
// checks are strict: what a killed process has left half done, or has leaked, fails them too.
import { CHUNK_BYTES, HEAP_START, NODE_BYTES, SHARED_DEBT_BYTES } from '../contract';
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
import { firstNode, HAS_BLOCK, has, isRecord } from '../record/word';
import {
  decode,
  depthOf,
  epochOf,
  FROZEN,
  fingerprintAt,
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

/** @inline */
function isGroupSound(group: usize, header: u64, prefix: u32): bool {
  const floor = load<i64>(group, FLOOR);
  const hasClaims = header !== epochOf(header) + liveSlots(header);
  if (hasClaims || ((floor as u64) > 1 && !isPlausibleStep(floor))) return false;
  const mask: u32 = (1 << depthOf(header)) - 1;
  for (let slots = liveSlots(header); slots; slots &= slots - 1) {
    const fingerprint = load<u64>(fingerprintAt(group, ctz(slots)));
    const slotValue = load<u64>(wordAt(group, ctz(slots)));
    const word = decode(slotValue, fingerprint);
    if (((fingerprint as u32) & mask) !== prefix || slotValue & FROZEN) return false;
    const isUsual = !(fingerprint & OWN_LIMIT_BIT) && isPlausibleStep(word) && !(word >> 62);
    if (!isUsual && word > VACANT && !isWordSound(fingerprint, word)) return false;
  }
  keys += popcnt(liveSlots(header));
  return true;
}

/** The groups must form a tree: each has the halves that its depth implies, and there are no others. */
function areGroupsSound(): bool {
  let groups: u32 = 0;
  let halves: u32 = 0;
  for (let prefix: u32 = 0; prefix < (1 as u32) << Source.depth; prefix++) {
    const group = load<u32>(Source.directory + (prefix << 2));
    if (!group) continue;
    if (!isAmong(group, Source.area, groupsUsed(), CHUNK_BYTES)) return false;
    const header = load<u64>(group, HEADER);
    const depth = depthOf(header);
    if ((header & (READY | SPLITTING)) !== READY) return false;
    if (depth < lengthOf(prefix) || depth > load<u32>(DEEPEST)) return false;
    for (let bit = lengthOf(prefix); bit < depth; bit++)
      if (!directoryEntry(prefix | (1 << bit))) return false;
    halves += depth - lengthOf(prefix);
    groups++;
    if (!isGroupSound(group, header, prefix)) return false;
  }
  const isTree = directoryEntry(0) !== 0 && groups === halves + 1;
  return isTree && groups <= groupsUsed() && groupsUsed() - groups <= SPARE_GROUPS;
}

function areSharedDebtsSound(): bool {
  for (let index: u32 = 0; index < Source.sharedDebtCount; index++) {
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

/** Looks at all that is in use. No other process may have the file open. It follows the quick checks and `readLimit`. */
export function isSound(): bool {
  nodesLeft = recordChunksUsed() * (CHUNK_BYTES / NODE_BYTES);
  nodeSum = 0;
  blockNodes = 0;
  keys = 0;
  const areWordsSound = Source.directory
    ? areGroupsSound() && areSharedDebtsSound()
    : isWordSound(0, load<i64>(LIMITER, WORD));
  if (!areWordsSound || !isHeapSound() || !walkChain(load<u32>(FREE_NODES))) return false;
  return isEveryNodeMetOnce() && !keys && blockNodes === load<i32>(BLOCK_NODES);
}
