// What a bucket's word may hold. It has 63 bits, and the top two of them say which of these it is.
//
// 0x  The limiter's token bucket, as the step at which it was empty. The fast path knows only this kind.
// 10  A pointer to a record, which has room for any form of limit, a block, a pause and a turn.
// 11  A fixed window in its usual case: it ends on a whole second, and whole tokens are spent.
import { NODE_BYTES } from '../contract';

const NOT_A_STEP: i64 = (1 as i64) << 62;
const WINDOW: i64 = (3 as i64) << 61;

/** A window in which nothing is spent. It stands for a full bucket under any quota or own limit. */
export const FULL: i64 = WINDOW;

// A pointer, from its low bit: the form in 2 bits, 4 flags, the first node's address, and that node's version.
const FORM_BITS: u32 = 3;
/** The record holds the ends of a block and of a pause. */
export const HAS_BLOCK: u32 = 4;
export const HAS_TURN: u32 = 8;
/** The record holds a pacer's warm-up. */
export const HAS_WARMUP: u32 = 16;
/** More is spent than the capacity, which a shared debt cannot express, so the record must not be evicted. */
export const IN_DEBT: u32 = 32;
const VERSION_MASK: u32 = (1 << 29) - 1;

const WINDOW_TOKEN_BITS: i64 = 27;
export const MOST_WINDOW_TOKENS: i64 = ((1 as i64) << WINDOW_TOKEN_BITS) - 1;
export const LAST_WINDOW_SECOND: i64 = ((1 as i64) << 34) - 1;

/** @inline */
export function isStep(word: i64): bool {
  return word < NOT_A_STEP;
}

/** @inline */
export function isWindow(word: i64): bool {
  return word >= WINDOW;
}

/** @inline */
export function isRecord(word: i64): bool {
  return word >> 61 === 2;
}

/** The version makes a stalled swap fail even if the same node has come back as another record. @inline */
export function pointerTo(node: usize, version: u32, formAndFlags: u32): i64 {
  return NOT_A_STEP | (((version & VERSION_MASK) as i64) << 32) | (((node as u32) | formAndFlags) as i64);
}

/** @inline */
export function firstNode(pointer: i64): usize {
  return (pointer as u32) & ~(NODE_BYTES - 1);
}

/** @inline */
export function formOf(pointer: i64): i32 {
  return (pointer as u32) & FORM_BITS;
}

/** @inline */
export function has(pointer: i64, flag: u32): bool {
  return ((pointer as u32) & flag) !== 0;
}

/** @inline */
export function packWindow(endSeconds: i64, tokens: i64): i64 {
  return WINDOW | (endSeconds << WINDOW_TOKEN_BITS) | tokens;
}

/** @inline */
export function windowEndMs(word: i64): i64 {
  return ((word >> WINDOW_TOKEN_BITS) & LAST_WINDOW_SECOND) * 1000;
}

/** @inline */
export function windowTokens(word: i64): i64 {
  return word & MOST_WINDOW_TOKENS;
}
