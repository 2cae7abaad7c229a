// Each thread counts in a cache line of its own, so counting writes nothing that another thread's calls read.
import { Found } from './call';
import { CELL_BYTES, PRIVATE_CELLS, SHARED_CELLS } from './contract';
import { allocate } from './heap';
import { ALLOWED, CELLS, CROWDED, KEYS, LATECOMERS, NEXT_CELL, OWNER, REFUSED } from './layout';
import { report } from './scratch';

/** Marks the address of a cell that several threads add to. */
const SHARED: usize = 1;

/** @inline */
export function count(counter: usize, amount: i64): void {
  const cell = Found.cell;
  if (cell & SHARED) atomic.add<i64>(cell - SHARED + counter, amount);
  else store<i64>(cell + counter, load<i64>(cell + counter) + amount);
}

/** The cell of `owner`, added if the list is shorter than `most`; else 0. */
function cellOf(limiter: usize, owner: f64, most: i32): usize {
  let spare: usize = 0;
  while (true) {
    const first = atomic.load<u32>(limiter, CELLS);
    let length = 0;
    for (let cell = first; cell; cell = load<u32>(cell, NEXT_CELL)) {
      if (load<f64>(cell, OWNER) === owner) return cell;
      length++;
    }
    if (length >= most) return 0;
    if (!spare) spare = allocate(CELL_BYTES);
    store<f64>(spare, owner, OWNER);
    store<u32>(spare, first, NEXT_CELL);
    if (atomic.cmpxchg<u32>(limiter, first, spare as u32, CELLS) === first) return spare;
  }
}

/** A thread may die unannounced, so a cell is never taken back. Once they run out, threads share by turns. */
export function claimCell(limiter: usize, thread: f64): usize {
  const own = cellOf(limiter, thread, PRIVATE_CELLS);
  if (own) return own;
  const turn = atomic.add<u32>(limiter, 1, LATECOMERS) % SHARED_CELLS;
  return cellOf(limiter, -1.0 - (turn as f64), PRIVATE_CELLS + SHARED_CELLS) | SHARED;
}

function total(limiter: usize, counter: usize): f64 {
  let sum: i64 = 0;
  for (let cell = atomic.load<u32>(limiter, CELLS); cell; cell = load<u32>(cell, NEXT_CELL)) {
    sum += atomic.load<i64>(counter + cell);
  }
  return max(sum, 0) as f64;
}

export function reportCounts(limiter: usize): void {
  report(total(limiter, ALLOWED), total(limiter, REFUSED), total(limiter, CROWDED), total(limiter, KEYS));
}

/** For a limiter that no other thread has seen. */
export function clearCounts(limiter: usize): void {
  for (let cell = load<u32>(limiter, CELLS); cell; cell = load<u32>(cell, NEXT_CELL)) {
    store<i64>(cell, 0, ALLOWED);
    store<i64>(cell, 0, REFUSED);
  }
}
