// Waiting on real threads. On a manual clock the figures are exact. In real time only the bound is judged.
import { describe, expect, test, vi } from 'vitest';
import { single, track } from '../support/buckets.js';
import { heard, sharedCounter, startWorker } from '../support/threads.js';
import { follow, IN_MEMORY, library, settingsOf } from './support/kinds.js';
import { manualTime } from './support/time.js';

const { TokenBucket } = library;
const until = (check) => vi.waitUntil(check, { timeout: 50_000, interval: 1 });

describe.each(IN_MEMORY)('$name', (kind) => {
  test('threads that wait, give up and block keep the bound and their order, and all finish', async () => {
    const { limit, options } = settingsOf(kind, { capacity: 4, rate: 1000 });
    const start = process.hrtime.bigint();
    const host = new library[kind.Host](options);
    const task = async (library, { Host, open, limit, handle, thread, arrived }) => {
      const limiter = new Function(`return ${open}`)()(library[Host].attach(handle), limit, library);
      const starts = [];
      const note = (call, cost) => starts.push({ call, cost, ns: process.hrtime.bigint() });
      Atomics.add(arrived, 0, 1);
      while (Atomics.load(arrived, 0) < 3) Atomics.wait(arrived, 0, Atomics.load(arrived, 0), 1);
      if (thread === 0 && limiter.acquireSync) {
        for (let call = 0; call < 30; call++)
          if (limiter.acquireSync(1 + (call % 2))) note(call, 1 + (call % 2));
        return starts;
      }
      const waits = Array.from({ length: 45 }, (_, call) => {
        const options = [{ signal: AbortSignal.timeout(20) }, { timeoutMs: 40 }][call % 6] ?? {};
        return limiter.acquire(1 + (call % 2), options).then(() => note(call, 1 + (call % 2)));
      });
      await Promise.allSettled(waits);
      return starts;
    };
    const data = {
      Host: kind.Host,
      open: String(kind.open),
      limit,
      handle: host.share(),
      arrived: sharedCounter(),
    };
    const threads = await Promise.all(
      [0, 1, 2].map((thread) => heard(startWorker(task, { ...data, thread }))),
    );
    for (const starts of threads) {
      const calls = starts.map(({ call }) => call);
      expect(calls).toEqual(calls.toSorted((a, b) => a - b));
      expect(calls.length).toBeGreaterThanOrEqual(29);
    }
    // A thread may be stopped between its take and its note. So it is the calls so far that are judged, not a span.
    let taken = 0;
    for (const { cost, ns } of threads.flat().sort((a, b) => Number(a.ns - b.ns))) {
      taken += cost;
      expect(taken).toBeLessThanOrEqual(2 * 4 + Number(ns - start) / 1e6);
    }
  });
});

describe.each([
  [
    'acquire',
    ({ TokenBucket }, { handle, cost }) =>
      TokenBucket.attach(handle)
        .acquire(cost)
        .then(() => true),
  ],
  ['acquireSync', ({ TokenBucket }, { handle, cost }) => TokenBucket.attach(handle).acquireSync(cost)],
])("a worker's %s", (_, task) => {
  /** The bucket holds one token, and the worker wants more. So the token is refused once the worker has the turn. */
  async function startWaiting(bucket, cost) {
    const worker = startWorker(task, { handle: bucket.share(), cost });
    await until(() => !bucket.peek().allowed);
    return worker;
  }

  test('hears of a new rate', async () => {
    const bucket = new TokenBucket({ capacity: 2, rate: 1, per: 10_000, initialTokens: 1 });
    const answer = heard(startWorker(task, { handle: bucket.share(), cost: 2 }));
    const isDone = track(answer);
    await until(() => !bucket.peek().allowed || isDone.state !== 'pending');
    bucket.reconfigure({ rate: 100, per: 'second' });
    expect(await answer).toBe(true);
  });

  test('follows a manual clock and a pause', async () => {
    const { bucket, advance } = single({ capacity: 2, rate: 1, initialTokens: 1 });
    const answer = heard(await startWaiting(bucket, 2));
    bucket.pause(5000);
    advance(6999);
    await new Promise((resolve) => setTimeout(resolve, 30));
    expect(bucket.stats().allowed).toBe(0);
    advance(1);
    expect(await answer).toBe(true);
  });

  test('that is killed while it has the turn delays others by its own wait and under 100 ms more', async () => {
    const time = manualTime();
    const bucket = new TokenBucket({ capacity: 6, rate: 10, initialTokens: 1, ...time.options });
    await (await startWaiting(bucket, 6)).terminate();
    const { wait, starts } = follow(time, bucket);
    time.advance(1);
    wait();
    await time.run(600, 1);
    expect(starts[0]).toBeGreaterThanOrEqual(500);
    expect(starts[0]).toBeLessThanOrEqual(600);
  });
});

test('a pause from another thread makes acquireSync give up at its deadline', async () => {
  const { bucket, advance } = single({ capacity: 2, rate: 1, initialTokens: 1 });
  const task = ({ TokenBucket }, handle) => TokenBucket.attach(handle).acquireSync(2, { timeoutMs: 1500 });
  const answer = heard(startWorker(task, bucket.share()));
  await until(() => !bucket.peek().allowed);
  bucket.pause(5000);
  advance(1500);
  expect([await answer, bucket.stats().denied]).toEqual([false, 1]);
});

test('of three threads with long queues, each gets turns before any has finished', async () => {
  const { bucket, clock } = single({ capacity: 1, rate: 1000, initialTokens: 0 });
  const counts = sharedCounter(3);
  const task = ({ TokenBucket }, { handle, counts, thread }) => {
    const bucket = TokenBucket.attach(handle);
    for (let call = 0; call < 1000; call++) bucket.acquire().then(() => Atomics.add(counts, thread, 1));
  };
  await Promise.all(
    [0, 1, 2].map((thread) => heard(startWorker(task, { handle: bucket.share(), counts, thread }))),
  );
  // A thread that is slow to look misses a turn, so time goes on until each has had some.
  while (Math.min(...counts) < 40) {
    const before = bucket.stats().allowed;
    clock.advance(1);
    await until(() => bucket.stats().allowed > before || clock.advance(1));
    expect(Math.max(...counts)).toBeLessThan(1000);
    expect(bucket.stats().allowed).toBeLessThanOrEqual(clock.now());
  }
});

test('attaches on one thread share one queue', async () => {
  const { bucket, clock } = single({ capacity: 1, rate: 1, initialTokens: 0, maxQueue: 1 });
  const first = bucket.acquire();
  await expect(TokenBucket.attach(structuredClone(bucket.share())).acquire()).rejects.toThrow(
    /queue is full/,
  );
  clock.advance(1000);
  await first;
});
