// A large table starts in a small memory, and moves into its full one when that runs out or is shared.
import { expect, test } from 'vitest';
import { countTrue, DAY, HOUR, memoryCeiling, tableOf } from '../support/buckets.js';
import { otherCopy } from '../support/threads.js';

const maxKeys = 1_000_000;
const ROLLING = { quota: 5, per: 'day', rolling: true };
const OWN = { capacity: 5, rate: 1, per: 'day' };

/** Ways to add the key with a number, and how many of them outgrow the first memory. */
const LOADS = {
  'plain keys': [250_000, (table, key) => table.forKey(key)],
  'rolling windows': [100_000, (table, key) => table.forKey(key, ROLLING)],
  'own buckets': [100_000, (table, key) => table.forKey(key, OWN)],
};

/** A table with some of every kind of state, and a check that all of it is still there. */
function seededTable() {
  const { table } = tableOf({ ...OWN, maxKeys });
  const bucketsOf = (from, key) => Object.values(LOADS).map(([, bucketOf]) => bucketOf(from, `early-${key}`));
  for (let key = 0; key < 1000; key++) {
    for (const bucket of bucketsOf(table, key)) bucket.tryAcquire(1 + (key % 4));
    table.block(`blocked-${key}`, HOUR);
  }
  const expectIntact = (from = table) => {
    const isExact = (key) =>
      bucketsOf(from, key).every((bucket) => bucket.getAvailableTokens() === 4 - (key % 4)) &&
      from.peek(`blocked-${key}`).retryAfterMs === HOUR;
    expect(countTrue(1000, isExact)).toBe(1000);
    expect(from.stats().crowded).toBe(0);
    expect(from.stats().bytes).toBeLessThanOrEqual(memoryCeiling(maxKeys));
  };
  return { table, expectIntact };
}

test.each(Object.keys(LOADS))('a table that outgrows its first memory with %s loses nothing', (kind) => {
  const [keys, bucketOf] = LOADS[kind];
  const { table, expectIntact } = seededTable();
  expect(countTrue(keys, (key) => bucketOf(table, key).tryAcquire(1 + (key % 4)))).toBe(keys);
  expect(table.stats().bytes).toBeGreaterThan(memoryCeiling(65_536));
  expect(countTrue(keys, (key) => bucketOf(table, key).getAvailableTokens() === 4 - (key % 4))).toBe(keys);
  expectIntact();
});

test('a table that outgrows its first memory with blocks has room for them', () => {
  const { table, expectIntact } = seededTable();
  for (let key = 0; key < 100_000; key++) table.block(key, DAY);
  expect(countTrue(100_000, (key) => table.tryAcquire(key))).toBe(0);
  expectIntact();
});

test('a table that is shared while it is small grows under the other thread', () => {
  const { table, expectIntact } = seededTable();
  const theirs = otherCopy.KeyedTokenBucket.attach(structuredClone(table.share()));
  expect(countTrue(100_000, (key) => theirs.forKey(key, ROLLING).tryAcquire(5))).toBe(100_000);
  expect(countTrue(100_000, (key) => table.forKey(key, ROLLING).tryAcquire())).toBe(0);
  expectIntact();
  expectIntact(theirs);
});
