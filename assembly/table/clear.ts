import { Found } from '../call';
import { FLOOR, HEADER } from '../layout';
import { groupAt } from './directory';
import { retire } from './find';
import { depthOf, freeze, liveSlots, SPLITTING } from './group';
import { finishSplit } from './split';

/** As full as a floor of 0, but a slow thread that is copying a floor in a split cannot overwrite it. */
const CLEARED_FLOOR: i64 = 1;

/** Forgets every key of one group, and returns the depth that it then had. */
function clearGroup(prefix: u32): u32 {
  const group = groupAt(prefix);
  while (true) {
    const header = atomic.load<u64>(group, HEADER);
    if (header & SPLITTING) {
      finishSplit(group, header, prefix);
      continue;
    }
    atomic.store<i64>(group, CLEARED_FLOOR, FLOOR);
    for (let slots = liveSlots(header); slots; slots &= slots - 1) freeze(group, header, ctz(slots));
    if (retire(group, header, liveSlots(header))) return depthOf(header);
  }
}

/** A group comes before the halves split from it, so a key that moves meanwhile is met in its new place. */
function clearFrom(prefix: u32, firstDepth: u32): void {
  const depth = clearGroup(prefix);
  for (let bit = firstDepth; bit < depth; bit++) clearFrom(prefix | (1 << bit), bit + 1);
}

export function clearTable(cell: usize): void {
  Found.cell = cell;
  clearFrom(0, 0);
}
