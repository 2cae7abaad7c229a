// Single buckets share memories: a process can have only some thousands, and a server may want a bucket a connection.
import { CHUNK_BYTES } from '../../assembly/contract.js';
import { createMemory } from './modules.js';
import { noteUse } from './pressure.js';
import { createRegion, heapEnd, type Place, placeIn, type Region } from './region.js';

const LIMITERS_PER_REGION = 4096;
/** Room for the longest record and a few drafts of it. */
const CHUNKS_PER_LIMITER = 16;

/** About what a bucket takes, here and on the heap. */
const BYTES_PER_LIMITER = 1024;

let region: Region | undefined;
let placesLeft = 0;
const vacant: Place[] = [];
const owners = new FinalizationRegistry<Place>((place) => {
  if (!place.shared) vacant.push(place);
});

function createSinglesRegion(): Region {
  const area = heapEnd(LIMITERS_PER_REGION);
  const chunks = LIMITERS_PER_REGION * CHUNKS_PER_LIMITER;
  const created = createRegion(createMemory(area + chunks * CHUNK_BYTES), LIMITERS_PER_REGION);
  created.kernel.useArea(area, chunks, 0, chunks);
  return created;
}

export function takePlace(): Place {
  noteUse(BYTES_PER_LIMITER);
  const reused = vacant.pop();
  if (reused !== undefined) return reused;
  if (region === undefined || placesLeft === 0) {
    region = createSinglesRegion();
    placesLeft = LIMITERS_PER_REGION;
  }
  placesLeft--;
  return placeIn(region);
}

/** Reuses the place once its owner is collected, unless it has been shared. */
export function vacateWith(owner: object, place: Place): void {
  owners.register(owner, place);
}
