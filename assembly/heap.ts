// Limiters, cells and records come from one bump heap. Only records are given back.
import { HEAP_START, RECORD_BYTES } from './contract';
import { FREE_RECORDS, HEAP_END, HEAP_USED, NEXT_FREE } from './layout';

export function prepareHeap(bytes: u32): void {
  store<u32>(HEAP_END, HEAP_START + bytes);
}

/** The facade sizes the heap for its worst case, so running out is a trap and not an answer. */
export function allocate(bytes: u32): usize {
  const address = atomic.add<u64>(HEAP_USED, bytes) + HEAP_START;
  if (address + bytes > load<u32>(HEAP_END)) unreachable();
  return address as usize;
}

/** A pointer under a version, so that a stalled swap fails even if the same address has come back. @inline */
export function successor(versioned: u64, address: usize): u64 {
  return (((versioned >> 32) + 1) << 32) | address;
}

export function takeRecord(): usize {
  while (true) {
    const top = atomic.load<u64>(FREE_RECORDS);
    const record = top as usize;
    if (!record) return allocate(RECORD_BYTES);
    const rest = successor(top, atomic.load<u32>(record, NEXT_FREE));
    if (atomic.cmpxchg<u64>(FREE_RECORDS, top, rest) === top) return record;
  }
}

export function returnRecord(record: usize): void {
  while (true) {
    const top = atomic.load<u64>(FREE_RECORDS);
    atomic.store<u32>(record, top as u32, NEXT_FREE);
    if (atomic.cmpxchg<u64>(FREE_RECORDS, top, successor(top, record)) === top) return;
  }
}

/** Raises a shared number to at least `value`. */
export function raise<T>(address: usize, value: T): void {
  let seen = atomic.load<T>(address);
  while (seen < value) {
    const before = atomic.cmpxchg<T>(address, seen, value);
    if (before === seen) return;
    seen = before;
  }
}
