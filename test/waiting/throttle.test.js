import { randomBytes } from 'node:crypto';
import { Readable, Writable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { allOf, KeyedTokenBucket, ManualClock, Pacer, TokenBucket } from 'atomic-bucket';
import { throttle } from 'atomic-bucket/stream';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { play, settle, single } from '../support/buckets.js';
import { download } from './support/download.js';
import { fakeTime } from './support/time.js';

const expectNear = (actual, expected, share) =>
  expect(Math.abs(actual / expected - 1)).toBeLessThanOrEqual(share);

test('passes every byte in order, in pieces within the capacity', async () => {
  const sizes = fc.array(fc.oneof(fc.nat(10), fc.nat(20_000)), { maxLength: 12 });
  const property = fc.asyncProperty(sizes, fc.integer({ min: 50, max: 5000 }), async (lengths, capacity) => {
    const { bucket, clock } = single({ capacity, rate: 1e6 });
    const chunks = lengths.map((length) => randomBytes(length));
    const pieces = [];
    const stream = Readable.from(chunks)
      .pipe(throttle(bucket))
      .on('data', (piece) => pieces.push(piece));
    while (!stream.readableEnded) {
      await play(clock, 2);
      expect(Buffer.concat(pieces).length).toBeLessThanOrEqual(capacity + clock.now() * 1000);
    }
    expect(Buffer.concat(pieces).equals(Buffer.concat(chunks))).toBe(true);
    expect(pieces.every(({ length }) => length <= capacity)).toBe(true);
  });
  await fc.assert(property, { seed: 5, numRuns: 60 });
});

test('counts the bytes of text, and not its characters', async () => {
  const { bucket } = single({ capacity: 100, rate: 1 });
  expect(String(await buffer(throttle(bucket).end('é😀')))).toBe('é😀');
  expect(bucket.getAvailableTokens()).toBe(94);
});

describe.each([
  ['a bucket', (bucket) => bucket],
  ['an allOf each', (bucket) => allOf(bucket)],
])('on %s', (_, wrap) => {
  test('streams with any chunk size share the rate evenly', async () => {
    const { bucket, clock } = single({ capacity: 20_000, rate: 1e6, initialTokens: 0 });
    const downloads = [100, 1500, 65_536, 1e6].map((chunkBytes) => download(wrap(bucket), chunkBytes));
    await play(clock, 2000, 2);
    for (const { bytes } of downloads) expectNear(bytes, 500_000, 0.04);
  });

  test('a lowered capacity slows a stream and does not end it', async () => {
    const { bucket, clock } = single({ capacity: 100_000, rate: 1e6, initialTokens: 0 });
    const progress = download(wrap(bucket));
    await play(clock, 100, 2);
    bucket.reconfigure({ capacity: 500, rate: 1e5 });
    const before = progress.bytes;
    await play(clock, 1000, 1);
    expect(progress.outcome.state).toBe('pending');
    expectNear(progress.bytes - before, 1e5, 0.05);
  });
});

test('under per-user caps and one total, the slow user does not hold up the fast one', async () => {
  const clock = new ManualClock();
  const total = new TokenBucket({ capacity: 20_000, rate: 1e6, clock });
  const users = new KeyedTokenBucket({ capacity: 20_000, rate: 2e6, clock });
  const slow = download(allOf(users.forKey('slow', { capacity: 2000, rate: 50_000 }), total));
  const fast = download(allOf(users.forKey('fast'), total));
  await play(clock, 2000, 1);
  expectNear(slow.bytes, 100_000, 0.04);
  expectNear(fast.bytes, 1_900_000, 0.02);
});

test('a pacer paces a stream', async () => {
  const clock = new ManualClock();
  const progress = download(new Pacer({ rate: 1e6, clock }));
  await play(clock, 1000, 2);
  expectNear(progress.bytes, 1e6, 0.01);
});

test('a stalled reader stops the source and spends no more tokens', async () => {
  const { bucket, clock } = single({ capacity: 1e9, rate: 1000 });
  let read = 0;
  const source = new Readable({
    read() {
      read += 16_384;
      source.push(Buffer.alloc(16_384));
    },
  });
  const stream = source.pipe(throttle(bucket));
  await play(clock, 10, 1);
  expect(read).toBeLessThan(300_000);
  expect(1e9 - bucket.getAvailableTokens()).toBeLessThan(100_000);
  const before = read;
  while (read === before) {
    stream.read();
    await settle();
  }
});

test('a destroyed stream leaves the queue', async () => {
  const { bucket } = single({ capacity: 1000, rate: 1000, initialTokens: 0 });
  const progress = download(bucket);
  await settle();
  expect(bucket.consume().retryAfterMs).toBeGreaterThan(1000);
  progress.stop.abort();
  await settle();
  expect(bucket.consume().retryAfterMs).toBe(1);
});

test('a small maxQueue is enough, and a limiter that can never pass a byte is an error', async () => {
  const { bucket, clock } = single({ capacity: 1000, rate: 1e5, initialTokens: 0, maxQueue: 1 });
  const [working, hopeless] = [download(bucket), download(new TokenBucket(0.5, 1))];
  await play(clock, 1000, 5);
  expectNear(working.bytes, 1e5, 0.02);
  expect(hopeless.outcome.error.message).toMatch(/can never fit/);
  expect(() => throttle(new KeyedTokenBucket(1, 1))).toThrow(/forKey/);
});

test.each([1e6, 2e7, 1e8])(
  'at %s bytes a second, a writer slower than the limit gets every byte',
  async (rate) => {
    let received = 0;
    const slow = new Writable({
      write({ length }, _, done) {
        received += length;
        setTimeout(done, 1);
      },
    });
    const chunks = Array.from({ length: 16 }, () => Buffer.alloc(65_536));
    await pipeline(Readable.from(chunks), throttle(new TokenBucket(rate, rate)), slow);
    expect(received).toBe(16 * 65_536);
  },
);

test('streams wait their turn for a place in a small queue', async () => {
  const bucket = new TokenBucket({ capacity: 100, rate: 1e6, maxQueue: 2 });
  const outputs = await Promise.all([1, 2, 3, 4].map(() => buffer(throttle(bucket).end(Buffer.alloc(5000)))));
  expect(outputs.map(({ length }) => length)).toEqual([5000, 5000, 5000, 5000]);
});

test.each([false, true])(
  'a quota lets a window of bytes through at once, with rolling at %s',
  async (rolling) => {
    const { bucket, clock } = single({ quota: 100_000, per: 'minute', rolling });
    const progress = download(bucket);
    for (const windows of [1, 2, 3]) {
      await play(clock, 50, 1);
      expect(progress.bytes).toBeLessThanOrEqual(windows * 100_000);
      expect(progress.bytes).toBeGreaterThanOrEqual(windows * 99_000);
      clock.advance(60_000);
    }
  },
);

test('a bucket smaller than one timer of its rate still gives all of it, in an allOf too', async () => {
  const time = fakeTime();
  const progress = download(allOf(new TokenBucket(100, 1e6), new TokenBucket(200, 2e6)));
  await time.run(200, 1);
  expectNear(progress.bytes, 200_000, 0.01);
});

test('a block for ever ends the stream with its error', async () => {
  const { bucket } = single({ capacity: 1000, rate: 1000 });
  const stream = throttle(bucket).end(Buffer.alloc(5000));
  bucket.block(Infinity);
  await expect(buffer(stream)).rejects.toMatchObject({ code: 'ERR_LIMIT_BLOCKED' });
});
