// The format of a group's header and words.

import { FINGERPRINTS, HEADER, KEYS, SLOTS, WORDS } from '../layout';
import { count } from '../memory/cells';

// A header, from its low bit: 15 slots live, 15 slots claimed, depth, splitting, ready, version.
const ALL_SLOTS: u32 = (1 << SLOTS) - 1;
export const CLAIMED_SHIFT: u64 = 15;
export const ONE_DEEPER: u64 = 1 << 30;
export const SPLITTING: u64 = (1 as u64) << 35;
/** Keeps a header from being 0, which marks a group that a split has not finished filling. */
export const READY: u64 = (1 as u64) << 36;
export const NEXT_VERSION: u64 = (1 as u64) << 37;
const CLAIMED: u64 = (ALL_SLOTS as u64) << CLAIMED_SHIFT;

/** Set in a word that will never change again: it has been forgotten, or is moving in a split. */
export const FROZEN: u64 = (1 as u64) << 63;
/**
 * Stands for the floor, in a slot whose record was freed. A word below it stands for the floor too: it is a
 * tag, unique to one insert, for a key that has taken nothing yet.
 */
export const VACANT: i64 = (1 as i64) << 32;

/** @inline */
export function liveSlots(header: u64): u32 {
  return (header as u32) & ALL_SLOTS;
}

/** @inline */
export function freeSlots(header: u64): u32 {
  return ~((header | (header >> CLAIMED_SHIFT)) as u32) & ALL_SLOTS;
}

/** @inline */
export function depthOf(header: u64): u32 {
  return ((header >> 30) as u32) & 31;
}

/** The header without its slots. It changes whenever a key is published or a split begins. @inline */
export function epochOf(header: u64): u64 {
  return header & ~(ONE_DEEPER - 1);
}

/** Whether the live slots hold the same keys as under `header`, so that what was read of them since is true. @inline */
export function sameKeys(group: usize, header: u64): bool {
  return !((atomic.load<u64>(group, HEADER) ^ header) & ~CLAIMED);
}

/** @inline */
export function swapHeader(group: usize, before: u64, after: u64): bool {
  return atomic.cmpxchg<u64>(group, before, after, HEADER) === before;
}

/** @inline */
export function fingerprintAt(group: usize, slot: u32): usize {
  return group + FINGERPRINTS + (slot << 3);
}

/** @inline */
export function wordAt(group: usize, slot: u32): usize {
  return group + WORDS + (slot << 3);
}

/** Adding the fingerprint makes a stalled swap fail once its slot has gone to another key with the same word. @inline */
export function encode(word: i64, fingerprint: u64): u64 {
  return ((word as u64) + fingerprint) & ~FROZEN;
}

/** @inline */
export function decode(slotValue: u64, fingerprint: u64): i64 {
  return ((slotValue - fingerprint) & ~FROZEN) as i64;
}

/** Frees live slots, unless the header has changed. */
export function retire(group: usize, header: u64, slots: u32): bool {
  if (!swapHeader(group, header, header - slots)) return false;
  count(KEYS, -(popcnt(slots) as i64));
  return true;
}
