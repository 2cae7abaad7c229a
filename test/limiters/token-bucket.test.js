import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { inspect } from 'node:util';
import { KeyedTokenBucket, LockedTokenBucket, ManualClock, TokenBucket } from 'atomic-bucket';
import { describe, expect, onTestFinished, test } from 'vitest';
import { collectGarbage, onManualClock, single } from '../support/buckets.js';
import { otherCopy } from '../support/threads.js';

describe.each([TokenBucket, LockedTokenBucket])('%o', (Kind) => {
  const make = (options) => onManualClock(Kind, options);

  test('takes the classic form, and shows itself', () => {
    const text = `${Kind.name} { capacity: 5, rate: 2 per 1000 ms, tokens: 5 }`;
    expect([String(new Kind(5, 2)), inspect(new Kind(5, 2))]).toEqual([text, text]);
  });

  test('starts with initialTokens', () => {
    expect(make({ capacity: 5, rate: 1, initialTokens: 0 }).bucket.consume().retryAfterMs).toBe(1000);
    expect(make({ capacity: 5, rate: 1, initialTokens: 2.5 }).bucket.consume(3).retryAfterMs).toBe(500);
  });

  test.each([
    [{ capacity: 0 }, RangeError, /^capacity must be .*; got 0$/],
    [{ capacity: 1e12 + 1 }, RangeError, /^capacity/],
    [{ capacity: '5' }, TypeError, /^capacity must be a number; got '5'$/],
    [{ capacity: 0.5, rate: 1e9 }, RangeError, /^capacity must be at least 1, the step/],
    [{ rate: 1.1e10 }, RangeError, /^rate/],
    [{ per: 'week' }, RangeError, /^per .*'week'/],
    [{ per: 0 }, RangeError, /^per/],
    [{ per: null }, TypeError, /^per/],
    [{ initialTokens: 6 }, RangeError, /^initialTokens/],
    [{ maxQueue: 1.5 }, RangeError, /^maxQueue/],
    [{ clock: Date }, TypeError, /^clock/],
    [{ burst: 5 }, TypeError, /Unknown option 'burst'/],
  ])('refuses %o', (options, type, message) => {
    expect(() => new Kind({ capacity: 5, rate: 1, ...options })).toThrow(type);
    expect(() => new Kind({ capacity: 5, rate: 1, ...options })).toThrow(message);
  });

  test('refuses missing and extra arguments', () => {
    expect(() => new Kind()).toThrow(/^options must be an object/);
    expect(() => new Kind(5, 2, 'minute')).toThrow(/^the third argument must be left out/);
    expect(() => new Kind(5)).toThrow(/^rate must be a number/);
  });

  test('counts calls, and not looks or errors', () => {
    const { bucket } = make({ capacity: 3, rate: 1 });
    bucket.tryAcquire(2);
    bucket.consume(2);
    bucket.consume(1);
    bucket.getAvailableTokens();
    expect(() => bucket.tryAcquire(-1)).toThrow();
    expect(bucket.stats()).toEqual({ allowed: 2, denied: 1, waiting: 0 });
  });

  test('a handle and a clock work in the other build of the package', () => {
    const clock = new otherCopy.ManualClock();
    const bucket = new Kind({ capacity: 2, rate: 1, clock });
    const same = otherCopy[Kind.name].attach(structuredClone(bucket.share()));
    expect([same.tryAcquire(2), bucket.tryAcquire()]).toEqual([true, false]);
    clock.advance(1000);
    expect(same.getAvailableTokens()).toBe(1);
  });

  test('says why it cannot attach a handle', () => {
    const handle = new Kind(1, 1).share();
    expect(() => Kind.attach(undefined)).toThrow(/^handle must be the result of .* share\(\); got undefined/);
    expect(() => Kind.attach(JSON.parse(JSON.stringify(handle)))).toThrow(
      /not processes \(pm2, node:cluster\)/,
    );
    expect(() => Kind.attach({ ...handle, layout: 0 })).toThrow(/use one version/);
    expect(() => Kind.attach(new KeyedTokenBucket(1, 1).share())).toThrow(/from a 'KeyedTokenBucket'/);
  });
});

