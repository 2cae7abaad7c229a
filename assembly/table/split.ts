// Splitting a group in place. Whoever meets a split finishes it, so every step is safe to repeat, however late.
import { grow } from '../facade';
import { DEEPEST, FLOOR, MAX_DEPTH } from '../layout';
import { allocateChunk } from '../memory/area';
import { raise } from '../memory/atomics';
import { entryAt, groupAt } from './directory';
import {
  depthOf,
  epochOf,
  FROZEN,
  fingerprintAt,
  liveSlots,
  NEXT_VERSION,
  ONE_DEEPER,
  SPLITTING,
  sameKeys,
  swapHeader,
  wordAt,
} from './group';

/** A group that this thread allocated for a split that another thread had already provided for. */
let spare: usize = 0;

/** Marks the group as splitting, unless it has changed; false only if there is no room for a split. */
export function beginSplit(group: usize, header: u64, fingerprint: u64): bool {
  const depth = depthOf(header);
  if (depth === load<u32>(MAX_DEPTH) && (!grow() || depth === load<u32>(MAX_DEPTH))) return false;
  const bit: u32 = 1 << depth;
  const prefix = ((fingerprint as u32) & (bit - 1)) | bit;
  // The new half is recorded first, so that finishing a split never needs memory.
  if (!groupAt(prefix)) {
    if (!spare) spare = allocateChunk(false);
    if (!spare) return false;
    // This goes first. Were the thread killed in between, sweeps would never visit the new half.
    raise<u32>(DEEPEST, depth + 1);
    if (!atomic.cmpxchg<u32>(entryAt(prefix), 0, spare as u32)) spare = 0;
  }
  swapHeader(group, header, header | SPLITTING);
  return true;
}

/** Freezes a live slot and returns its last word; 0 if the group has moved on from `header`. */
function freeze(group: usize, header: u64, slot: u32): u64 {
  while (true) {
    const word = atomic.load<u64>(wordAt(group, slot));
    if (!sameKeys(group, header)) return 0;
    if (word & FROZEN || atomic.cmpxchg<u64>(wordAt(group, slot), word, word | FROZEN) === word)
      return word | FROZEN;
  }
}

export function finishSplit(group: usize, header: u64, prefix: u32): void {
  const bit: u32 = 1 << depthOf(header);
  const half = groupAt(prefix | bit);
  let moved: u32 = 0;
  // Each write to the new half replaces a zero, so a slow thread's copy fails once the half is in use.
  for (let slots = liveSlots(header); slots; slots &= slots - 1) {
    const slot = ctz(slots);
    const fingerprint = atomic.load<u64>(fingerprintAt(group, slot));
    if (!((fingerprint as u32) & bit)) continue;
    const word = freeze(group, header, slot);
    if (!word) return;
    atomic.cmpxchg<u64>(fingerprintAt(half, slot), 0, fingerprint);
    atomic.cmpxchg<u64>(wordAt(half, slot), 0, word & ~FROZEN);
    moved |= 1 << slot;
  }
  const floor = atomic.load<i64>(group, FLOOR);
  if (!sameKeys(group, header)) return;
  if (floor) atomic.cmpxchg<i64>(half, 0, floor, FLOOR);
  const change = ONE_DEEPER + NEXT_VERSION - SPLITTING;
  swapHeader(half, 0, epochOf(header) + change + moved);
  // Only a claim being given up can get in the way, and whoever comes next tries again.
  swapHeader(group, header, header + change - moved);
}
