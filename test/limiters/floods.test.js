// Quotas, own limits and blocks in a table that has too many keys.
import { describe, expect, test } from 'vitest';
import { decide, Table } from '../reference/model/limiter.js';
import { nanoseconds } from '../reference/model/units.js';
import {
  blockUntilFull,
  countTrue,
  DAY,
  HOUR,
  MINUTE,
  memoryCeiling,
  tableOf,
  useFixedSecret,
} from '../support/buckets.js';
import { seeded } from '../support/threads.js';

useFixedSecret();

const maxKeys = 2000;
/** Far more keys than even the smallest table has slots for. */
const FLOOD = 30_000;

const LIMITS = {
  'token bucket': { capacity: 5, rate: 5, per: 'minute' },
  'fixed window': { quota: 5, per: 'minute' },
  'rolling window': { quota: 5, per: 'minute', rolling: true },
};
const CASES = Object.entries(LIMITS).flatMap(([form, limit]) => [
  [`the table's ${form}`, limit, false],
  [`an own ${form}`, limit, true],
]);

describe.each(CASES)('a flood under %s', (_, plainLimit, isOwn) => {
  function make(options) {
    const limit = { ...plainLimit, ...options };
    const { table, advance } = tableOf({ ...(isOwn ? { capacity: 1, rate: 1 } : limit), maxKeys });
    const bucket = (key) => table.forKey(key, isOwn ? limit : undefined);
    let next = 0;
    const flood = (keys, cost = 1) => countTrue(keys, () => bucket(next++).tryAcquire(cost));
    return { table, advance, bucket, flood, limit };
  }

  test('never gives a key more than the model does, and keeps to the memory ceiling', () => {
    const { table, advance, bucket, flood, limit } = make();
    const time = { now: 0n, wall: 0n };
    const model = new Table(limit, time);
    const random = seeded(5);
    let admitted = 0;
    for (let round = 0; round < 12; round++) {
      for (let user = 0; user < 150; user++) {
        const gate = model.gate(user);
        const cost = [0.5, 1, 2, 3][Math.floor(random() * 4)];
        const { remaining, allowed } = decide([gate], [cost], false).decision;
        expect(bucket(`user-${user}`).getAvailableTokens()).toBeLessThanOrEqual(remaining);
        if (!bucket(`user-${user}`).tryAcquire(cost)) continue;
        expect(allowed).toBe(true);
        gate.take(cost);
        admitted++;
      }
      flood(FLOOD / 2, 1 + (round % 3));
      const ms = Math.floor(random() * 40_000);
      advance(ms);
      time.wall = time.now += nanoseconds(ms);
    }
    expect(admitted).toBeGreaterThan(300);
    expect(table.stats().crowded).toBeGreaterThan(1000);
    expect(table.stats().bytes).toBeLessThanOrEqual(memoryCeiling(maxKeys));
  });

  test('lifts no block, pause or debt, and passes no block on', () => {
    const { advance, bucket, flood } = make();
    for (let user = 0; user < 50; user++) {
      bucket(`blocked-${user}`).block(Infinity);
      bucket(`paused-${user}`).pause(DAY);
    }
    flood(FLOOD);
    advance(2 * MINUTE);
    expect(countTrue(2000, (user) => bucket(`innocent-${user}`).peek(5).allowed)).toBe(2000);
    for (let user = 0; user < 50; user++) bucket(`penalized-${user}`).penalize(15);
    flood(FLOOD);
    advance(MINUTE - 1);
    for (let user = 0; user < 50; user++) {
      expect(bucket(`blocked-${user}`).consume().retryAfterMs).toBe(Infinity);
      expect(bucket(`paused-${user}`).consume().retryAfterMs).toBeGreaterThan(DAY - 3 * MINUTE);
      // A rolling window gives a penalty back whole, as it does any take.
      expect(bucket(`penalized-${user}`).consume().retryAfterMs).toBeGreaterThan(
        plainLimit.rolling ? 0 : MINUTE,
      );
    }
  });

  test.each([0, 20_000, 45_000])('starts no blockMs for a key that kept its limit, %s ms later', (ms) => {
    const { advance, bucket, flood } = make({ blockMs: DAY });
    // The first keys are evicted when most of their time has passed, so their debt outlives them in others.
    flood(FLOOD, 3);
    advance(ms);
    flood(FLOOD, 4);
    for (let call = 0; call < 5; call++) {
      for (let user = 0; user < 100; user++) bucket(`innocent-${user}`).tryAcquire();
      advance(6000);
    }
    expect(countTrue(100, (user) => bucket(`innocent-${user}`).peek().retryAfterMs > HOUR)).toBe(0);
  });

  test('of refused keys blocks at most a quarter of maxKeys, and leaves room for block', () => {
    const { advance, bucket } = make({ blockMs: HOUR });
    const isBlockedOnRefusal = (key) =>
      bucket(key).tryAcquire(5) && bucket(key).consume().retryAfterMs === HOUR;
    const blocked = countTrue(maxKeys, isBlockedOnRefusal);
    expect(blocked).toBeLessThanOrEqual(maxKeys / 4);
    expect(blocked).toBeGreaterThanOrEqual(maxKeys / 4 - 1);
    bucket('by hand').block(DAY);
    advance(HOUR);
    expect(countTrue(200, (key) => isBlockedOnRefusal(`later-${key}`))).toBe(200);
    expect(bucket('by hand').tryAcquire()).toBe(false);
  });

  test('of calls to block ends in an error, and the table still serves other keys', () => {
    const { table, advance, bucket } = make();
    const fitted = blockUntilFull((key) => bucket(key).block(HOUR));
    expect(fitted).toBeGreaterThan(maxKeys / 2);
    expect(() => bucket('one more').block(HOUR)).toThrow(/no room left to block this key. Raise maxKeys/);
    expect(() => bucket('one more').pause(HOUR)).toThrow(/no room left/);
    expect(bucket('one more').consume()).toMatchObject({ allowed: true, remaining: 4 });
    expect(countTrue(fitted, (key) => bucket(key).tryAcquire())).toBe(0);
    expect(table.stats().bytes).toBeLessThanOrEqual(memoryCeiling(maxKeys));
    advance(HOUR);
    expect(blockUntilFull((key) => bucket(`second-${key}`).block(HOUR))).toBeGreaterThan(fitted * 0.8);
    table.clear();
    expect(blockUntilFull((key) => bucket(`third-${key}`).block(HOUR))).toBeGreaterThan(fitted * 0.8);
  });
});

