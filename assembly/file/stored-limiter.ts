// Reading a file's limiter, with its limit and its cells, when none of them can be trusted.
import { LAST_STEP, nanosecondsPerStep, ORIGIN, SPAN } from '../bucket/arithmetic';
import { LIMIT_BYTES, PRIVATE_CELLS, SHARED_CELLS } from '../contract';
import {
  BASE,
  CAPACITY_STEPS,
  CELLS,
  FORM,
  HEAD,
  NEXT_CELL,
  OWNER,
  SCALE,
  SLOPE_HIGH,
  SLOPE_LOW,
  START,
  STEP_NS,
  WARMUP_NS,
} from '../layout';
import { COPIED_LIMIT, COPIED_LIMITER } from './contract';
import { isOnHeap, LIMITER, Source } from './source';

/** Counts the copies made, so that each has a head of its own and none is taken for the one before. */
let copies: u64 = 0;

function isPlausibleLimit(limit: usize, scale: f64): bool {
  const stepNs = nanosecondsPerStep(load<u64>(limit, SLOPE_LOW), load<u32>(limit, SLOPE_HIGH));
  return (
    load<f64>(limit, SCALE) === scale &&
    load<f64>(limit, STEP_NS) === stepNs &&
    load<i64>(limit, START) >= 0 &&
    load<u64>(limit, BASE) - ORIGIN <= ((LAST_STEP - ORIGIN) as u64) &&
    load<u64>(limit, CAPACITY_STEPS) <= (SPAN as u64)
  );
}

/** Whether the limiter's own cache line is as it was written. A limiter without keys has its word there. */
export function isLimiterIntact(form: i32, warmupNs: f64): bool {
  const limit = atomic.load<u32>(LIMITER, HEAD) & ~1;
  return load<i32>(LIMITER, FORM) === form && load<f64>(LIMITER, WARMUP_NS) === warmupNs && isOnHeap(limit);
}

/** Copies the limit in force to the workspace. Returns its version, or -1 if it is damaged. */
export function copyStoredLimit(scale: f64): f64 {
  const copy = Source.workspace + COPIED_LIMIT;
  while (true) {
    const head = atomic.load<u64>(LIMITER, HEAD);
    const limit = (head as u32) & ~1;
    if (!isOnHeap(limit)) return -1;
    for (let at = 0; at < LIMIT_BYTES; at += 8) store<u64>(copy + at, atomic.load<u64>(limit + at));
    // Another process may have changed the limit in mid-copy.
    if (atomic.load<u64>(LIMITER, HEAD) !== head) continue;
    return isPlausibleLimit(copy, scale) ? ((head >> 32) as f64) : -1;
  }
}

/** Makes a limiter of the limit that is in the workspace, and returns its address. */
export function useCopiedLimit(form: i32): usize {
  const limiter = Source.workspace + COPIED_LIMITER;
  store<u64>(limiter, (++copies << 32) | (Source.workspace + COPIED_LIMIT), HEAD);
  store<i32>(limiter, form, FORM);
  return limiter;
}

/** Whether the list of cells stays on the heap and ends, and each cell has an owner. */
export function areCellsIntact(): bool {
  let cell = atomic.load<u32>(LIMITER, CELLS);
  for (let left = PRIVATE_CELLS + SHARED_CELLS; cell; left--) {
    if (!left || !isOnHeap(cell)) return false;
    const owner = atomic.load<i64>(cell, OWNER);
    if (!owner || owner < -SHARED_CELLS || owner > (f64.MAX_SAFE_INTEGER as i64)) return false;
    cell = load<u32>(cell, NEXT_CELL);
  }
  return true;
}

/** The cell after `cell`, or the first if that is 0. It is 0 after the last. */
export function cellAfter(cell: usize): usize {
  return cell ? load<u32>(cell, NEXT_CELL) : atomic.load<u32>(LIMITER, CELLS);
}

export function ownerOf(cell: usize): f64 {
  return atomic.load<i64>(cell, OWNER) as f64;
}

export function replaceOwner(cell: usize, before: f64, after: f64): void {
  atomic.cmpxchg<i64>(cell, before as i64, after as i64, OWNER);
}
