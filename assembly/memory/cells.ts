// Each thread counts in a cache line of its own, so counting writes nothing that another thread's calls read.
// The cell also notes the thread's drafts, so that whoever takes the cell over when the thread ends gets them too.
import { Found } from '../call';
import { CELL_BYTES, PRIVATE_CELLS, SHARED_CELLS } from '../contract';
import { hasEnded } from '../facade';
import { ALLOWED, CELLS, CROWDED, KEYS, LATECOMERS, NEXT_CELL, OWNER, REFUSED } from '../layout';
import { report } from '../thread/scratch';
import { allocate } from './heap';

/** Marks the address of a cell that several threads use. */
export const SHARED: usize = 1;

/** @inline */
export function count(counter: usize, amount: i64): void {
  const cell = Found.cell;
  if (cell & SHARED) atomic.add<i64>(cell - SHARED + counter, amount);
  else store<i64>(cell + counter, load<i64>(cell + counter) + amount);
}

export function countCall(cell: usize, allowed: bool): void {
  Found.cell = cell;
  count(allowed ? ALLOWED : REFUSED, 1);
}

/** Notes a draft in a field of this thread's cell. A cell that is shared notes nothing. @inline */
export function noteDraft(field: usize, draft: usize): void {
  if (!(Found.cell & SHARED)) store<u32>(Found.cell + field, draft as u32);
}

/** @inline */
export function notedDraft(field: usize): usize {
  return Found.cell & SHARED ? 0 : load<u32>(Found.cell + field);
}

/** The cell of `owner`, added if the list is shorter than `most`; else 0. */
function cellOf(limiter: usize, owner: i64, most: i32): usize {
  let spare: usize = 0;
  while (true) {
    const first = atomic.load<u32>(limiter, CELLS);
    let length = 0;
    for (let cell = first; cell; cell = load<u32>(cell, NEXT_CELL)) {
      if (atomic.load<i64>(cell, OWNER) === owner) return cell;
      length++;
    }
    if (length >= most) return 0;
    if (!spare) spare = allocate(CELL_BYTES);
    store<i64>(spare, owner, OWNER);
    store<u32>(spare, first, NEXT_CELL);
    if (atomic.cmpxchg<u32>(limiter, first, spare as u32, CELLS) === first) return spare;
  }
}

/** Takes over the cell of a thread that has ended, with its counts; 0 if there is none. */
function inheritCell(limiter: usize, heir: i64): usize {
  for (let cell = atomic.load<u32>(limiter, CELLS); cell; cell = load<u32>(cell, NEXT_CELL)) {
    const owner = atomic.load<i64>(cell, OWNER);
    if (owner > 0 && hasEnded(owner as f64) && atomic.cmpxchg<i64>(cell, owner, heir, OWNER) === owner)
      return cell;
  }
  return 0;
}

/** The cell for a thread, which `thread` names by a whole number above 0. When cells run out, threads share. */
export function claimCell(limiter: usize, thread: f64): usize {
  let cell = cellOf(limiter, thread as i64, 0);
  if (!cell) cell = inheritCell(limiter, thread as i64);
  if (!cell) cell = cellOf(limiter, thread as i64, PRIVATE_CELLS);
  if (cell) return cell;
  const shared = atomic.add<u32>(limiter, 1, LATECOMERS) % SHARED_CELLS;
  return cellOf(limiter, -1 - (shared as i64), PRIVATE_CELLS + SHARED_CELLS) | SHARED;
}

function total(limiter: usize, counter: usize): f64 {
  let sum: i64 = 0;
  for (let cell = atomic.load<u32>(limiter, CELLS); cell; cell = load<u32>(cell, NEXT_CELL)) {
    sum += atomic.load<i64>(counter + cell);
  }
  return max(sum, 0) as f64;
}

/** Reports the calls allowed and refused, the times crowded, and the keys. */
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
