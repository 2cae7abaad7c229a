// Forgetting every key. A group is emptied in one step that any thread can finish, so no key is filled twice.
import { Found } from '../call';
import { FLOOR, HEADER } from '../layout';
import { groupAt } from './directory';
import { CLEARING, depthOf, freeze, liveSlots, NEXT_VERSION, retire, SPLITTING, swapHeader } from './group';
import { finishSplit } from './split';
import { clearOwnFloors } from './stripes';

/** As full as a floor of 0, but a slow thread that is copying a floor in a split cannot overwrite it. */
const CLEARED_FLOOR: i64 = 1;

/** Finishes the split or the clearing that the header announces. */
export function help(group: usize, header: u64, prefix: u32): void {
  if (header & SPLITTING) finishSplit(group, header, prefix);
  else {
    for (let slots = liveSlots(header); slots; slots &= slots - 1) freeze(group, header, ctz(slots));
    retire(group, header, liveSlots(header), NEXT_VERSION - CLEARING);
  }
}

/** Returns the depth at which the group was emptied. */
function clearGroup(prefix: u32): u32 {
  const group = groupAt(prefix);
  while (true) {
    const header = atomic.load<u64>(group, HEADER);
    if (header & (SPLITTING | CLEARING)) {
      help(group, header, prefix);
      continue;
    }
    atomic.store<i64>(group, CLEARED_FLOOR, FLOOR);
    if (!swapHeader(group, header, header | CLEARING)) continue;
    help(group, header | CLEARING, prefix);
    return depthOf(header);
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
