// Finding a key's word. A lookup writes only to finish what another thread left half done.
import { Found, KEY } from '../call';
import { FLOOR, HEADER, KEYS } from '../layout';
import { findLimit } from '../limit';
import { groupAt, guessHome, refreshGuess } from './directory';
import {
  decode,
  depthOf,
  FROZEN,
  fingerprintAt,
  liveSlots,
  READY,
  retire,
  SPLITTING,
  sameKeys,
  VACANT,
  wordAt,
} from './group';
import { finishSplit } from './split';

/** @inline */
function isHome(header: u64, prefix: u32, fingerprint: u64): bool {
  const strayBits = ((fingerprint as u32) & ((1 << depthOf(header)) - 1)) ^ prefix;
  return !(((header & (READY | SPLITTING)) ^ READY) | strayBits);
}

/** Walks from a wrong guess to the key's group, and leaves it and its header in `Found`. */
function walkHome(guess: u32, fingerprint: u64): void {
  refreshGuess();
  let prefix = guess;
  while (true) {
    const group = groupAt(prefix);
    const header = atomic.load<u64>(group, HEADER);
    if (isHome(header, prefix, fingerprint)) {
      Found.group = group;
      Found.header = header;
      return;
    }
    if (!header) prefix ^= (1 as u32) << (31 - clz(prefix));
    else if (header & SPLITTING) finishSplit(group, header, prefix);
    else prefix |= (1 as u32) << ctz((fingerprint as u32) ^ prefix);
  }
}

/** Compares the high halves of four fingerprints. @inline */
function matchFour(address: usize, wanted: v128): v128 {
  return i32x4.eq(i32x4.shuffle(v128.load(address), v128.load(address, 16), 1, 3, 5, 7), wanted);
}

/** The slots that may hold the fingerprint. These loads are not atomic, so a match is only a lead. @inline */
function likelySlots(group: usize, fingerprint: u64): u32 {
  const wanted = i32x4.splat((fingerprint >> 32) as i32);
  const low = i16x8.narrow_i32x4_s(matchFour(group, wanted), matchFour(group + 32, wanted));
  const high = i16x8.narrow_i32x4_s(matchFour(group + 64, wanted), matchFour(group + 96, wanted));
  return (i8x16.bitmask(i8x16.narrow_i16x8_s(low, high)) as u32) >> 1;
}

/** Leaves the key's word in `Found`. An absent key gets its group's floor, and the address 0. @inline */
export function findFingerprint(fingerprint: u64): void {
  Found.place = KEY;
  Found.fingerprint = fingerprint;
  while (true) {
    const guess = guessHome(fingerprint);
    const prefix = (guess >> 32) as u32;
    let group = guess as usize;
    let header = atomic.load<u64>(group, HEADER);
    if (!isHome(header, prefix, fingerprint)) {
      walkHome(prefix, fingerprint);
      group = Found.group;
      header = Found.header;
    }
    // Start both lines of words on their way from memory while the fingerprints are still coming.
    atomic.load<u64>(group, FLOOR);
    atomic.load<u64>(group, FLOOR + 64);
    let slots = likelySlots(group, fingerprint) & liveSlots(header);
    while (slots && atomic.load<u64>(fingerprintAt(group, ctz(slots))) !== fingerprint) slots &= slots - 1;
    if (!slots) {
      Found.group = group;
      Found.header = header;
      Found.address = 0;
      Found.atFloor = true;
      Found.word = atomic.load<i64>(group, FLOOR);
      return;
    }
    const address = wordAt(group, ctz(slots));
    const slotValue = atomic.load<u64>(address);
    if (!sameKeys(group, header)) continue;
    if (slotValue & FROZEN) {
      retire(group, header, slots & -slots);
      continue;
    }
    const word = decode(slotValue, fingerprint);
    Found.address = address;
    Found.slotValue = slotValue;
    Found.word = word;
    Found.atFloor = word <= VACANT;
    if (word <= VACANT) Found.word = atomic.load<i64>(group, FLOOR);
    return;
  }
}

/** Adding nothing to this thread's cell is a fence: it keeps the scan's plain loads ahead of this look. */
export function confirmAbsence(): bool {
  atomic.add<i64>(Found.cell & ~7, 0, KEYS);
  return sameKeys(Found.group, Found.header);
}

/** Comes before the clock is read: a word newer than the time would make a full bucket look empty. @inline */
export function findKey(limiter: usize, cell: usize, fingerprint: u64): void {
  findLimit(limiter, cell);
  findFingerprint(fingerprint);
}
