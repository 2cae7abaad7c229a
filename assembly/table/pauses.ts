// A pause on a key is a debt. Where bookings already reach past it, the word shows no trace of it, and a
// cancel could uncover the paused time. So such a pause leaves its end here, shared with 1 key in 256.
import { Found } from '../call';
import { raise } from '../heap';
import { OWN_EPOCH, PAUSE_STRIPES, PAUSES } from '../layout';

function stripe(): usize {
  return PAUSES + ((((Found.fingerprint >> 32) as u32) % PAUSE_STRIPES) << 3);
}

export function notePause(end: i64): void {
  raise<i64>(stripe(), end - load<i64>(OWN_EPOCH));
}

export function pauseLeftNs(time: i64): i64 {
  return atomic.load<i64>(stripe()) - (time - load<i64>(OWN_EPOCH));
}
