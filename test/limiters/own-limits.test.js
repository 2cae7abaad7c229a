import { allOf, KeyedTokenBucket } from 'atomic-bucket';
import { describe, expect, test } from 'vitest';
import { blockUntilFull, countTrue, DAY, MINUTE, tableOf, useFixedSecret } from '../support/buckets.js';

useFixedSecret();

const make = (options) => tableOf({ capacity: 10, rate: 10, ...options });

/** "So many in each period", in each form. */
const FORMS = {
  'token buckets': (amount, per) => ({ capacity: amount, rate: amount, per }),
  'fixed windows': (quota, per) => ({ quota, per }),
  'rolling windows': (quota, per) => ({ quota, per, rolling: true }),
};

describe.each(Object.entries(FORMS))('own %s', (_, limit) => {
  test('of 5 a minute and 50 a day admit 5 together, in either order and as a plan', () => {
    const { table } = make();
    const [minute, day] = [limit(5, 'minute'), limit(50, 'day')];
    const limiters = [
      allOf(table.forKey('a', minute), table.forKey('a', day)),
      allOf(table.forKey('b', day), table.forKey('b', minute)),
      table.forKey('c', [minute, day]),
    ];
    expect(limiters.map((limiter) => countTrue(10, () => limiter.tryAcquire()))).toEqual([5, 5, 5]);
    expect(table.forKey('b', day).getAvailableTokens()).toBe(45);
  });

  test('with different periods are different buckets', () => {
    const { table } = make();
    table.forKey('key', limit(100, 'minute')).tryAcquire();
    expect(table.forKey('key', limit(10, 'hour')).consume()).toMatchObject({ allowed: true, remaining: 9 });
  });

  test('keep what was spent when the amounts change, and owe nothing under a lower one', () => {
    const { table, advance } = make();
    const under = (key, amount) => table.forKey(key, limit(amount, 'day'));
    under('a', 1000).tryAcquire();
    expect(under('a', 1e6).getAvailableTokens()).toBe(999_999);
    under('b', 1000).tryAcquire(400);
    expect([under('b', 5000).getAvailableTokens(), under('b', 100).tryAcquire()]).toEqual([4600, false]);
    expect(under('b', 1000).getAvailableTokens()).toBe(600);
    under('b', 100).tryAcquire();
    advance(DAY);
    expect(under('b', 100).getAvailableTokens()).toBe(100);
  });

  test("keep their bound beside a call under the table's limit every five minutes", () => {
    const { table, advance } = make();
    const own = table.forKey('key', limit(1000, 'day'));
    let admitted = 0;
    for (let round = 0; round < 10; round++) {
      advance(round === 0 ? 0 : 5 * MINUTE);
      table.tryAcquire('key');
      admitted += countTrue(1000, () => own.tryAcquire());
    }
    // A bucket has gained 31 in those 45 minutes.
    expect(admitted).toBe('rate' in limit(1, 'day') ? 1031 : 1000);
  });

  test('for one-off keys stay small and exact beside a customer on a slow plan', () => {
    const { table, advance } = make();
    const customer = table.forKey('customer', limit(3000, 30 * DAY));
    customer.tryAcquire(3000);
    const oneOff = limit(20, 20_000);
    const admitted = countTrue(100_000, (key) => {
      advance(DAY / 1e6);
      return table.forKey(key, oneOff).tryAcquire(20);
    });
    expect([admitted, customer.getAvailableTokens()]).toEqual([100_000, 'rate' in oneOff ? 10 : 0]);
    expect(table.stats().crowded).toBe(0);
    expect(table.stats().bytes).toBeLessThan(1024 * 1024);
  });

  test('that differ only in their amounts cannot be in one plan, unless they have names', () => {
    const { table } = make();
    const [small, large] = [limit(5, 'day'), limit(50, 'day')];
    expect(() => table.forKey('key', [small, large])).toThrow(/differ only in their amounts.*name/);
    expect(() => allOf(table.forKey(1, small), table.forKey('1', large))).toThrow(
      /differ only in their amounts/,
    );
    const { limits } = table.forKey('key', [small, { ...large, name: 'large' }]).consume();
    expect(limits).toMatchObject([{ remaining: 4 }, { name: 'large', remaining: 49 }]);
  });
});

test('a few evictions among many paused keys leave new keys their tokens', () => {
  const maxKeys = 40_000;
  const { table, advance } = make({ maxKeys });
  const plan = { capacity: 100, rate: 1 };
  for (let key = 0; key < 5 * maxKeys; key++) table.tryAcquire(key);
  advance(MINUTE);
  const paused = blockUntilFull((key) => table.forKey(`paused-${key}`, plan).pause(DAY));
  const { crowded } = table.stats();
  for (let key = 0; table.stats().crowded < crowded + 115; key++)
    table.forKey(`new-${key}`, plan).tryAcquire();
  expect(paused).toBeGreaterThan(1000);
  expect(countTrue(10_000, (key) => table.forKey(`later-${key}`, plan).getAvailableTokens() < 99)).toBe(0);
  expect(countTrue(paused, (key) => table.forKey(`paused-${key}`, plan).tryAcquire())).toBe(0);
});

test('a plan that is refused refills at its new rate from then on', () => {
  const { table, advance } = make();
  const plan = (rate) => [
    { quota: 1000, per: 'day' },
    { capacity: 1, rate, per: 'hour' },
  ];
  table.forKey('key', plan(1)).tryAcquire();
  expect(table.forKey('key', plan(3600)).consume()).toMatchObject({ allowed: false, retryAfterMs: 1000 });
  advance(1000);
  expect(table.forKey('key', plan(3600)).tryAcquire()).toBe(true);
});

test("a reset by a thread that has never used an own limit ends that limit's pause for good", () => {
  const { table, advance } = make();
  const own = table.forKey('key', { capacity: 5, rate: 1, per: 'hour' });
  own.pause(1000);
  KeyedTokenBucket.attach(table.share()).reset('key');
  advance(1000);
  expect(own.getAvailableTokens()).toBe(5);
});
