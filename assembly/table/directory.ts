// Which group a key is in. Entry `p` is the group for fingerprints whose low bits are `p`; it is written once.
// A group of depth `d` that splits keeps the keys with bit `d` clear, and entry `p + 2^d` takes the rest.
import { GROUP_BYTES, HEAP_START } from '../contract';
import {
  DEEPEST,
  DIRECTORY,
  GROUPS_START,
  GROUPS_USED,
  HEADER,
  HEAP_END,
  HEAP_USED,
  MAX_DEPTH,
  MAX_GROUPS,
  OWN_EPOCH,
  OWN_STEP_NS,
  SECRET,
} from '../layout';
import { READY } from './group';

/** Covers the bits of this thread's first guess at a prefix. Only speed depends on it. */
let guessMask: u32 = 0;

/** The directory follows the heap, and the groups follow the directory. */
export function prepareTable(
  depth: u32,
  groups: u32,
  secret0: u64,
  secret1: u64,
  ownStepNs: f64,
  time: i64,
): void {
  const directory = load<u32>(HEAP_END);
  const root = directory + (4 << depth);
  store<u32>(DIRECTORY, directory);
  store<u32>(MAX_DEPTH, depth);
  store<u32>(GROUPS_START, root);
  store<u32>(MAX_GROUPS, groups);
  store<u32>(GROUPS_USED, 1);
  store<u64>(SECRET, secret0);
  store<u64>(SECRET, secret1, 8);
  store<i64>(OWN_STEP_NS, ownStepNs as i64);
  store<i64>(OWN_EPOCH, time);
  store<u32>(directory, root);
  store<u64>(root, READY, HEADER);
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
  const depth = min(32 - clz(atomic.load<u32>(GROUPS_USED)), load<u32>(MAX_DEPTH));
  guessMask = (1 << depth) - 1;
}

/** Whether lookups are likely to miss the processor's nearer caches. @inline */
export function isLarge(): bool {
  return guessMask > 4095;
}

/** A zeroed group, or 0 at the ceiling. */
export function allocateGroup(): usize {
  while (true) {
    const used = atomic.load<u32>(GROUPS_USED);
    if (used === load<u32>(MAX_GROUPS)) return 0;
    if (atomic.cmpxchg<u32>(GROUPS_USED, used, used + 1) === used) {
      return load<u32>(GROUPS_START) + used * GROUP_BYTES;
    }
  }
}

export function tableBytes(): f64 {
  const heap: u32 = HEAP_START + atomic.load<u32>(HEAP_USED);
  return heap + ((4 as u32) << atomic.load<u32>(DEEPEST)) + atomic.load<u32>(GROUPS_USED) * GROUP_BYTES;
}
