import {
  CELL_BYTES,
  HEAP_START,
  LIMIT_BYTES,
  LIMITER_BYTES,
  PRIVATE_CELLS,
  SHARED_CELLS,
} from '../../assembly/contract.js';
import type { Clock } from '../core/clock.js';
import { instantiate } from './modules.js';
import type { Kernel } from './target.js';
import { threadHasEnded, threadName } from './threads.js';
import { randomId, WeakCache } from './weak-cache.js';
import { Windows } from './windows.js';

/** The most heap that one limiter takes, however many threads use it. */
const LIMITER_HEAP = LIMITER_BYTES + LIMIT_BYTES + (PRIVATE_CELLS + SHARED_CELLS) * CELL_BYTES;
/** For drafts of limits: one for each thread that is changing a limit, or was killed while it did. */
const DRAFT_HEAP = 2 ** 18;

/** The name on the turns that this thread holds. */
const TURN_NAME = randomId();

// Each message brings a new Memory object for the same bytes, so regions are known by id.
const regions = new WeakCache<number, Region>();

/** What sets apart a memory that lies over a file. */
export interface Backing {
  /** The file's absolute path. */
  readonly path: string;
  /** See `threadName`. */
  readonly processName: number;
  /** The nanoseconds by which the file's time is ahead of this process's clock. */
  readonly clockOffset: bigint;
}

/** One shared memory, with this thread's instance of the kernel on it. */
export class Region {
  readonly id: number;
  readonly memory: WebAssembly.Memory;
  readonly kernel: Kernel;
  readonly backing: Backing | undefined;
  /** A table's clock, by which the kernel forgets and evicts quotas and own limits. */
  clock: Clock | undefined = undefined;
  /** Set while a table is in its small first memory. It moves the table into its full one. */
  growth: (() => boolean) | undefined = undefined;

  private constructor(id: number, memory: WebAssembly.Memory, backing: Backing | undefined) {
    this.id = id;
    this.memory = memory;
    this.backing = backing;
    this.kernel = instantiate(memory, {
      wallClock: () => (this.clock as Clock).wall(),
      monotonicClock: () => (this.clock as Clock).read() + (backing?.clockOffset ?? 0n),
      windowEnd: Windows.endAhead,
      hasEnded: (owner) => threadHasEnded(owner, backing?.processName ?? 0),
      grow: () => this.grow(),
    });
    this.kernel.nameThread(TURN_NAME);
    if (backing !== undefined) this.kernel.shiftClock(backing.clockOffset);
  }

  static open(id: number, memory: WebAssembly.Memory, backing?: Backing): Region {
    return regions.obtain(id, () => new Region(id, memory, backing));
  }

  /** Other threads would learn of a new size late, so this is also called before a memory is shared. */
  grow(): boolean {
    const { growth } = this;
    this.growth = undefined;
    return growth?.() ?? false;
  }

  /** This thread's cell for a limiter. */
  claimCell(address: number): number {
    return this.kernel.claimCell(address, threadName(this.backing?.processName ?? 0));
  }
}

/** Where a limiter lives. */
export interface Place {
  readonly region: Region;
  readonly address: number;
  /** Whether a handle to it exists. No one can tell when the last copy of a handle has gone. */
  shared: boolean;
}

/** Where the heap ends in a memory for so many limiters. */
export function heapEnd(limiters: number): number {
  return HEAP_START + Math.ceil((limiters * LIMITER_HEAP + DRAFT_HEAP) / HEAP_START) * HEAP_START;
}

/** A region on a new memory, with a heap for so many limiters. */
export function createRegion(memory: WebAssembly.Memory, limiters: number, backing?: Backing): Region {
  const region = Region.open(randomId(), memory, backing);
  region.kernel.prepareHeap(heapEnd(limiters) - HEAP_START);
  return region;
}

export function placeIn(region: Region): Place {
  return { region, address: region.kernel.allocateLimiter(), shared: false };
}
