// Making room in a group with no free slot: forget what is full, else split, else evict into the floor.
import { NEVER } from '../arithmetic';
import { Found, Limit, Now } from '../call';
import { DENIED, EAGER_DEPTH, GRANTED, RETRY } from '../contract';
import { count } from '../counters';
import { raise } from '../heap';
import { CROWDED, FLOOR } from '../layout';
import { limitStands } from '../limit';
import { isFullOnTimeLine, ON_TIME_LINE, onTableLine } from '../own-limit';
import {
  decode,
  depthOf,
  FIRST_REAL_STEP,
  FROZEN,
  fingerprintAt,
  liveSlots,
  retire,
  sameKeys,
  tryFreeze,
  wordAt,
} from './group';
import { beginSplit } from './split';
import { raiseOwnFloor } from './stripes';

/** @inline */
function isFull(empty: i64): bool {
  if (empty & ON_TIME_LINE) return isFullOnTimeLine(empty);
  return empty <= Now.made - Limit.capacity;
}

/** `GRANTED` leaves a header with a free slot in `Found`. `DENIED` means that nothing can be done. */
export function makeRoom(group: usize, header: u64): i32 {
  if (depthOf(header) < (EAGER_DEPTH as u32) && beginSplit(group, header, Found.fingerprint)) return RETRY;
  // A forgotten key falls back to the floor, which must not put it in debt.
  const mayForget = isFull(atomic.load<i64>(group, FLOOR));
  let frozen: u32 = 0;
  let leastDebt = NEVER;
  let victim: u32 = 0;
  let victimWord: u64 = 0;
  let victimFingerprint: u64 = 0;
  for (let slots = liveSlots(header); slots; slots &= slots - 1) {
    const slot = ctz(slots);
    const word = atomic.load<u64>(wordAt(group, slot));
    const fingerprint = atomic.load<u64>(fingerprintAt(group, slot));
    const empty = decode(word, fingerprint);
    if (word & FROZEN) frozen |= 1 << slot;
    else if (empty < FIRST_REAL_STEP) continue;
    else if (mayForget && isFull(empty)) {
      // A word written under a larger capacity would look full under the old one.
      if (!sameKeys(group, header) || !limitStands()) return RETRY;
      if (!tryFreeze(wordAt(group, slot), word)) return RETRY;
      frozen |= 1 << slot;
    } else {
      const debt = empty & ON_TIME_LINE ? onTableLine(empty) : empty;
      if (debt >= leastDebt) continue;
      leastDebt = debt;
      victim = slot;
      victimWord = word;
      victimFingerprint = fingerprint;
    }
  }
  if (!frozen) {
    if (!sameKeys(group, header) || beginSplit(group, header, Found.fingerprint)) return RETRY;
    if (leastDebt === NEVER) return DENIED;
    // The floor rises first, so there is no moment at which the victim's debt is forgiven.
    raiseFloor(group, victimFingerprint, decode(victimWord, victimFingerprint));
    if (!tryFreeze(wordAt(group, victim), victimWord)) return RETRY;
    frozen = 1 << victim;
  }
  if (!retire(group, header, frozen)) return RETRY;
  Found.header = header - frozen;
  return GRANTED;
}

/** Leaves a key's debt to all the keys that have no word. */
export function raiseFloor(group: usize, fingerprint: u64, empty: i64): void {
  count(CROWDED, 1);
  if (empty & ON_TIME_LINE) raiseOwnFloor(fingerprint, empty ^ ON_TIME_LINE);
  raise<i64>(group + FLOOR, onTableLine(empty));
}