describe('reconfigure', () => {
  test('keeps the tokens held, cut to the new capacity', () => {
    const { bucket } = single({ capacity: 10, rate: 1 });
    bucket.tryAcquire(4);
    bucket.reconfigure({ capacity: 100, rate: 5, per: 'minute' });
    expect([bucket.getAvailableTokens(), bucket.capacity, bucket.rate, bucket.per]).toEqual([
      6, 100, 5, 60_000,
    ]);
    bucket.reconfigure({ capacity: 2 });
    expect([bucket.tryAcquire(2), bucket.consume().retryAfterMs]).toEqual([true, 12_000]);
  });

  test.each([
    [1, 1],
    [1e6, 10],
    [7, 10_000],
    [1e9, 1e7],
    [3, 0.001],
  ])('moves capacity %s and rate %s 1,000-fold', (capacity, rate) => {
    const { bucket, advance } = single({ capacity, rate, initialTokens: 0 });
    bucket.reconfigure({ capacity: capacity * 1000, rate: rate / 1000 });
    expect(bucket.consume(capacity).retryAfterMs).toBe(Math.ceil((capacity / rate) * 1e6));
    bucket.reconfigure({ rate: rate * 1000 });
    advance(Math.ceil((capacity / rate) * 1000));
    expect(bucket.tryAcquire(capacity * 1000)).toBe(true);
    bucket.reconfigure({ capacity: capacity / 1000 });
    expect(bucket.capacity).toBe(capacity / 1000);
  });

  test('changes nothing when it refuses', () => {
    const { bucket } = single({ capacity: 5, rate: 1 });
    expect(() => bucket.reconfigure({ capacity: 1, rate: 1e9 })).toThrow(/too far above/);
    expect(() => bucket.reconfigure({ capacity: 1, rate: 0 })).toThrow(RangeError);
    expect(() => bucket.reconfigure({ maxQueue: 1 })).toThrow(TypeError);
    expect(() => bucket.reconfigure(5)).toThrow(TypeError);
    expect(String(bucket)).toBe('TokenBucket { capacity: 5, rate: 1 per 1000 ms, tokens: 5 }');
  });

  test('loses no part of a step, however often it is called', () => {
    const { bucket, advance } = single({ capacity: 1e12, rate: 3, initialTokens: 0 });
    for (let change = 0; change < 10_000; change++) {
      advance(1);
      bucket.reconfigure({ rate: change % 2 ? 3 : 7 });
    }
    expect(bucket.getAvailableTokens()).toBe(50);
  });

  test('does not end a pause', () => {
    const { bucket } = single({ capacity: 5, rate: 1 });
    bucket.pause(10_000);
    bucket.reconfigure({ rate: 10 });
    expect(bucket.consume().retryAfterMs).toBe(10_100);
  });

  test('is published on the diagnostics channel', () => {
    const { bucket } = single({ capacity: 5, rate: 1 });
    const messages = [];
    const listener = (message) => messages.push(message);
    subscribe('atomic-bucket:reconfigure', listener);
    onTestFinished(() => unsubscribe('atomic-bucket:reconfigure', listener));
    bucket.reconfigure({ rate: 2 });
    const [{ limiter, ...change }] = messages;
    expect(limiter).toBe(bucket);
    expect(change).toEqual({
      before: { capacity: 5, rate: 1, per: 1000 },
      after: { capacity: 5, rate: 2, per: 1000 },
    });
  });
});

test('past the end of its count a bucket stops refilling, and never overflows', () => {
  const { bucket, advance } = single({ capacity: 10, rate: 1e10 });
  advance(100 * 365 * 86_400_000);
  expect([bucket.tryAcquire(10), bucket.tryAcquire()]).toEqual([true, false]);
});

test('100,000 live buckets keep their own tokens', () => {
  const clock = new ManualClock();
  const buckets = Array.from(
    { length: 100_000 },
    (_, index) => new TokenBucket({ capacity: index + 1, rate: 1, clock }),
  );
  for (const bucket of buckets) bucket.tryAcquire();
  expect(buckets.every((bucket, index) => bucket.getAvailableTokens() === index)).toBe(true);
});

test("a dropped bucket's place is reused as new, but never a shared one's", async () => {
  const clock = new ManualClock();
  const handles = [];
  for (let index = 0; index < 200; index++) {
    const bucket = new TokenBucket({ capacity: 3, rate: 1, clock });
    bucket.tryAcquire();
    bucket.pause(1e6);
    if (index % 2) handles.push(bucket.share());
  }
  const sharedPlaces = handles.map(({ state }) => state.address);
  await collectGarbage();
  const fresh = Array.from({ length: 200_000 }, () => new TokenBucket({ capacity: 7, rate: 1, clock }));
  expect(
    fresh.every((bucket) => bucket.consume(7).resetAfterMs === 7000 && bucket.stats().allowed === 1),
  ).toBe(true);
  expect(handles.map((handle) => TokenBucket.attach(handle).capacity)).toEqual(handles.map(() => 3));
  const neighbours = fresh
    .map((bucket) => bucket.share().state)
    .filter(({ id }) => id === handles[0].state.id);
  expect(neighbours.some(({ address }) => address > sharedPlaces[0] && address < sharedPlaces.at(-1))).toBe(
    true,
  );
});

test('a million attaches leave memory bounded and the counts right', async () => {
  const { bucket } = single({ capacity: 1000, rate: 1 });
  const handle = bucket.share();
  await collectGarbage();
  const before = process.memoryUsage().heapUsed;
  for (let call = 0; call < 1e6; call++)
    otherCopy.TokenBucket.attach(call % 1000 ? handle : structuredClone(handle)).tryAcquire();
  await collectGarbage();
  expect(process.memoryUsage().heapUsed - before).toBeLessThan(5e6);
  expect(bucket.stats()).toEqual({ allowed: 1000, denied: 999_000, waiting: 0 });
});
