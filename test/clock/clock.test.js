import { ManualClock, TokenBucket } from 'atomic-bucket';
import { afterEach, expect, test, vi } from 'vitest';
import { track } from '../support/buckets.js';
import { otherCopy } from '../support/threads.js';

afterEach(() => vi.useRealTimers().restoreAllMocks());

test('a manual clock starts at 0 and moves by whole nanoseconds', () => {
  const clock = new ManualClock();
  expect(clock.now()).toBe(0);
  for (const ms of [0.0000014, 0.0000004, 1.5]) clock.advance(ms);
  expect(clock.now()).toBe(1.500001);
  for (const ms of [-1, NaN, Infinity, 1e13]) expect(() => clock.advance(ms)).toThrow(RangeError);
  expect(() => clock.advance('1')).toThrow(TypeError);
  expect(clock.now()).toBe(1.500001);
});

test('fake timers installed after the import drive the default clock', async () => {
  vi.useFakeTimers();
  const bucket = new TokenBucket(1, 1);
  bucket.tryAcquire();
  const wait = track(bucket.acquire());
  await vi.advanceTimersByTimeAsync(999);
  expect(wait.state).toBe('pending');
  await vi.advanceTimersByTimeAsync(1);
  expect(wait.state).toBe('granted');
  expect(vi.getTimerCount()).toBe(0);
});

test.each([-1, 1])('moving the date by %s day changes no wait', async (days) => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const bucket = new TokenBucket(1, 20);
  const start = performance.now();
  bucket.tryAcquire();
  vi.setSystemTime(Date.now() + days * 86_400_000);
  await bucket.acquire();
  expect(performance.now() - start).toBeGreaterThanOrEqual(50);
});

test('a wait longer than the longest timer sleeps, and does not poll', async () => {
  vi.useFakeTimers();
  const bucket = new TokenBucket({ capacity: 1, rate: 1, per: 2 ** 33, initialTokens: 0 });
  const wait = track(bucket.acquire());
  await vi.advanceTimersByTimeAsync(2 ** 33 - 1);
  expect(wait.state).toBe('pending');
  await vi.advanceTimersByTimeAsync(1);
  expect(wait.state).toBe('granted');
});

test("another thread's advance just before a sleep is not slept through", async () => {
  const clock = new ManualClock();
  const bucket = new TokenBucket({ capacity: 1, rate: 1, initialTokens: 0, clock });
  const theirs = otherCopy.TokenBucket.attach(bucket.share());
  // A wait reads the clock to book, to work out how long it is, and then to set its timer.
  const load = Atomics.load;
  let readings = 0;
  vi.spyOn(Atomics, 'load').mockImplementation((array, index) => {
    if (array instanceof BigInt64Array && ++readings === 3) clock.advance(1000);
    return load(array, index);
  });
  await theirs.acquire();
  expect(clock.now()).toBe(1000);
});

test('faking the timers alone does not outlast the fake', async () => {
  // This first bucket makes the library look at the timers afresh for the second.
  vi.useFakeTimers({ toFake: ['hrtime'] });
  new TokenBucket(1, 1);
  vi.useRealTimers().useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  new TokenBucket(1, 1);
  vi.useRealTimers();
  await expect(
    new TokenBucket({ capacity: 1, rate: 100, initialTokens: 0 }).acquire(),
  ).resolves.toBeUndefined();
});
