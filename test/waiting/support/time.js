// Three ways to hold time still, behind one face: `now`, `advance`, `stall` and `settle`.
import { ManualClock, TokenBucket } from 'atomic-bucket';
import { onTestFinished, vi } from 'vitest';
import { stopTime } from '../../redis/support/time.js';
import { settle } from '../../support/buckets.js';

function withRun(time) {
  /** Lets time pass in steps, so that each caller is seen to start within a step of its release. */
  async function run(ms, stepMs = 20) {
    await time.settle();
    for (let left = ms; left > 0; left -= stepMs) {
      time.advance(Math.min(left, stepMs));
      await time.settle();
    }
  }
  return { ...time, run };
}

export function manualTime() {
  const clock = new ManualClock();
  const shared = new BigInt64Array(new TokenBucket({ capacity: 1, rate: 1, clock }).share().clock);
  return withRun({
    options: { clock },
    settle,
    now: () => clock.now(),
    advance: (ms) => clock.advance(ms),
    /** Time passes and no timer fires, as when the event loop is blocked. Then the overdue ones do. */
    stall(ms) {
      Atomics.add(shared, 0, BigInt(ms * 1e6));
      clock.advance(0);
    },
  });
}

function onFakeTimers(more) {
  const start = performance.now();
  return withRun({
    options: {},
    settle,
    now: () => performance.now() - start,
    advance: (ms) => vi.advanceTimersByTime(ms),
    stall: (ms) => setTimeout.clock.jump(ms),
    ...more,
  });
}

/** Unlike a manual clock's, these timers wake the other build's waiters in step with this one's. */
export function fakeTime() {
  vi.useFakeTimers({ now: 0, toFake: ['setTimeout', 'clearTimeout', 'performance', 'hrtime', 'Date'] });
  onTestFinished(() => vi.useRealTimers());
  return onFakeTimers();
}

/** Fake timers, and a real Redis whose script reads its time from them. */
export function redisTime(client) {
  const stopped = stopTime(client);
  return onFakeTimers({ options: { client: stopped.client }, settle: stopped.settle });
}
