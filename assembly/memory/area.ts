// The area that groups and records share. They fill it from opposite ends, and neither may take all of it.
import { CHUNK_BYTES, NODE_BYTES } from '../contract';
import { grow } from '../facade';
import { CHUNKS_USED, GROUPS_START, MAX_CHUNKS, MAX_GROUPS, MAX_RECORD_CHUNKS, RECORDS_END } from '../layout';

const ONE_RECORD_CHUNK: u64 = (1 as u64) << 32;

/** @inline */
export function groupsUsed(): u32 {
  return atomic.load<u32>(CHUNKS_USED);
}

/** @inline */
export function recordChunksUsed(): u32 {
  return atomic.load<u32>(CHUNKS_USED, 4);
}

/**
 * Hands out further chunks from `start` onwards, up to `chunks` in all. Those in use stay where they are.
 * No other thread may have seen the memory yet.
 */
export function useArea(start: usize, chunks: u32, maxGroups: u32, maxRecordChunks: u32): void {
  store<u32>(GROUPS_START, start - groupsUsed() * CHUNK_BYTES);
  store<u32>(RECORDS_END, start + (chunks - groupsUsed()) * CHUNK_BYTES);
  store<u32>(MAX_CHUNKS, chunks);
  store<u32>(MAX_GROUPS, maxGroups);
  store<u32>(MAX_RECORD_CHUNKS, maxRecordChunks);
}

/** A zeroed chunk, or 0 at the ceiling. */
export function allocateChunk(forRecords: bool): usize {
  while (true) {
    const used = atomic.load<u64>(CHUNKS_USED);
    const groups = used as u32;
    const records = (used >> 32) as u32;
    const hasItsShare = forRecords
      ? records >= load<u32>(MAX_RECORD_CHUNKS)
      : groups >= load<u32>(MAX_GROUPS);
    if (hasItsShare || groups + records >= load<u32>(MAX_CHUNKS)) {
      if (!grow()) return 0;
    } else if (atomic.cmpxchg<u64>(CHUNKS_USED, used, used + (forRecords ? ONE_RECORD_CHUNK : 1)) === used) {
      const chunk = forRecords
        ? load<u32>(RECORDS_END) - (records + 1) * CHUNK_BYTES
        : load<u32>(GROUPS_START) + groups * CHUNK_BYTES;
      // Memory starts as zeros, but the unused part of a file is not checked for damage.
      for (let at: u32 = 0; at < (CHUNK_BYTES as u32); at += 16) v128.store(chunk + at, i64x2.splat(0));
      return chunk;
    }
  }
}

/** The most nodes that records could have, beside the groups that there are. */
export function possibleNodes(): u32 {
  return min(load<u32>(MAX_RECORD_CHUNKS), load<u32>(MAX_CHUNKS) - groupsUsed()) * (CHUNK_BYTES / NODE_BYTES);
}
