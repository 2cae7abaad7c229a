// Making room: forget what is full, else take more memory, else evict what has spent least.
import { Found } from '../call';
import { EAGER_DEPTH, GRANTED, NO_ROOM, RETRY } from '../contract';
import { DEEPEST, HEADER } from '../layout';
import { groupAt } from './directory';
import { depthOf, READY, retire, SPLITTING } from './group';
import { beginSplit } from './split';
import { beginSearch, evict, GROUP_CHANGED, survey, Victim } from './survey';

/** A sweep ends when it has weighed this many records, or tried this many entries of the directory. */
const SWEEP_RECORDS = 32;
const SWEEP_ENTRIES: u32 = 16384;

/** Where this thread's next sweep begins. */
let sweepAt: u32 = 0;

/** For a group with no free slot. `GRANTED` leaves a header with a free slot in `Found`. */
export function makeRoom(group: usize, header: u64): i32 {
  if (depthOf(header) < (EAGER_DEPTH as u32) && beginSplit(group, header, Found.fingerprint)) return RETRY;
  beginSearch();
  let frozen = survey(group, header, false);
  if (frozen === GROUP_CHANGED) return RETRY;
  if (!frozen) {
    if (beginSplit(group, header, Found.fingerprint)) return RETRY;
    if (Victim.tokens === Infinity) return NO_ROOM;
    if (!evict()) return RETRY;
    frozen = 1 << Victim.slot;
  }
  if (!retire(group, header, frozen)) return RETRY;
  Found.header = header - frozen;
  return GRANTED;
}

/** Forgets full records in the next few groups of the table, and says whether anything changed. */
export function sweep(): bool {
  const entries: u32 = 1 << atomic.load<u32>(DEEPEST);
  let changed = false;
  beginSearch();
  for (let left = min(entries, SWEEP_ENTRIES); left && Victim.candidates < SWEEP_RECORDS; left--) {
    // An odd stride visits every entry, and does not linger among the deepest, which are mostly empty.
    sweepAt += 0x9e3779b1;
    const group = groupAt(sweepAt & (entries - 1));
    const header = atomic.load<u64>(group, HEADER);
    if ((header & (READY | SPLITTING)) !== READY) continue;
    const frozen = survey(group, header, true);
    if (frozen && frozen !== GROUP_CHANGED) retire(group, header, frozen);
    if (frozen) changed = true;
  }
  return changed;
}

/** For a record that found no nodes. `RETRY` means that some may be free now. */
export function freeSomeNodes(): i32 {
  if (sweep()) return RETRY;
  if (Victim.tokens === Infinity) return NO_ROOM;
  if (evict()) retire(Victim.group, Victim.header, 1 << Victim.slot);
  return RETRY;
}
