import { LockedTokenBucket, Pacer, TokenBucket } from 'atomic-bucket';
import { describe, expect, test } from 'vitest';
import { CELL_BYTES, LIMIT_BYTES } from '../../assembly/contract.ts';
import { HEAP_USED } from '../../assembly/layout.ts';
import { onManualClock, single, tableOf } from '../support/buckets.js';
import { heard, inWorkers, killAtRandom, sharedCounter, startWorker, sum } from '../support/threads.js';

describe.each([TokenBucket, LockedTokenBucket])('8 workers on one %o', (Kind) => {
  const kind = Kind.name;

  test('take exactly the capacity on a frozen clock', async () => {
    const capacity = 3_000_000;
    const { bucket } = onManualClock(Kind, { capacity, rate: 1 });
    const results = await inWorkers(
      8,
      (library, { kind, handle }) => {
        const bucket = library[kind].attach(handle);
        const result = { taken: 0, interleaved: 0 };
        for (let last, decision = bucket.consume(); decision.allowed; decision = bucket.consume()) {
          if (result.taken++ > 0 && decision.remaining !== last - 1) result.interleaved++;
          last = decision.remaining;
        }
        return result;
      },
      { kind, handle: bucket.share() },
    );
    expect(sum(results.map(({ taken }) => taken))).toBe(capacity);
    expect(sum(results.map(({ interleaved }) => interleaved))).toBeGreaterThan(0);
    expect(bucket.stats()).toEqual({ allowed: capacity, denied: 8, waiting: 0 });
  });

  test('keep the bound on the real clock, and reach 99% of it', async () => {
    // It starts empty and is too large to overflow, so that a stalled machine loses no tokens.
    const rate = 100_000;
    const before = process.hrtime.bigint();
    const bucket = new Kind({ capacity: 60 * rate, rate, initialTokens: 0 });
    const after = process.hrtime.bigint();
    const results = await inWorkers(
      8,
      (library, { kind, handle }) => {
        const bucket = library[kind].attach(handle);
        const end = process.hrtime.bigint() + 400_000_000n;
        for (let taken = 0; ; taken++) {
          const asked = process.hrtime.bigint();
          if (bucket.tryAcquire()) continue;
          if (asked > end) return { taken, asked, ended: process.hrtime.bigint() };
          taken--;
        }
      },
      { kind, handle: bucket.share() },
    );
    const bound = (field, start) =>
      (Math.max(...results.map((result) => Number(result[field] - start))) / 1e9) * rate;
    const taken = sum(results.map((result) => result.taken));
    expect(taken).toBeLessThanOrEqual(bound('ended', before));
    expect(taken).toBeGreaterThanOrEqual(0.99 * bound('asked', after));
  });

  test('are never denied by a bucket that never runs dry', async () => {
    // It fills in 10 µs, so a thread that stalls between the clock and the word would see it empty.
    const bucket = new Kind({ capacity: 100_000, rate: 1e10 });
    await inWorkers(
      8,
      (library, { kind, handle }) => {
        const bucket = library[kind].attach(handle);
        for (let call = 0; call < 500_000; call++) bucket.tryAcquire();
      },
      { kind, handle: bucket.share() },
    );
    expect(bucket.stats()).toEqual({ allowed: 4_000_000, denied: 0, waiting: 0 });
  });
});

test('workers terminated in mid-call stop nobody and mint nothing', async () => {
  const capacity = 1e9;
  const { bucket } = single({ capacity, rate: 1 });
  const taken = sharedCounter();
  await killAtRandom(
    4,
    8,
    ({ TokenBucket }, { handle, taken, index }, tell) => {
      const bucket = TokenBucket.attach(handle);
      tell();
      for (let call = 0; ; call++) {
        if (bucket.tryAcquire()) Atomics.add(taken, 0, 1);
        if (index % 2) bucket.reconfigure({ rate: 1 + (call % 9) });
      }
    },
    { handle: bucket.share(), taken },
  );
  // A worker may die between a take and its own note of it.
  const unnoted = capacity - bucket.getAvailableTokens() - taken[0];
  expect(taken[0]).toBeGreaterThan(0);
  expect(unnoted).toBeGreaterThanOrEqual(0);
  expect(unnoted).toBeLessThanOrEqual(32);
  bucket.reconfigure({ capacity: 1, rate: 1 });
  expect([bucket.tryAcquire(), bucket.consume().retryAfterMs]).toEqual([true, 1000]);
});

