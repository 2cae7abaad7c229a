// Adding a key: claim a slot, fill it, then publish it. Only one thread can publish under a version,
// so a key that was absent under that version is added once.
import { Found, Verdict } from '../call';
import { DENIED, GRANTED, RETRY } from '../contract';
import { count } from '../counters';
import { HEADER, KEYS } from '../layout';
import {
  CLAIMED_SHIFT,
  encode,
  epochOf,
  fingerprintAt,
  freeSlots,
  NEXT_VERSION,
  swapHeader,
  wordAt,
} from './group';
import { makeRoom, raiseFloor } from './room';

/** @inline */
export function swapKey(empty: i64): i32 {
  if (!Found.address) {
    const answer = insert(empty);
    if (answer !== GRANTED) return answer;
  }
  const word = Found.word;
  return atomic.cmpxchg<u64>(Found.address, word, encode(empty, Found.fingerprint)) === word
    ? GRANTED
    : RETRY;
}

/**
 * Gives the absent key a word that stands for the floor. What it takes is then an ordinary swap.
 * The claim succeeds only under the live slots that the key was missing from, which confirms that scan.
 */
function insert(empty: i64): i32 {
  const group = Found.group;
  if (!freeSlots(Found.header)) {
    const room = makeRoom(group, Found.header);
    if (room === DENIED) {
      // Stopped threads hold every slot. Waiting for them is not allowed, so the floor keeps the debt.
      raiseFloor(group, Found.fingerprint, empty);
      Verdict.after = Verdict.due;
    }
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

/** @inline */
function fill(group: usize, epoch: u64, slot: u32): i32 {
  // A real step here could match a stalled swap from this key's last stay in the slot. The version cannot.
  const word = encode(epoch / NEXT_VERSION, Found.fingerprint);
  const claim = claimOf(slot);
  store<u64>(fingerprintAt(group, slot), Found.fingerprint);
  store<u64>(wordAt(group, slot), word);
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
  Found.word = word;
  return GRANTED;
}
