// From a key to its fingerprint, and on to its word. A key comes in whichever way is quickest for its kind.
import { Found } from '../call';
import { SECRET } from '../layout';
import { chainText, hashText } from '../thread/scratch';
import { hashInteger, sipHash13 } from '../thread/siphash';
import { findKey } from './find';

/** The fingerprint of the key whose text is in this thread's scratch memory. @inline */
export function textFingerprint(bytes: u32, wide: bool): u64 {
  return hashText(load<u64>(SECRET), load<u64>(SECRET, 8), bytes, wide);
}

/** @inline */
function integerFingerprint(key: f64): u64 {
  return hashInteger(load<u64>(SECRET), load<u64>(SECRET, 8), key);
}

/** Hashes a piece of a long key, to be carried into the next. */
export function absorbText(bytes: u32): void {
  chainText(textFingerprint(bytes, true));
}

/** The facade keeps a fingerprint as two small integers, since a `BigInt` would be one more object to fetch. @inline */
export function joinHalves(low: u32, high: u32): u64 {
  return (low as u64) | ((high as u64) << 32);
}

export function fingerprintLow(): i32 {
  return Found.fingerprint as i32;
}

export function fingerprintHigh(): i32 {
  return (Found.fingerprint >> 32) as i32;
}

/** With no limiter it only notes the fingerprint, for a caller that will use the key more than once. @inline */
function findOrNote(limiter: usize, cell: usize, fingerprint: u64): void {
  if (limiter) findKey(limiter, cell, fingerprint);
  else Found.fingerprint = fingerprint;
}

export function findText(limiter: usize, cell: usize, bytes: u32, wide: bool): void {
  findOrNote(limiter, cell, textFingerprint(bytes, wide));
}

/** As `findText`, for 8 to 15 bytes that are not all digits. It takes the first eight and the last seven. */
export function findShortText(
  limiter: usize,
  cell: usize,
  bytes: u32,
  head: u32,
  afterHead: u32,
  beforeTail: u32,
  tail: u32,
): void {
  // Two shifts, since one of 64 bits would do nothing.
  const rest = (joinHalves(beforeTail, tail) >> 8) >> ((15 - bytes) << 3);
  const last = rest | ((bytes as u64) << 56);
  findOrNote(
    limiter,
    cell,
    sipHash13(load<u64>(SECRET), load<u64>(SECRET, 8), 0, joinHalves(head, afterHead), 1, last),
  );
}

export function findInteger(limiter: usize, cell: usize, key: f64): void {
  findOrNote(limiter, cell, integerFingerprint(key));
}

export function findHashed(limiter: usize, cell: usize, low: u32, high: u32): void {
  findKey(limiter, cell, joinHalves(low, high));
}
