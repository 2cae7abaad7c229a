// A file that is being checked or copied. Any page of it may be stale, zeroed or random, so its layout comes
// from its header, and no address that is read from it is followed until it has been checked here.
import { CHUNK_BYTES, HEAP_START, NODE_BYTES } from '../contract';

export class Source {
  static heapEnd: usize = 0;
  /** 0 for a limiter that has no keys. */
  static directory: usize = 0;
  static depth: u32 = 0;
  static sharedDebts: usize = 0;
  static sharedDebtCount: u32 = 0;
  static area: usize = 0;
  static chunks: u32 = 0;
  static maxGroups: u32 = 0;
  static maxRecordChunks: u32 = 0;
  static end: usize = 0;
  static workspace: usize = 0;
}

/** A file's one limiter is the first thing on its heap. */
export const LIMITER: usize = HEAP_START;

export function useSource(
  heapEnd: usize,
  directory: usize,
  depth: u32,
  sharedDebts: usize,
  sharedDebtCount: u32,
  area: usize,
  chunks: u32,
  maxGroups: u32,
  maxRecordChunks: u32,
  workspace: usize,
): void {
  Source.heapEnd = heapEnd;
  Source.directory = directory;
  Source.depth = depth;
  Source.sharedDebts = sharedDebts;
  Source.sharedDebtCount = sharedDebtCount;
  Source.area = area;
  Source.chunks = chunks;
  Source.maxGroups = maxGroups;
  Source.maxRecordChunks = maxRecordChunks;
  Source.end = area + chunks * CHUNK_BYTES;
  Source.workspace = workspace;
}

/** Whether `address` is that of one of `count` items of `bytes` each, which begin at `first`. @inline */
export function isAmong(address: usize, first: usize, count: u32, bytes: u32): bool {
  return !((address - first) & (bytes - 1)) && address - first < count * bytes;
}

/** @inline */
export function isNode(address: usize, recordChunks: u32): bool {
  const first = Source.end - recordChunks * CHUNK_BYTES;
  return isAmong(address, first, recordChunks * (CHUNK_BYTES / NODE_BYTES), NODE_BYTES);
}

/** Whether a cell or a limit could be at `address`. */
export function isOnHeap(address: usize): bool {
  return !(address & 63) && address > LIMITER && address <= Source.heapEnd - 128;
}

/** @inline */
export function directoryEntry(prefix: u32): usize {
  return atomic.load<u32>(Source.directory + (prefix << 2));
}

/** The number of bits in a prefix, which is the least depth that its group can have. @inline */
export function lengthOf(prefix: u32): u32 {
  return 32 - clz(prefix);
}
