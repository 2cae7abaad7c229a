// Forgetting every key. One swap empties a group, so no key is filled twice. Its words are not frozen:
// a call that found one before may still swap it, and then counts as having come before.
import { Found } from '../call';
import { FLOOR, HEADER } from '../layout';
import { isRecord } from '../record/word';
import { groupAt } from './directory';
import {
  decode,
  depthOf,
  epochOf,
  FROZEN,
  fingerprintAt,
  freeSlots,
  liveSlots,
  retire,
  SPLITTING,
  wordAt,
} from './group';
import { clearSharedDebts } from './shared-debts';
import { finishSplit } from './split';
import { discard } from './survey';

/** As full as a floor of 0, but a slow thread that is copying a floor in a split cannot overwrite it. */
const CLEARED_FLOOR: i64 = 1;

/** Frees the record of a slot that has just been retired, unless a new key has claimed the slot and will do so. */
function freeRecordIn(group: usize, slot: u32): void {
  while (true) {
    const before = atomic.load<u64>(group, HEADER);
    const slotValue = atomic.load<u64>(wordAt(group, slot));
    const fingerprint = atomic.load<u64>(fingerprintAt(group, slot));
    const after = atomic.load<u64>(group, HEADER);
    if (!(freeSlots(before) & freeSlots(after) & (1 << slot))) return;
    if (epochOf(before) !== epochOf(after)) continue;
    if (slotValue & FROZEN || !isRecord(decode(slotValue, fingerprint))) return;
    if (discard(wordAt(group, slot), slotValue, fingerprint)) return;
  }
}

/** Returns the depth at which the group was emptied. */
function clearGroup(prefix: u32): u32 {
  const group = groupAt(prefix);
  while (true) {
    const header = atomic.load<u64>(group, HEADER);
    if (header & SPLITTING) finishSplit(group, header, prefix);
    else {
      atomic.store<i64>(group, CLEARED_FLOOR, FLOOR);
      if (!retire(group, header, liveSlots(header))) continue;
      for (let slots = liveSlots(header); slots; slots &= slots - 1) freeRecordIn(group, ctz(slots));
      return depthOf(header);
    }
  }
}

/** Halves that split off before a group is emptied are visited after it. Later ones are clear already. */
function clearFrom(prefix: u32, firstDepth: u32): void {
  const depth = clearGroup(prefix);
  for (let bit = firstDepth; bit < depth; bit++) clearFrom(prefix | (1 << bit), bit + 1);
}

export function clearTable(cell: usize): void {
  Found.cell = cell;
  clearSharedDebts();
  clearFrom(0, 0);
}
