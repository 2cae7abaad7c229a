// Looking over a group for words that can go. A full bucket is forgotten. Of the rest, that which has spent
// least is noted, to be evicted if no other room can be found.
import { FINE_SCALE } from '../bucket/arithmetic';
import { shiftOfPause } from '../bucket/line';
import { Limit, Now } from '../call';
import { FIXED, LINE } from '../contract';
import { monotonicClock, wallClock } from '../facade';
import { CROWDED, FLOOR } from '../layout';
import { limitStands } from '../limit';
import { raise } from '../memory/atomics';
import { count } from '../memory/cells';
import { freeRecord } from '../record/nodes';
import { openRecord, Stored } from '../record/reader';
import { formOf, has, IN_DEBT, isRecord, isStep, isWindow, windowEndMs, windowTokens } from '../record/word';
import { decode, encode, FROZEN, fingerprintAt, liveSlots, sameKeys, VACANT, wordAt } from './group';
import { shareDebt } from './shared-debts';

/** What `survey` answers when the group has changed under it. */
export const GROUP_CHANGED: u32 = u32.MAX_VALUE;

/** The word that would be evicted. */
export class Victim {
  /** `Infinity` while there is none. */
  static tokens: f64 = 0;
  static group: usize = 0;
  static header: u64 = 0;
  static slot: u32 = 0;
  static slotValue: u64 = 0;
  static fingerprint: u64 = 0;
  static isOnLine: bool = false;
  /** The step at which it was empty if it is on the line, and otherwise the time at which it will be full. */
  static mark: i64 = 0;
  /** How many words have been weighed in the search for it. */
  static candidates: i32 = 0;
}

// What `weigh` found out about a word, beside its tokens.
let isOnLine = false;
let mark: i64 = 0;
/** Read once for a search, and only if a fixed window is met. */
let wallMs: f64 = 0;
/** A monotonic time read just after `wallMs`. `Now.time` is older, and would end a shared debt too soon. */
let timeAtWall: i64 = 0;

export function beginSearch(): void {
  Victim.tokens = Infinity;
  Victim.candidates = 0;
  wallMs = -1;
}

function weighStep(emptyAt: i64): f64 {
  isOnLine = true;
  mark = emptyAt;
  return (max(emptyAt - (Now.made - Limit.capacity), 0) as f64) / Limit.scale;
}

function weighWindow(endMs: i64, tokens: f64): f64 {
  if (wallMs < 0) {
    wallMs = wallClock();
    timeAtWall = monotonicClock();
  }
  const leftMs = (endMs as f64) - wallMs;
  mark = min((timeAtWall as f64) + (leftMs + 1) * 1e6, 9e18) as i64;
  return leftMs > 0 ? tokens : 0;
}

/** The tokens that a word has spent: 0 if it is full, and `Infinity` if it must stay. */
function weigh(word: i64): f64 {
  isOnLine = false;
  if (word === VACANT) return 0;
  if (isStep(word)) return weighStep(word);
  if (isWindow(word)) return weighWindow(windowEndMs(word), windowTokens(word) as f64);
  openRecord(word);
  if (max(max(Stored.blockEnd, Stored.pauseEnd), Stored.turnEnd) > Now.time) return Infinity;
  if (formOf(word) === LINE) return weighStep(Stored.fullAt + shiftOfPause(Stored.pauseEnd, Stored.spent));
  let tokens = (max(Stored.spent, 0) as f64) / FINE_SCALE;
  mark = Stored.fullAt;
  if (formOf(word) === FIXED) tokens = weighWindow(Stored.fullAt, tokens);
  else if (Stored.fullAt <= Now.time) tokens = 0;
  return tokens > 0 && has(word, IN_DEBT) ? Infinity : tokens;
}

/**
 * Freezes a slot for good, and frees its record. A split may copy a frozen word and bring it back to life,
 * so a pointer must not be left in it.
 */
export function discard(address: usize, slotValue: u64, fingerprint: u64): bool {
  const word = decode(slotValue, fingerprint);
  const last = isRecord(word) ? encode(VACANT, fingerprint) : slotValue;
  if (atomic.cmpxchg<u64>(address, slotValue, last | FROZEN) !== slotValue) return false;
  if (isRecord(word)) freeRecord(word);
  return true;
}

/** Freezes the full buckets of a group, or only those that have records, and returns all its frozen slots. */
export function survey(group: usize, header: u64, recordsOnly: bool): u32 {
  // A forgotten key falls back to the floor, which must not put it in debt.
  const floorIsFull = atomic.load<i64>(group, FLOOR) <= Now.made - Limit.capacity;
  let frozen: u32 = 0;
  for (let slots = liveSlots(header); slots; slots &= slots - 1) {
    const slot = ctz(slots);
    const slotValue = atomic.load<u64>(wordAt(group, slot));
    const fingerprint = atomic.load<u64>(fingerprintAt(group, slot));
    // Under another key's fingerprint, the word could pass for a pointer to anywhere.
    if (!sameKeys(group, header)) return GROUP_CHANGED;
    const word = decode(slotValue, fingerprint);
    if (slotValue & FROZEN) frozen |= 1 << slot;
    if (slotValue & FROZEN || word < VACANT || (recordsOnly && !isRecord(word))) continue;
    const tokens = weigh(word);
    Victim.candidates++;
    if (tokens === 0 && (floorIsFull || !isOnLine)) {
      // A word written under a larger capacity would look full under the old one.
      if (!limitStands() || !discard(wordAt(group, slot), slotValue, fingerprint)) return GROUP_CHANGED;
      frozen |= 1 << slot;
    } else if (tokens < Victim.tokens) {
      Victim.tokens = tokens;
      Victim.group = group;
      Victim.header = header;
      Victim.slot = slot;
      Victim.slotValue = slotValue;
      Victim.fingerprint = fingerprint;
      Victim.isOnLine = isOnLine;
      Victim.mark = mark;
    }
  }
  return frozen;
}

/** Passes the victim's debt on to the keys that have no word, and freezes it; false if it has changed. */
export function evict(): bool {
  const address = wordAt(Victim.group, Victim.slot);
  // What was read from its record is true only if the slot still points there.
  if (atomic.load<u64>(address) !== Victim.slotValue || !sameKeys(Victim.group, Victim.header)) return false;
  count(CROWDED, 1);
  // The debt is passed on first, so there is no moment at which it is forgiven. A shared debt is dated
  // afresh, because the victim may have spent its tokens after this call read the clock.
  if (Victim.isOnLine) raise<i64>(Victim.group + FLOOR, Victim.mark);
  else shareDebt(Victim.fingerprint, Victim.tokens, Victim.mark as f64, monotonicClock());
  return discard(address, Victim.slotValue, Victim.fingerprint);
}
