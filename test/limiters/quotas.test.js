import { KeyedTokenBucket, TokenBucket } from 'atomic-bucket';
import { describe, expect, onTestFinished, test } from 'vitest';
import { onSystemClocks } from '../reference/worlds.js';
import { countTrue, DAY, HOUR, MINUTE, single, tableOf } from '../support/buckets.js';

/** A limit as a single limiter, as a table's and as a key's own, on clocks that start at a date. */
const PLACES = {
  'a single limiter': (world, limit) => world.single(limit),
  'a table': (world, limit) => world.table(limit).forKey('key'),
  'an own limit': (world, limit) => world.table({ capacity: 1, rate: 1 }).forKey('key', limit),
};

describe.each(Object.entries(PLACES))('a fixed window in %s', (_, place) => {
  function startAt(date, limit) {
    const world = onSystemClocks(Date.parse(date));
    onTestFinished(world.close);
    return { ...world, window: place(world, { quota: 3, ...limit }) };
  }

  test.each([
    ['a day in UTC', '2025-06-01T00:00Z', { per: 'day' }, 24 * HOUR],
    ['a day in Kathmandu', '2025-06-01T00:00+05:45', { per: 'day', timeZone: 'Asia/Kathmandu' }, 24 * HOUR],
    [
      'the day that clocks go forward',
      '2025-03-09T00:00-05:00',
      { per: 'day', timeZone: 'America/New_York' },
      23 * HOUR,
    ],
    [
      'the day that clocks go back',
      '2025-11-02T00:00-04:00',
      { per: 'day', timeZone: 'America/New_York' },
      25 * HOUR,
    ],
    [
      'a day with no midnight',
      '2018-11-04T01:00-02:00',
      { per: 'day', timeZone: 'America/Sao_Paulo' },
      23 * HOUR,
    ],
    [
      'a day with two midnights',
      '2024-11-03T00:00-04:00',
      { per: 'day', timeZone: 'America/Havana' },
      25 * HOUR,
    ],
    [
      'the day before one that was skipped',
      '2011-12-29T00:00-10:00',
      { per: 'day', timeZone: 'Pacific/Apia' },
      24 * HOUR,
    ],
    ['February in a leap year', '2024-02-01T00:00Z', { per: 'month' }, 29 * DAY],
    ['February in 2100', '2100-02-01T00:00Z', { per: 'month' }, 28 * DAY],
    ['December', '2024-12-01T00:00+09:00', { per: 'month', timeZone: 'Asia/Tokyo' }, 31 * DAY],
    ['March in Paris', '2025-03-01T00:00+01:00', { per: 'month', timeZone: 'Europe/Paris' }, 31 * DAY - HOUR],
  ])('begins and ends to the millisecond with %s', (_title, start, limit, length) => {
    const { window, advance } = startAt(new Date(Date.parse(start) - 1).toISOString(), limit);
    expect(window.consume(3)).toMatchObject({ allowed: true, resetAfterMs: 1 });
    advance(1);
    expect(window.consume(3)).toMatchObject({ allowed: true, resetAfterMs: length });
    advance(length - 1);
    expect(window.consume()).toMatchObject({ allowed: false, retryAfterMs: 1 });
    advance(1);
    expect(window.tryAcquire(3)).toBe(true);
  });

  test('follows a wall clock that steps forward', () => {
    const { window, stepWallClock } = startAt('2025-06-01T12:00Z', { per: 'day' });
    window.tryAcquire(3);
    stepWallClock(11 * HOUR);
    expect(window.consume().retryAfterMs).toBe(HOUR);
    stepWallClock(HOUR);
    expect(window.getAvailableTokens()).toBe(3);
  });

  test('gains nothing from a wall clock that steps to and fro over midnight', () => {
    const { window, stepWallClock } = startAt('2025-06-01T23:59:30Z', { per: 'day' });
    let admitted = 0;
    for (let step = 0; step < 10; step++) {
      admitted += countTrue(5, () => window.tryAcquire());
      stepWallClock(step % 2 ? -MINUTE : MINUTE);
    }
    expect(admitted).toBe(6);
    expect(window.consume().retryAfterMs).toBe(DAY + 30_000);
  });

  test('is not locked for a year by a wall clock that was a year ahead', () => {
    const { window, stepWallClock, advance } = startAt('2026-06-01T12:00Z', { per: 'day' });
    window.tryAcquire(3);
    stepWallClock(-365 * DAY);
    expect(window.consume()).toMatchObject({ allowed: false, retryAfterMs: 12 * HOUR });
    advance(12 * HOUR);
    expect(window.getAvailableTokens()).toBe(3);
  });

  test('carries a penalty through months of any length', () => {
    const { window, advance } = startAt('2024-01-31T00:00Z', { per: 'month' });
    window.penalize(10);
    expect(window.consume()).toMatchObject({ retryAfterMs: 61 * DAY, resetAfterMs: 91 * DAY });
    advance(61 * DAY);
    expect(window.getAvailableTokens()).toBe(2);
  });

  test('keeps a block to its length when the wall clock steps', () => {
    const { window, stepWallClock } = startAt('2025-06-01T12:00Z', { per: 'day' });
    window.block(MINUTE);
    stepWallClock(2 * DAY);
    expect(window.consume()).toMatchObject({ allowed: false, retryAfterMs: MINUTE });
  });
});

