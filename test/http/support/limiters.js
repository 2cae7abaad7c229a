import { setImmediate } from 'node:timers/promises';

/** A limit that does not refill while a test runs. */
export const slow = (capacity) => ({ capacity, rate: 1, per: 'day' });

/** A keyed limiter that answers by promise, a turn later, and has nothing but the public methods. */
export function asynchronous(keyed) {
  return {
    forKey(key) {
      const bucket = keyed.forKey(key);
      const later =
        (verb) =>
        (...args) =>
          setImmediate().then(() => bucket[verb](...args));
      const { capacity, rate, per } = bucket;
      return {
        capacity,
        rate,
        per,
        consume: later('consume'),
        acquire: later('acquire'),
        refund: later('refund'),
      };
    },
  };
}