test('200 workers that come, and are killed in mid-change, leave nothing that adds up', async () => {
  const { table, advance } = tableOf({ capacity: 150_000, rate: 1 });
  // A rolling window with a take in every slice has the longest record, so a draft that is lost shows most.
  const rolling = { quota: 1e9, per: 5000, rolling: true };
  for (let slice = 0; slice < 50; slice++) {
    advance(100);
    table.forKey('rolling', rolling).penalize(1);
  }
  const handle = table.share();
  const heapUsed = () => new Uint32Array(handle.state.memory.buffer)[HEAP_USED / 4];
  const [heapBefore, bytesBefore] = [heapUsed(), table.stats().bytes];
  await killAtRandom(
    4,
    50,
    ({ KeyedTokenBucket }, { handle, rolling }, tell) => {
      const table = KeyedTokenBucket.attach(handle);
      for (let call = 0; call < 1000; call++) table.tryAcquire('counted');
      tell();
      for (let call = 0; ; call++) {
        table.reconfigure({ rate: 1 + (call % 9) });
        for (let change = 0; change < 10; change++) table.forKey('rolling', rolling).penalize(1);
      }
    },
    { handle, rolling },
  );
  expect(table.stats()).toMatchObject({ allowed: 150_000, denied: 50_000 });
  // Only Linux says which threads have ended. There, each thread takes over the counters and drafts of one that has.
  const lanes = process.platform === 'linux' ? 16 : 200;
  expect(heapUsed() - heapBefore).toBeGreaterThan(0);
  expect(heapUsed() - heapBefore).toBeLessThanOrEqual(lanes * (CELL_BYTES + LIMIT_BYTES));
  expect(table.stats().bytes - bytesBefore).toBeLessThanOrEqual(lanes * 1024);
});

test('reconfigure from several threads loses no change and mints no token', async () => {
  const { bucket } = single({ capacity: 1000, rate: 1, initialTokens: 100 });
  const results = await inWorkers(
    6,
    ({ TokenBucket }, { handle, index }) => {
      const bucket = TokenBucket.attach(handle);
      const field = ['capacity', 'rate', 'per'][index];
      const result = { taken: 0, lost: 0 };
      for (let value = 1001; value <= 31_000; value++) {
        if (field === undefined) result.taken += bucket.tryAcquire() + bucket.tryAcquire();
        else {
          const setting = field === 'rate' ? value / 1000 : value;
          bucket.reconfigure({ [field]: setting });
          if (bucket[field] !== setting) result.lost++;
        }
      }
      return result;
    },
    { handle: bucket.share() },
  );
  expect([sum(results.map(({ taken }) => taken)), sum(results.map(({ lost }) => lost))]).toEqual([100, 0]);
  expect([bucket.capacity, bucket.rate, bucket.per]).toEqual([31_000, 31, 31_000]);
});

test("a worker that starts late reads the parent's clock", async () => {
  const { bucket, advance } = single({ capacity: 1, rate: 1 });
  const ask = () =>
    heard(startWorker(({ TokenBucket }, handle) => TokenBucket.attach(handle).consume(), bucket.share()));
  advance(10_000);
  expect(bucket.tryAcquire()).toBe(true);
  advance(500);
  expect(await ask()).toMatchObject({ allowed: false, retryAfterMs: 500 });
  advance(500);
  expect(await ask()).toMatchObject({ allowed: true });
});

test('threads on one warming pacer get the turns that one thread would', async () => {
  const options = { rate: 100, warmupMs: 60_000 };
  const book = (pacer, calls) => Array.from({ length: calls }, () => pacer.reserve().waitMs);
  const turns = await inWorkers(
    4,
    ({ Pacer }, { handle }) => {
      const pacer = Pacer.attach(handle);
      return Array.from({ length: 20_000 }, () => pacer.reserve().waitMs);
    },
    { handle: onManualClock(Pacer, options).bucket.share() },
  );
  expect(turns.flat().sort((a, b) => a - b)).toEqual(book(onManualClock(Pacer, options).bucket, 80_000));
});