describe('a rolling window', () => {
  test('gives each token back no sooner than per, and at most 2% later', () => {
    const { bucket, advance } = single({ quota: 1000, per: 'second', rolling: true });
    for (let ms = 0; ms < 2100; ms++) {
      if (ms < 1000) bucket.tryAcquire();
      const taken = Math.min(ms + 1, 1000);
      const returned = bucket.getAvailableTokens() - (1000 - taken);
      const takenBy = (time) => Math.min(Math.max(time + 1, 0), 1000);
      expect(returned).toBeLessThanOrEqual(takenBy(ms - 1000));
      expect(returned).toBeGreaterThanOrEqual(takenBy(ms - 1020));
      advance(1);
    }
  });

  test('takes at most 1 KB a key, whatever the quota', () => {
    const { table, advance } = tableOf({ quota: 1e12, per: 'second', rolling: true });
    const keys = Array.from({ length: 500 }, (_, key) => key);
    const { bytes } = table.stats();
    for (let ms = 0; ms < 3000; ms += 7) {
      table.tryAcquireMany(keys, 1 + ms);
      advance(7);
    }
    expect(table.stats()).toMatchObject({ denied: 0, crowded: 0 });
    expect((table.stats().bytes - bytes) / keys.length).toBeLessThanOrEqual(1024);
  });
});

describe.each([false, true])('a quota with rolling %s', (rolling) => {
  const make = (options) => single({ per: 'minute', rolling, ...options }).bucket;

  test('counts single tokens and millionths of 1e12', () => {
    const bucket = make({ quota: 1e12 });
    expect(bucket.consume().remaining).toBe(1e12 - 1);
    expect([bucket.tryAcquire(1e12 - 2), bucket.tryAcquire(0.999999), bucket.tryAcquire(1e-9)]).toEqual([
      true,
      true,
      true,
    ]);
    expect(bucket.tryAcquire(1e-9)).toBe(false);
  });

  test('starts with initialTokens, and gives the quota from both getters', () => {
    const bucket = make({ quota: 5, initialTokens: 2 });
    expect([bucket.getAvailableTokens(), bucket.capacity, bucket.rate, bucket.per]).toEqual([
      2,
      5,
      5,
      MINUTE,
    ]);
  });

  test('refuses a debt too deep to hold, a reserve, and a change of shape, and changes nothing', () => {
    const bucket = make({ quota: 5 });
    expect(() => bucket.penalize(1e300)).toThrow(/hold the debt/);
    expect(() => bucket.reserve()).toThrow(/A quota has no reserve/);
    expect(() => bucket.reconfigure({ quota: 1, per: 'day' })).toThrow(/cannot change a quota's per/);
    expect(() => bucket.reconfigure({ quota: 1, rolling: !rolling })).toThrow(
      /cannot change a quota's .*form/,
    );
    expect(() => bucket.reconfigure({ capacity: 1, rate: 1 })).toThrow(/cannot change the form/);
    expect([bucket.getAvailableTokens(), bucket.capacity]).toEqual([5, 5]);
  });
});

test.each([
  [{ quota: 5, rate: 1, per: 'day' }, TypeError, /^quota cannot be set beside rate/],
  [{ quota: 5, capacity: 1, per: 'day' }, TypeError, /^quota cannot be set beside capacity/],
  [{ quota: 5 }, TypeError, /^quota needs per/],
  [{ quota: -1, per: 'day' }, RangeError, /^quota must be from 0 to 1e12; got -1/],
  [{ quota: NaN, per: 'day' }, RangeError, /^quota must be/],
  [{ quota: '5', per: 'day' }, TypeError, /^quota must be a number/],
  [{ quota: 5, per: 'week' }, RangeError, /^per must be .*'month'.*got 'week'/],
  [{ quota: 5, per: 0.5 }, RangeError, /^per must be .*whole milliseconds/],
  [
    { quota: 5, per: 'day', timeZone: 'Mars/Olympus' },
    RangeError,
    /^timeZone must be an IANA .*'Mars\/Olympus'/,
  ],
  [{ quota: 5, per: 'day', timeZone: 1 }, TypeError, /^timeZone must be/],
  [
    { quota: 5, per: 'hour', timeZone: 'Europe/Paris' },
    TypeError,
    /^timeZone is only for .*'day' or 'month'/,
  ],
  [
    { quota: 5, per: 'day', rolling: true, timeZone: 'UTC' },
    TypeError,
    /^timeZone is only for a fixed window/,
  ],
  [{ quota: 5, per: 'month', rolling: true }, RangeError, /rolling window cannot be a 'month'/],
  [{ quota: 5, per: 'day', rolling: 'yes' }, TypeError, /^rolling must be true or false/],
  [{ capacity: 5, rate: 1, rolling: true }, TypeError, /^rolling needs quota/],
  [{ capacity: 5, rate: 1, per: 'month' }, TypeError, /^per: 'month' needs quota/],
  [{ capacity: 5, rate: 1, blockMs: -1 }, RangeError, /^blockMs must be/],
  [{ capacity: 5, rate: 1, blockMs: '1h' }, TypeError, /^blockMs must be/],
  [{ capacity: 5, rate: 1, name: 7 }, TypeError, /^name must be a string/],
  [{ qouta: 5, per: 'day' }, TypeError, /^Unknown option 'qouta'/],
])('%o is refused wherever a limit is taken', (limit, type, message) => {
  const { table } = tableOf({ capacity: 1, rate: 1 });
  const makers = [
    () => new TokenBucket(limit),
    () => new KeyedTokenBucket(limit),
    () => table.forKey('key', limit),
    () => table.forKey('key', [{ quota: 1, per: 'second' }, limit]),
  ];
  for (const make of makers) {
    expect(make).toThrow(type);
    expect(make).toThrow(message);
  }
});
