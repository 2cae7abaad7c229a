// Making room in a group with no free slot: forget what is full, else split, else evict into the floor.
import { NEVER } from '../arithmetic';
import { Found, Limit } from '../call';
import { DENIED, EAGER_DEPTH, GRANTED, RETRY } from '../contract';
import { count } from '../counters';
import { raise } from '../heap';
import { CROWDED, FLOOR } from '../layout';
import { limitStands } from '../limit';
import { isFullOnTimeLine, ON_TIME_LINE, onTableLine } from '../own-limit';
import { retire } from './find';
import {
  decode,
  depthOf,
  FIRST_REAL_STEP,
  FROZEN,
  fingerprintAt,
  liveSlots,
  sameKeys,
  tryFreeze,
  wordAt,
} from './group';
import { beginSplit } from './split';

/** @inline */
function isFull(empty: i64): bool {
  if (empty & ON_TIME_LINE) return isFullOnTimeLine(empty);
  return empty <= Limit.made - Limit.capacity;
}

/** `GRANTED` promises no slot, only that another look is worthwhile. `DENIED` means that nothing can be done. */
export function makeRoom(group: usize, header: u64): i32 {
  if (depthOf(header) < (EAGER_DEPTH as u32) && beginSplit(group, header, Found.fingerprint)) return RETRY;
  // A forgotten key falls back to the floor, which must not put it in debt.
  const mayForget = isFull(atomic.load<i64>(group, FLOOR));
  let frozen: u32 = 0;
  let leastDebt = NEVER;
  let victim: u32 = 0;
  let victimWord: u64 = 0;
  for (let slots = liveSlots(header); slots; slots &= slots - 1) {
    const slot = ctz(slots);
    const word = atomic.load<u64>(wordAt(group, slot));
    const empty = decode(word, atomic.load<u64>(fingerprintAt(group, slot)));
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
    }
  }
  if (frozen) retire(group, header, frozen);
  else if (sameKeys(group, header) && !beginSplit(group, header, Found.fingerprint)) {
    if (leastDebt === NEVER) return DENIED;
    evict(group, header, victim, victimWord, leastDebt);
  }
  return GRANTED;
}

/** The floor rises first, so there is no moment at which the victim's debt is forgiven. */
function evict(group: usize, header: u64, slot: u32, word: u64, empty: i64): void {
  count(CROWDED, 1);
  raise<i64>(group + FLOOR, empty);
  if (tryFreeze(wordAt(group, slot), word)) retire(group, header, 1 << slot);
}
