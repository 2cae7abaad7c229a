// The part of the kernel with a memory to itself, one for each thread: key text, batches and results.
// Scratch space in shared memory would be lost with every thread that dies.
import { BATCH_FINGERPRINTS, BATCH_INTEGERS, RESULTS, TEXT } from '../contract';
import { hashInteger, sipHash13, WIDE_FORM } from './siphash';

const SAFE_DIGITS: u32 = 16;
const ZERO: u32 = 48;

/** The hash of the earlier pieces of a key that is longer than the text buffer. */
let chained: u64 = 0;

export function report(first: f64, second: f64, third: f64, fourth: f64): void {
  store<f64>(RESULTS, first);
  store<f64>(RESULTS, second, 8);
  store<f64>(RESULTS, third, 16);
  store<f64>(RESULTS, fourth, 24);
}

export function reportRest(fifth: f64, sixth: f64): void {
  store<f64>(RESULTS, fifth, 32);
  store<f64>(RESULTS, sixth, 40);
}

/** The word at `offset` of the text, cut to its first `bytes` bytes, which are fewer than 8. @inline */
function partialWord(offset: u32, bytes: u32): u64 {
  return load<u64>(offset, TEXT) & (((1 as u64) << (bytes << 3)) - 1);
}

/** Tests the first few bytes at once. A loop would end at an unpredictable dot in every IPv4 address. @inline */
function mayBeInteger(bytes: u32): bool {
  const digits = (load<u32>(TEXT) ^ 0x30303030) << ((4 - min(bytes, 4)) << 3);
  return bytes - 1 < SAFE_DIGITS && !(digits & 0xf0f0f0f0);
}

/** The text's value if it is how JavaScript prints a safe integer, so that `'1'` and `1` are one key; else -1. */
function textAsInteger(bytes: u32): i64 {
  if (bytes > 1 && load<u8>(TEXT) === ZERO) return -1;
  let value: i64 = 0;
  for (let at: u32 = 0; at < bytes; at++) {
    const digit = (load<u8>(at, TEXT) as u32) - ZERO;
    if (digit > 9) return -1;
    value = value * 10 + digit;
  }
  return value <= (f64.MAX_SAFE_INTEGER as i64) ? value : -1;
}

export function hashText(secret0: u64, secret1: u64, bytes: u32, wide: bool): u64 {
  if (!wide && mayBeInteger(bytes)) {
    const integer = textAsInteger(bytes);
    if (integer >= 0) return hashInteger(secret0, secret1, integer as f64);
  }
  const earlier = chained;
  chained = 0;
  const last = partialWord(bytes & ~7, bytes & 7) | ((bytes as u64) << 56);
  return sipHash13(secret0 ^ earlier, wide ? secret1 ^ WIDE_FORM : secret1, TEXT, 0, bytes >> 3, last);
}

export function chainText(hash: u64): void {
  chained = hash;
}

/** @inline */
export function setBatchKey(index: u32, fingerprint: u64): void {
  store<u64>(index << 3, fingerprint, BATCH_FINGERPRINTS);
}

export function batchKey(index: u32): u64 {
  return load<u64>(index << 3, BATCH_FINGERPRINTS);
}

/** A negative entry stands for a text key, which is hashed already. */
export function hashBatchIntegers(secret0: u64, secret1: u64, count: u32): void {
  for (let index: u32 = 0; index < count; index++) {
    const key = load<f64>(index << 3, BATCH_INTEGERS);
    if (key >= 0) setBatchKey(index, hashInteger(secret0, secret1, key));
  }
}
