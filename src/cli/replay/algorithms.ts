import { KeyedTokenBucket, ManualClock, TokenBucket } from 'atomic-bucket';
import type { Limit } from '../../core/types.js';
import { MILLISECOND } from '../time-units.js';
import { fixedWindow, slidingWindow, windowFor } from './windows.js';

/** Answers one request. Times never go back. */
export type Admit = (time: number, key: string, cost: number) => boolean;

/** A way to limit traffic. */
export interface Algorithm {
  name: string;
  admit: Admit;
  /** Whether it ran out of room for keys, so that some answers were too strict. */
  crowded?(): boolean;
}

/** The most that a table takes. Room that is never touched costs no memory. */
const MAX_KEYS = 60_000_000;

/** A clock that starts at the first time it is set to, as Unix times are beyond a limiter's range. */
function replayClock(): { clock: ManualClock; setTime(time: number): void } {
  const clock = new ManualClock();
  let now: number | undefined;
  return {
    clock,
    setTime(time) {
      if (now !== undefined && time > now) clock.advance((time - now) / MILLISECOND);
      now = time;
    },
  };
}

/** The library's own limiter. With `onlyWhenFull`, a request must wait until the last one is paid off. */
function bucket(name: string, limit: Limit, keyed: boolean, onlyWhenFull: boolean): Algorithm {
  const { clock, setTime } = replayClock();
  if (!keyed) {
    const shared = new TokenBucket({ ...limit, clock });
    return {
      name,
      admit(time, _key, cost) {
        setTime(time);
        return !(onlyWhenFull && shared.getAvailableTokens() < limit.capacity) && shared.tryAcquire(cost);
      },
    };
  }
  const perKey = new KeyedTokenBucket({ ...limit, clock, maxKeys: MAX_KEYS });
  return {
    name,
    admit(time, key, cost) {
      setTime(time);
      return (
        !(onlyWhenFull && perKey.getAvailableTokens(key) < limit.capacity) && perKey.tryAcquire(key, cost)
      );
    },
    crowded: () => perKey.stats().crowded > 0,
  };
}

/** The limit under test. */
export function tokenBucket(limit: Limit, keyed: boolean): Algorithm {
  return bucket('token bucket', limit, keyed, false);
}

/** The other algorithms, at the same average rate. A fixed window turns over at time `edge`. */
export function comparisons(limit: Limit, keyed: boolean, edge: number): Algorithm[] {
  const window = windowFor(limit);
  return [
    // It answers as a Pacer does, but for each key. Fullness can be read only in whole tokens.
    bucket('leaky bucket', { ...limit, capacity: Math.ceil(limit.capacity) }, keyed, true),
    { name: 'fixed window', admit: fixedWindow(window, edge) },
    { name: 'sliding window', admit: slidingWindow(window) },
  ];
}
