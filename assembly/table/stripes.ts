// Two rare facts about a key that its word has no room for. Each is shared with 1 key in 128, and errs towards denying.
import { Found } from '../call';
import { raise } from '../heap';
import { OWN_EPOCH, OWN_FLOORS, PAUSES, STRIPES } from '../layout';

function stripe(stripes: usize, fingerprint: u64): usize {
  return stripes + ((((fingerprint >> 32) as u32) % STRIPES) << 3);
}

/** A pause on a key is a debt. Where bookings already reach past it, a cancel could uncover the paused time. */
export function notePause(end: i64): void {
  raise<i64>(stripe(PAUSES, Found.fingerprint), end - load<i64>(OWN_EPOCH));
}

export function pauseLeftNs(time: i64): i64 {
  return atomic.load<i64>(stripe(PAUSES, Found.fingerprint)) - (time - load<i64>(OWN_EPOCH));
}

/** A group's floor is on the table's line, where a new rate would change what an evicted own limit owes. */
export function raiseOwnFloor(fingerprint: u64, point: i64): void {
  raise<i64>(stripe(OWN_FLOORS, fingerprint), point);
}

export function ownFloor(): i64 {
  return atomic.load<i64>(stripe(OWN_FLOORS, Found.fingerprint));
}

export function clearOwnFloors(): void {
  for (let index: u32 = 0; index < STRIPES; index++) atomic.store<i64>(OWN_FLOORS + (index << 3), 0);
}
