import { EAGER_DEPTH, GROUP_BYTES } from '../../assembly/contract.js';
import { createRegion, type Place, placeIn } from './region.js';

/** What fits in a 4 GB memory. */
export const MOST_KEYS = 60_000_000;
const BYTES_PER_KEY = 64;
const LEAST_DEPTH = 12;

/** Reserves a table's memory, and draws the secret that keeps anyone from choosing keys that collide. */
export function createTable(maxKeys: number, ownStepNs: number, time: bigint): Place {
  // With an entry for every key, the odds that 16 keys need the same one are below 1e-6 in the largest table.
  const depth = Math.max(LEAST_DEPTH, Math.ceil(Math.log2(maxKeys)));
  const directoryBytes = 4 * 2 ** depth;
  const groups =
    2 ** EAGER_DEPTH + Math.floor(Math.max(0, maxKeys * BYTES_PER_KEY - directoryBytes) / GROUP_BYTES);
  const advice = ` A lower maxKeys than ${maxKeys} needs less.`;
  const region = createRegion(1, directoryBytes + groups * GROUP_BYTES, advice);
  const [secret0, secret1] = crypto.getRandomValues(new BigInt64Array(2));
  region.kernel.prepareTable(depth, groups, secret0, secret1, ownStepNs, time);
  return placeIn(region);
}
