// Forgetting every key. One swap empties a group, so no key is filled twice. Its words are not frozen:
// a call that found one before may still swap it, and then counts as having come before.
import { Found } from '../call';
import { FLOOR, HEADER } from '../layout';
import { groupAt } from './directory';
import { depthOf, liveSlots, retire, SPLITTING } from './group';
import { finishSplit } from './split';
import { clearOwnFloors } from './stripes';

/** As full as a floor of 0, but a slow thread that is copying a floor in a split cannot overwrite it. */
const CLEARED_FLOOR: i64 = 1;

/** Returns the depth at which the group was emptied. */
function clearGroup(prefix: u32): u32 {
  const group = groupAt(prefix);
  while (true) {
    const header = atomic.load<u64>(group, HEADER);
    if (header & SPLITTING) finishSplit(group, header, prefix);
    else {
      atomic.store<i64>(group, CLEARED_FLOOR, FLOOR);
      if (retire(group, header, liveSlots(header))) return depthOf(header);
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
  clearOwnFloors();
  clearFrom(0, 0);
}
