import { Pacer, TokenBucket } from 'atomic-bucket';
import { expect, test, vi } from 'vitest';
import { play, single, track } from '../support/buckets.js';
import { heard, startWorker } from '../support/threads.js';

const WAYS = {
  acquire: ({ TokenBucket }, handle) =>
    TokenBucket.attach(handle)
      .acquire()
      .then(() => true),
  acquireSync: ({ TokenBucket }, handle) => TokenBucket.attach(handle).acquireSync(),
};

async function startWaiting(bucket, way) {
  const answer = heard(startWorker(WAYS[way], bucket.share()));
  await vi.waitUntil(() => bucket.stats().allowed === 1, { timeout: 30_000, interval: 5 });
  return { answer };
}

test.each(Object.keys(WAYS))("a worker's %s hears of a new rate", async (way) => {
  const bucket = new TokenBucket({ capacity: 1, rate: 1, per: 100_000, initialTokens: 0 });
  const { answer } = await startWaiting(bucket, way);
  bucket.reconfigure({ rate: 10, per: 'second' });
  expect(await answer).toBe(true);
});

test.each(Object.keys(WAYS))("a worker's %s follows a manual clock and a pause", async (way) => {
  const { bucket, advance } = single({ capacity: 1, rate: 1, initialTokens: 0 });
  const { answer } = await startWaiting(bucket, way);
  const outcome = track(answer);
  bucket.pause(5000);
  advance(5999);
  await new Promise((resolve) => setTimeout(resolve, 50));
  expect(outcome.state).toBe('pending');
  advance(1);
  expect(await answer).toBe(true);
});

test('a wait that began before the limiter was shared hears of a new rate', async () => {
  const pacer = new Pacer({ rate: 1, per: 100_000 });
  pacer.tryAcquire();
  const turn = pacer.acquire();
  startWorker(({ Pacer }, handle) => Pacer.attach(handle).reconfigure({ per: 100 }), pacer.share());
  await turn;
  expect(pacer.per).toBe(100);
});

test("an abort with another thread's booking behind it forfeits its tokens", async () => {
  const { bucket, clock } = single({ capacity: 1, rate: 1, initialTokens: 0 });
  const controller = new AbortController();
  track(bucket.acquire(1, { signal: controller.signal }));
  const second = track(bucket.acquire(), clock);
  const book = ({ TokenBucket }, handle) => TokenBucket.attach(handle).reserve().waitMs;
  expect(await heard(startWorker(book, bucket.share()))).toBe(3000);
  controller.abort();
  await play(clock, 2000, 1000);
  expect([second.at, bucket.consume().retryAfterMs]).toEqual([2000, 2000]);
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