describe.each([
  { capacity: 1000, rate: 1000, per: 30 * DAY },
  { quota: 1000, per: 'month' },
  { quota: 1000, per: 30 * DAY, rolling: true },
])('after a flood under the slow plan %o', (slow) => {
  function flooded() {
    const made = tableOf({ capacity: 5, rate: 5, per: 'minute', maxKeys });
    for (let key = 0; key < FLOOD; key++) made.table.forKey(key, slow).tryAcquire(1000);
    expect(made.table.stats().crowded).toBeGreaterThan(1000);
    // A fixed window that starts within a millisecond of an eviction is taken to have had that debt.
    made.advance(MINUTE + 2);
    return made;
  }

  test("a faster plan's keys are full within their own time to fill", () => {
    const { table } = flooded();
    for (const fast of [undefined, ...Object.values(LIMITS)]) {
      expect(countTrue(1000, (key) => table.forKey(`fast-${key}`, fast).peek(5).allowed)).toBe(1000);
    }
    expect(countTrue(1000, (key) => table.forKey(key, slow).tryAcquire())).toBe(0);
  });

  test("a faster plan's blockMs works again by then", () => {
    const { table } = flooded();
    const login = table.forKey('guesser', { quota: 5, per: 'minute', blockMs: HOUR });
    expect(countTrue(6, () => login.tryAcquire())).toBe(5);
    expect(login.peek().retryAfterMs).toBe(HOUR);
  });
});
