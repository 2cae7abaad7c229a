// Limiters, cells and limits come from one bump heap.
import { HEAP_START } from '../contract';
import { HEAP_END, HEAP_USED } from '../layout';

export function prepareHeap(bytes: u32): void {
  store<u32>(HEAP_END, HEAP_START + bytes);
}

/** The facade sizes the heap for its worst case, so running out is a trap and not an answer. */
export function allocate(bytes: u32): usize {
  const address = atomic.add<u64>(HEAP_USED, bytes) + HEAP_START;
  if (address + bytes > load<u32>(HEAP_END)) unreachable();
  return address as usize;
}
