import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Watchdog } from '../../src/redis/watchdog.ts';

let now;
let watchdog;
let timedOutAt;

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'setImmediate'] });
  vi.stubGlobal('performance', { now: () => now });
  now = 0;
  timedOutAt = {};
  watchdog = new Watchdog(250, (item) => {
    watchdog.forget(item);
    timedOutAt[item] = now;
  });
});

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

/** Runs the event loop in turns of the given length. Timers get their chance only between turns. */
function run(turns, turnMs) {
  for (let turn = 0; turn < turns; turn++) {
    now += turnMs;
    vi.advanceTimersByTime(turnMs);
  }
}

function expectTimeoutAt(item, leastMs, mostMs) {
  expect(timedOutAt[item]).toBeGreaterThanOrEqual(leastMs);
  expect(timedOutAt[item]).toBeLessThanOrEqual(mostMs);
}

test('each item times out at its own deadline, unless it was answered', () => {
  watchdog.watch('first', now);
  watchdog.watch('answered', now);
  run(30, 1);
  watchdog.watch('second', now);
  expect(watchdog.forget('answered')).toBe(true);
  run(300, 1);
  expect(Object.keys(timedOutAt)).toEqual(['first', 'second']);
  expectTimeoutAt('first', 250, 252);
  expectTimeoutAt('second', 280, 282);
  expect(vi.getTimerCount()).toBe(0);
});

test('ordinary load does not stretch the timeout', () => {
  watchdog.watch('call', now);
  run(50, 12);
  expectTimeoutAt('call', 250, 250 + 2 * 12);
});

test('a blocked event loop does not use it up', () => {
  watchdog.watch('call', now);
  // The clock moves and the timer, once due, fires just once.
  now += 5000;
  vi.advanceTimersByTime(51);
  run(300, 1);
  expectTimeoutAt('call', 5200, 5252);
});
