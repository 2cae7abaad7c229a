import {
  CELL_BYTES,
  HEAP_START,
  LIMITER_BYTES,
  PRIVATE_CELLS,
  RECORD_BYTES,
  SHARED_CELLS,
} from '../../assembly/contract.js';
import type { Kernel } from './exports.js';
import { createMemory, instantiate } from './modules.js';
import { randomId, WeakCache } from './weak-cache.js';

/** The most heap that one limiter takes, however many threads use it. */
const LIMITER_HEAP = LIMITER_BYTES + RECORD_BYTES + (PRIVATE_CELLS + SHARED_CELLS) * CELL_BYTES;
/** For drafts of records: one for each thread in mid-change, and for each that was killed there. */
const DRAFT_HEAP = 2 ** 22;

/** One shared memory, with this thread's instance of the kernel on it. */
export interface Region {
  readonly id: number;
  readonly memory: WebAssembly.Memory;
  readonly kernel: Kernel;
}

/** Where a limiter lives. */
export interface Place {
  readonly region: Region;
  readonly address: number;
  /** Whether a handle to it exists. No one can tell when the last copy of a handle has gone. */
  shared: boolean;
}

// Each message brings a new Memory object for the same bytes, so regions are known by id.
const regions = new WeakCache<number, Region>();

export function openRegion(id: number, memory: WebAssembly.Memory): Region {
  return regions.obtain(id, () => ({ id, memory, kernel: instantiate(memory) }));
}

/** A region with a heap for some limiters, and `extraBytes` after it. */
export function createRegion(limiters: number, extraBytes = 0, advice?: string): Region {
  const heapBytes = Math.ceil((limiters * LIMITER_HEAP + DRAFT_HEAP) / HEAP_START) * HEAP_START;
  const region = openRegion(randomId(), createMemory(HEAP_START + heapBytes + extraBytes, advice));
  region.kernel.prepareHeap(heapBytes);
  return region;
}

export function placeIn(region: Region): Place {
  return { region, address: region.kernel.allocateLimiter(), shared: false };
}
