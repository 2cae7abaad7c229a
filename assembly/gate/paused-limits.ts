// The own limits under which any key of the table has been paused. A reset lifts the key's pause under all its
// limits, but their buckets are in slots that cannot be found from the key alone. This list says where to look.
// If it overflows, a bucket that it misses still counts as full until the time at which its pause would have ended.
import { MOST_PAUSED_LIMITS, PAUSED_LIMITS } from '../layout';

export function notePausedLimit(identity: u64): void {
  for (let index: u32 = 0; index < MOST_PAUSED_LIMITS; index++) {
    const noted = atomic.cmpxchg<u64>(PAUSED_LIMITS + (index << 3), 0, identity);
    if (!noted || noted === identity) return;
  }
}

/** The identity at a place in the list, or 0 past its end. */
export function pausedLimit(index: u32): u64 {
  return index < MOST_PAUSED_LIMITS ? atomic.load<u64>(PAUSED_LIMITS + (index << 3)) : 0;
}
