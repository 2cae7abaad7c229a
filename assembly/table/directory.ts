// Which group a key is in. Entry `p` is the group for fingerprints whose low bits are `p`; it is written once.
// A group of depth `d` that splits keeps the keys with bit `d` clear, and entry `p + 2^d` takes the rest.
import { CHUNK_BYTES, HEAP_START } from '../contract';
import {
  DEEPEST,
  DIRECTORY,
  HEADER,
  HEAP_USED,
  MAX_DEPTH,
  MAX_REFUSAL_NODES,
  SECRET,
  SHARED_DEBT_MASK,
  SHARED_DEBTS,
} from '../layout';
import { allocateChunk, groupsUsed, recordChunksUsed } from '../memory/area';
import { READY } from './group';

/** Covers the bits of this thread's first guess at a prefix. Only speed depends on it. */
let guessMask: u32 = 0;

/** Places the directory and the shared debts, or moves them when the table grows. No other thread may have seen it. */
export function useDirectory(directory: usize, depth: u32, sharedDebts: usize, sharedDebtCount: u32): void {
  if (load<u32>(DIRECTORY)) memory.copy(directory, load<u32>(DIRECTORY), 4 << load<u32>(DEEPEST));
  store<u32>(DIRECTORY, directory as u32);
  store<u32>(MAX_DEPTH, depth);
  store<u32>(SHARED_DEBTS, sharedDebts as u32);
  store<u32>(SHARED_DEBT_MASK, sharedDebtCount - 1);
}

/** Follows `useDirectory` and `useArea`, and makes the first group. */
export function prepareTable(secret0: u64, secret1: u64, maxRefusalNodes: u32): void {
  const root = allocateChunk(false);
  store<u64>(SECRET, secret0);
  store<u64>(SECRET, secret1, 8);
  store<u32>(MAX_REFUSAL_NODES, maxRefusalNodes);
  store<u32>(entryAt(0), root as u32);
  store<u64>(root, READY, HEADER);
}

export function hasTable(): bool {
  return load<u32>(DIRECTORY) !== 0;
}

/** @inline */
export function entryAt(prefix: u32): usize {
  return load<u32>(DIRECTORY) + (prefix << 2);
}

/** @inline */
export function groupAt(prefix: u32): usize {
  return atomic.load<u32>(entryAt(prefix));
}

/**
 * A prefix in the high half, and its group in the low. Most groups are at one of two depths;
 * both entries load at once, and choosing without a branch avoids a coin-toss prediction.
 * @inline
 */
export function guessHome(fingerprint: u64): u64 {
  const deep = (fingerprint as u32) & guessMask;
  const shallow = (fingerprint as u32) & (guessMask >> 1);
  const deepGroup = groupAt(deep);
  return select<u64>(
    ((deep as u64) << 32) | deepGroup,
    ((shallow as u64) << 32) | groupAt(shallow),
    deepGroup !== 0,
  );
}

export function refreshGuess(): void {
  const depth = min(32 - clz(groupsUsed()), load<u32>(MAX_DEPTH));
  guessMask = (1 << depth) - 1;
}

/** Whether lookups are likely to miss the processor's nearer caches. @inline */
export function isLarge(): bool {
  return guessMask > 4095;
}

export function tableBytes(): f64 {
  const heap: u32 = HEAP_START + atomic.load<u32>(HEAP_USED);
  return heap + ((4 as u32) << atomic.load<u32>(DEEPEST)) + (groupsUsed() + recordChunksUsed()) * CHUNK_BYTES;
}
