import { KeyedTokenBucket } from 'atomic-bucket';
import { expect, test } from 'vitest';
import { onManualClock } from '../support/buckets.js';
import { heard, inWorkers, killAtRandom, sharedCounter, startWorker, sum } from '../support/threads.js';

const KEYS = 500_000;
const CAPACITY = 3;
const make = (options) => onManualClock(KeyedTokenBucket, { capacity: CAPACITY, rate: 1, ...options }).bucket;

/** Visits every key once, in an order of its own, and notes each admit. */
function visitKeys({ KeyedTokenBucket }, { handle, admits, index, announce }, tell) {
  const table = KeyedTokenBucket.attach(handle);
  // Workers go in pairs of one order, so that they add the same key at the same time.
  const stride = [1, 7919, 104_729, 499_999][(index >> 1) % 4];
  if (announce) tell();
  for (let step = 0; step < admits.length; step++) {
    const key = (step * stride + (index >> 3) * 65_537) % admits.length;
    const admitted =
      index % 4 === 3 ? table.tryAcquireMany([key])[0] : table.tryAcquire(index % 2 ? key : `${key}`);
    if (admitted) Atomics.add(admits, key, 1);
  }
}

test('4 workers add the same 500,000 keys to a growing table, and each key admits its capacity', async () => {
  const table = make();
  const admits = sharedCounter(KEYS);
  await inWorkers(4, visitKeys, { handle: table.share(), admits });
  expect(admits.findIndex((count) => count !== CAPACITY)).toBe(-1);
  expect(table.stats()).toMatchObject({ allowed: CAPACITY * KEYS, denied: KEYS, keys: KEYS, crowded: 0 });
});

test('with workers terminated at random, no key admits more and nobody is stuck', async () => {
  const table = make();
  const admits = sharedCounter(KEYS);
  await killAtRandom(4, 10, visitKeys, { handle: table.share(), admits, announce: true });
  await inWorkers(4, visitKeys, { handle: table.share(), admits });
  expect(admits.findIndex((count) => count > CAPACITY)).toBe(-1);
  // Each of the 40 may have died between a take and its own note of it.
  expect(sum(admits)).toBeGreaterThanOrEqual(CAPACITY * KEYS - 40);
  expect(table.stats().crowded).toBe(0);
});

test('in a crowded table, with workers terminated at random, no key admits more', async () => {
  const table = make({ maxKeys: 100 });
  const admits = sharedCounter(50_000);
  await killAtRandom(4, 3, visitKeys, { handle: table.share(), admits, announce: true });
  await inWorkers(4, visitKeys, { handle: table.share(), admits });
  expect(admits.findIndex((count) => count > CAPACITY)).toBe(-1);
  expect(table.stats().crowded).toBeGreaterThan(0);
});

test('slots that are forgotten and reused under 4 workers keep every key exact', async () => {
  const { bucket: table, advance } = onManualClock(KeyedTokenBucket, { capacity: CAPACITY, rate: CAPACITY });
  for (let round = 0; round < 4; round++) {
    const admits = sharedCounter(60_000);
    // These fill the table with buckets that are full by the time that the workers need their slots.
    table.tryAcquireMany(Array.from(admits, (_, key) => `old-${round}-${key}`));
    advance(1000);
    await inWorkers(4, visitKeys, { handle: table.share(), admits });
    expect(admits.findIndex((count) => count !== CAPACITY)).toBe(-1);
    advance(1000);
  }
  expect(table.stats().keys).toBeLessThan(200_000);
});

test('a key keeps its own limit across threads', async () => {
  const table = make();
  const limit = { capacity: 3000, rate: 7 };
  const taken = await inWorkers(
    4,
    ({ KeyedTokenBucket }, { handle, limit, index }) => {
      const table = KeyedTokenBucket.attach(handle);
      let taken = 0;
      for (let call = 0; call < 50_000; call++) {
        table.tryAcquire(`${index}-${call}`);
        taken += table.forKey(call % 20, { ...limit }).tryAcquire();
      }
      return taken;
    },
    { handle: table.share(), limit },
  );
  expect(sum(taken)).toBe(20 * limit.capacity);
});

test('each clear fills a key once, however hard another thread takes', async () => {
  const table = make({ capacity: 1 });
  const stop = sharedCounter();
  const worker = startWorker(
    ({ KeyedTokenBucket }, { handle, stop }, tell) => {
      const table = KeyedTokenBucket.attach(handle);
      tell();
      while (!Atomics.load(stop, 0)) table.tryAcquire('key');
    },
    { handle: table.share(), stop },
  );
  await heard(worker);
  let clears = 0;
  for (const end = Date.now() + 500; clears < 10 || Date.now() < end; clears++) {
    while (table.getAvailableTokens('key') > 0);
    table.clear();
  }
  Atomics.store(stop, 0, 1);
  await heard(worker);
  expect(table.stats().allowed).toBeGreaterThanOrEqual(clears);
  expect(table.stats().allowed).toBeLessThanOrEqual(clears + 1);
});
