// Adding a key: claim a slot, fill it, then publish it. Only one thread can publish under a version,
// so a key that was absent under that version is added once.
import { Found } from '../call';
import { GRANTED, RETRY } from '../contract';
import { HEADER, KEYS } from '../layout';
import { count } from '../memory/cells';
import { freeRecord } from '../record/nodes';
import { isRecord } from '../record/word';
import {
  CLAIMED_SHIFT,
  decode,
  encode,
  epochOf,
  FROZEN,
  fingerprintAt,
  freeSlots,
  NEXT_VERSION,
  swapHeader,
  wordAt,
} from './group';
import { makeRoom } from './room';

/** Replaces the word of a key that has a slot, if that word is still there. @inline */
export function swapSlot(word: i64): bool {
  const expected = Found.slotValue;
  return atomic.cmpxchg<u64>(Found.address, expected, encode(word, Found.fingerprint)) === expected;
}

/**
 * Gives the absent key a word that stands for the floor. What it takes is then an ordinary swap.
 * The claim succeeds only under the live slots that the key was missing from, which confirms that scan.
 */
export function insert(): i32 {
  const group = Found.group;
  if (!freeSlots(Found.header)) {
    const room = makeRoom(group, Found.header);
    if (room !== GRANTED) return room;
  }
  const header = Found.header;
  const slot = ctz(freeSlots(header));
  return swapHeader(group, header, header | claimOf(slot)) ? fill(group, epochOf(header), slot) : RETRY;
}

/** @inline */
function claimOf(slot: u32): u64 {
  return (1 as u64) << (slot + CLAIMED_SHIFT);
}

/** Only `clear` leaves a free slot unfrozen. A call that was under way then may still put a record in it. */
function freeLeftBehind(group: usize, slot: u32, tag: u64): void {
  const slotValue = atomic.xchg<u64>(wordAt(group, slot), tag);
  const word = decode(slotValue, atomic.load<u64>(fingerprintAt(group, slot)));
  if (!(slotValue & FROZEN) && isRecord(word)) freeRecord(word);
}

/** @inline */
function fill(group: usize, epoch: u64, slot: u32): i32 {
  // A real step here could match a stalled swap from this key's last stay in the slot. The version cannot.
  const tag = encode(epoch / NEXT_VERSION, Found.fingerprint);
  const claim = claimOf(slot);
  const leftBehind = atomic.load<u64>(wordAt(group, slot));
  if (leftBehind && !(leftBehind & FROZEN)) freeLeftBehind(group, slot, tag);
  store<u64>(fingerprintAt(group, slot), Found.fingerprint);
  store<u64>(wordAt(group, slot), tag);
  while (true) {
    const header = atomic.load<u64>(group, HEADER);
    if (epochOf(header) !== epoch) {
      atomic.and<u64>(group, ~claim, HEADER);
      return RETRY;
    }
    if (swapHeader(group, header, header - claim + ((1 as u64) << slot) + NEXT_VERSION)) break;
  }
  count(KEYS, 1);
  Found.address = wordAt(group, slot);
  Found.slotValue = tag;
  return GRANTED;
}
