// The memory of a key table.
import { CHUNK_BYTES, EAGER_DEPTH, SHARED_DEBT_BYTES } from '../../assembly/contract.js';
import { createMemory, growMemory } from './modules.js';
import { noteUse } from './pressure.js';
import { createRegion, heapEnd, type Place, placeIn, type Region } from './region.js';

/** What fits in a 4 GB memory. */
export const MOST_KEYS = 60_000_000;
const BYTES_PER_KEY = 64;
const LEAST_DEPTH = 12;
/** Even the smallest table has the groups that split eagerly, and some chunks for records. */
const LEAST_GROUPS = 2 ** EAGER_DEPTH;
const LEAST_RECORD_CHUNKS = 352;
/** Memory is never handed back, so neither groups nor records may take more than this share of it. */
const LARGEST_SHARE = 0.8;
/** A table starts with the memory for this many keys. Reserved memory counts in full on some systems. */
const FIRST_KEYS = 65_536;
/** A guess at what a table that has outgrown its first memory will come to use. */
const GROWN_TABLE_BYTES = 32 * 2 ** 20;

/** Where the parts of a table are, in bytes, and how many of each it has. */
export interface TableLayout {
  readonly directory: number;
  readonly depth: number;
  readonly sharedDebts: number;
  readonly sharedDebtCount: number;
  readonly area: number;
  readonly chunks: number;
  readonly maxGroups: number;
  readonly maxRecordChunks: number;
  readonly end: number;
}

export function layOutTable(maxKeys: number, start = heapEnd(1)): TableLayout {
  // With an entry for every key, the odds that 16 keys need the same one are below 1e-6 in the largest table.
  const depth = Math.max(LEAST_DEPTH, Math.ceil(Math.log2(maxKeys)));
  const sharedDebts = start + 4 * 2 ** depth;
  const sharedDebtCount = 2 ** (depth - 4);
  const area = sharedDebts + sharedDebtCount * SHARED_DEBT_BYTES;
  const contested = Math.floor(Math.max(0, maxKeys * BYTES_PER_KEY - (area - start)) / CHUNK_BYTES);
  const share = Math.floor(contested * LARGEST_SHARE);
  const chunks = LEAST_GROUPS + LEAST_RECORD_CHUNKS + contested;
  return {
    directory: start,
    depth,
    sharedDebts,
    sharedDebtCount,
    area,
    chunks,
    maxGroups: LEAST_GROUPS + share,
    maxRecordChunks: LEAST_RECORD_CHUNKS + share,
    end: area + chunks * CHUNK_BYTES,
  };
}

function useLayout({ kernel }: Region, layout: TableLayout): void {
  kernel.useDirectory(layout.directory, layout.depth, layout.sharedDebts, layout.sharedDebtCount);
  kernel.useArea(layout.area, layout.chunks, layout.maxGroups, layout.maxRecordChunks);
}

/** The secret that keeps anyone from choosing keys that collide. */
export function drawSecret(): BigInt64Array {
  return crypto.getRandomValues(new BigInt64Array(2));
}

/** Makes an empty table in a new region. */
export function prepareTable(
  region: Region,
  layout: TableLayout,
  maxKeys: number,
  [secret0, secret1]: BigInt64Array = drawSecret(),
): void {
  useLayout(region, layout);
  region.kernel.prepareTable(secret0, secret1, Math.ceil(maxKeys / 4));
}

export function createTable(maxKeys: number): Place {
  const first = layOutTable(maxKeys > 2 * FIRST_KEYS ? FIRST_KEYS : maxKeys);
  const full = maxKeys > 2 * FIRST_KEYS ? layOutTable(maxKeys, first.end) : first;
  noteUse(first.end / 4);
  const advice = ` A lower maxKeys than ${maxKeys} needs less.`;
  const region = createRegion(createMemory(first.end, full.end, advice), 1);
  prepareTable(region, first, maxKeys);
  if (full !== first) {
    region.growth = () => {
      noteUse(Math.min(full.end, GROWN_TABLE_BYTES));
      const hasGrown = growMemory(region.memory, full.end, advice);
      if (hasGrown) useLayout(region, full);
      return hasGrown;
    };
  }
  return placeIn(region);
}
