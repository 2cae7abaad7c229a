// Single buckets share memories: a process can have only some thousands, and a server may want a bucket a connection.
import { createRegion, type Place, placeIn, type Region } from './region.js';

const LIMITERS_PER_REGION = 8192;

let region: Region | undefined;
let placesLeft = 0;
const vacant: Place[] = [];
const owners = new FinalizationRegistry<Place>((place) => {
  if (!place.shared) vacant.push(place);
});

export function takePlace(): Place {
  const reused = vacant.pop();
  if (reused !== undefined) return reused;
  if (region === undefined || placesLeft === 0) {
    region = createRegion(LIMITERS_PER_REGION);
    placesLeft = LIMITERS_PER_REGION;
  }
  placesLeft--;
  return placeIn(region);
}

/** Reuses the place once its owner is collected, unless it has been shared. */
export function vacateWith(owner: object, place: Place): void {
  owners.register(owner, place);
}
