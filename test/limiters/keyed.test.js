import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { memoryCeiling, tableOf } from '../support/buckets.js';
import { seeded, sum } from '../support/threads.js';

const make = (options) => tableOf({ capacity: 1, rate: 1, ...options });

describe('keys', () => {
  test('that differ in any way are different', () => {
    const long = (length, last) => 'x'.repeat(length - 1) + last;
    const keys = [
      ...['', ' ', 'a', 'A', '\0', '\0\0', 'a\0', '\0a', '__proto__', 'constructor', 'undefined'],
      ...['é', 'e\u0301', 'Ã©', '\u00e9\0', '\u0161', 'a\u0001', '😀', '😁', '\ud83d', '\ude00', '\ufffd'],
      ...['\ud83d', '\ude00', '\ufffd', 'é', '\u0169', 'i'].map((last) => long(40, last)),
      ...[20, 21, 10_000, 16_384, 16_385, 32_768, 32_769, 2 ** 20].flatMap((length) => [
        long(length, 'a'),
        long(length, 'b'),
      ]),
      `a${long(2 ** 20, 'a')}`,
      `b${long(2 ** 20, 'a')}`,
      ...[0, 1, -1, 0.5, 2 ** 32, 2 ** 32 + 1, 2 ** 52, 2 ** 52 + 1, 2 ** 53 - 1, 2 ** 53 - 2, 1e21, 5e-324],
      '9007199254740993',
      ...['00', '01', '1.0', '+1', '-0', '1 ', '1:', '0x1', '1e0', '\u0001\0\0\0\0\0\0', '１'],
    ];
    const { table } = make();
    expect(keys.filter((key) => !table.tryAcquire(key))).toEqual([]);
    expect(keys.filter((key) => table.tryAcquire(key))).toEqual([]);
    expect(sum(table.tryAcquireMany(keys))).toBe(0);
  });

  test('are the same as a number and as its text', () => {
    const { table } = make();
    const numbers = fc.oneof(
      fc.double({ noNaN: true, noDefaultInfinity: true }),
      fc.maxSafeInteger(),
      fc.nat(),
      fc.nat(20).map((step) => 2 ** 53 - 10 + step),
    );
    const property = fc.property(numbers, (key) => {
      table.reset(key);
      expect([table.tryAcquire(key), table.tryAcquire(String(key))]).toEqual([true, false]);
    });
    fc.assert(property, { seed: 1, numRuns: 3000, examples: [[-0]] });
  });

  test.each([undefined, null, NaN, Infinity, 1n, {}, ['a'], true])('cannot be %o', async (key) => {
    const { table } = make();
    for (const verb of ['tryAcquire', 'consume', 'forKey', 'reset', 'getAvailableTokens']) {
      expect(() => table[verb](key)).toThrow(TypeError);
    }
    await expect(table.acquire(key)).rejects.toThrow(/^key must be a string or a finite number; got/);
    expect(() => table.tryAcquireMany(['fine', key])).toThrow(TypeError);
    expect(table.stats()).toMatchObject({ allowed: 0, denied: 0, keys: 0 });
  });
});

test('refuses bad options and batches', () => {
  expect(() => make({ initialTokens: 0 })).toThrow(/Unknown option 'initialTokens'/);
  for (const maxKeys of [0, 1.5, 1e9, NaN]) expect(() => make({ maxKeys })).toThrow(/^maxKeys must be/);
  for (const keys of ['abc', new Set([1]), undefined])
    expect(() => make().table.tryAcquireMany(keys)).toThrow(/^keys must be/);
});

test('a batch answers as single calls in that order would', () => {
  const key = fc.oneof(
    fc.nat(40),
    fc.nat(5000),
    fc.nat(40).map(String),
    fc.string({ unit: 'binary', maxLength: 30 }),
  );
  const batches = fc.array(
    fc.tuple(fc.array(key, { maxLength: 2500, size: 'max' }), fc.constantFrom(0, 0.5, 1, 2, 4), fc.nat(1500)),
  );
  const property = fc.property(batches, (steps) => {
    const [together, apart] = [
      make({ capacity: 3, maxKeys: 50_000 }),
      make({ capacity: 3, maxKeys: 50_000 }),
    ];
    for (const [keys, cost, ms] of steps) {
      together.advance(ms);
      apart.advance(ms);
      const expected = keys.map((key) => Number(apart.table.tryAcquire(key, cost)));
      expect(together.table.tryAcquireMany(keys, cost).join('')).toBe(expected.join(''));
    }
    const { allowed, denied } = apart.table.stats();
    expect(together.table.stats()).toMatchObject({ allowed, denied });
  });
  fc.assert(property, { seed: 2, numRuns: 15 });
  expect(make().table.tryAcquireMany(Uint32Array.of(1, 2 ** 32 - 1, 1))).toEqual(Uint8Array.of(1, 1, 0));
  expect(make().table.tryAcquireMany(Float64Array.of(1, -1, 0.5, 1))).toEqual(Uint8Array.of(1, 1, 1, 0));
});

test('answers match a map of buckets through growth, forgetting, clearing and changes of limit', () => {
  const { table, advance } = make({ capacity: 3, rate: 1, maxKeys: 200_000 });
  const random = seeded(3);
  const emptyAt = new Map();
  let [made, rate, wrong] = [10_000, 1, 0];
  for (let call = 0; call < 600_000; call++) {
    if (call % 100 === 0) {
      advance(4);
      made += 4 * rate;
    }
    if (call % 50_000 === 0) {
      rate = 3 - rate;
      table.reconfigure({ rate });
    }
    if (call === 400_000) {
      table.clear();
      emptyAt.clear();
    }
    const key = Math.floor(300_000 ** random());
    const after = Math.max(emptyAt.get(key) ?? 0, made - 3000) + 1000;
    if (after <= made) emptyAt.set(key, after);
    if (table.tryAcquire(key) !== after <= made) wrong++;
  }
  expect(wrong).toBe(0);
  expect(table.stats().keys).toBeLessThan(emptyAt.size / 2);
});

describe('memory', () => {
  test.each([1, 1000, 65_537, 1_000_000])('a first load of maxKeys = %s is not crowded', (maxKeys) => {
    const { table } = make({ maxKeys });
    const keys = Uint32Array.from({ length: maxKeys }, (_, index) => index);
    expect([sum(table.tryAcquireMany(keys)), sum(table.tryAcquireMany(keys))]).toEqual([maxKeys, 0]);
    expect(table.stats()).toMatchObject({ keys: maxKeys, crowded: 0 });
    expect(table.stats().bytes).toBeLessThanOrEqual(memoryCeiling(maxKeys));
  });

  test('churn with a quarter of maxKeys in debt is never crowded', () => {
    const { table, advance } = make({ maxKeys: 40_000 });
    for (let key = 0; key < 4_000_000; key++) {
      if (key % 10 === 0) advance(1);
      table.tryAcquire(key);
    }
    expect(table.stats()).toMatchObject({ allowed: 4_000_000, crowded: 0 });
  });

  test('1,000 new keys a second for 1,000 s stay under 512 KB', () => {
    const { table, advance } = make();
    for (let key = 0; key < 1_000_000; key++) {
      advance(1);
      table.tryAcquire(`client-${key}`);
    }
    expect(table.stats()).toMatchObject({ allowed: 1_000_000, crowded: 0 });
    expect(table.stats().bytes).toBeLessThan(512 * 1024);
  });

  test('1,000 small tables work side by side', () => {
    const tables = Array.from({ length: 1000 }, (_, index) => make({ capacity: index + 1 }).table);
    for (const table of tables) table.tryAcquire('key');
    expect(tables.every((table, index) => table.getAvailableTokens('key') === index)).toBe(true);
  });
});

describe('under a flood of 20 × maxKeys', () => {
  const maxKeys = 20_000;
  const flood = (table, from = 0) => {
    for (let key = from; key < from + 20 * maxKeys; key++) table.tryAcquire(key);
  };

  test('a drained key stays drained, no key gains, and memory stays under the ceiling', () => {
    const { table } = make({ capacity: 5, maxKeys });
    const keys = Array.from({ length: 500 }, (_, index) => `user-${index}`);
    for (const [index, key] of keys.entries()) table.tryAcquire(key, 1 + (index % 5));
    flood(table);
    expect(keys.filter((key, index) => table.getAvailableTokens(key) > 4 - (index % 5))).toEqual([]);
    expect(table.stats().crowded).toBeGreaterThan(0);
    expect(table.stats().bytes).toBeLessThanOrEqual(memoryCeiling(maxKeys));
  });

  test('reset, clear and time each fill a key that shares a debt', () => {
    const { table, advance } = make({ maxKeys });
    flood(table);
    expect(table.tryAcquire('a')).toBe(false);
    table.reset('a');
    expect([table.tryAcquire('a'), table.tryAcquire('a')]).toEqual([true, false]);
    table.clear();
    expect([table.stats().keys, table.tryAcquire('a'), table.tryAcquire('b')]).toEqual([0, true, true]);
    flood(table);
    advance(1000);
    expect(table.tryAcquire('c')).toBe(true);
  });

  test('an evicted key with its own limit gains nothing from a change of rate', () => {
    const { table, advance } = make({ capacity: 5, maxKeys });
    const own = table.forKey('own', { capacity: 1000, rate: 1 });
    own.tryAcquire(1000);
    advance(10_000);
    flood(table);
    table.reconfigure({ rate: 0.001 });
    expect(own.getAvailableTokens()).toBeLessThanOrEqual(10);
  });
});

describe('a key with a limit of its own', () => {
  test.each([
    [
      { capacity: 20, rate: 5 },
      { capacity: 2000, rate: 500 },
    ],
    [
      { capacity: 20, rate: 5 },
      { capacity: 20_000, rate: 0.005 },
    ],
    [
      { capacity: 100, rate: 1500 },
      { capacity: 7, rate: 1_234_567 },
    ],
    [
      { capacity: 1e6, rate: 1, per: 'hour' },
      { capacity: 1e9, rate: 0.001, per: 'hour' },
    ],
    [
      { capacity: 1e6, rate: 1.25e6 },
      { capacity: 1e8, rate: 3e8 },
    ],
    [
      { capacity: 3000, rate: 3, per: 'day' },
      { capacity: 3, rate: 7, per: 'hour' },
    ],
  ])('in a table of %o keeps %o', (tableLimit, limit) => {
    const { table, advance } = make(tableLimit);
    const own = table.forKey('own', limit);
    const { capacity, rate, per } = own;
    expect([own.getAvailableTokens(), own.tryAcquire(capacity), own.tryAcquire()]).toEqual([
      capacity,
      true,
      false,
    ]);
    const cost = capacity >= 1e8 && rate >= 1 ? 1500 : 1;
    const msEach = (cost * per) / rate;
    const rounds = Math.min(2000, Math.floor(3e11 / msEach));
    let taken = 0;
    for (let round = 0; round < rounds; round++) {
      advance(msEach);
      while (own.tryAcquire(cost)) taken++;
    }
    expect(Math.abs(taken - rounds)).toBeLessThanOrEqual(1 + rounds / 1000);
  });

  test('gives exact times, and fractions add up', () => {
    const own = make({ capacity: 20, rate: 5 }).table.forKey('own', { capacity: 3, rate: 3 });
    for (let call = 0; call < 30; call++) expect(own.tryAcquire(0.1)).toBe(true);
    expect(own.consume(3)).toEqual({ allowed: false, remaining: 0, retryAfterMs: 1000, resetAfterMs: 1000 });
    expect(own.consume(4).retryAfterMs).toBe(Infinity);
    expect(String(own)).toBe('KeyBucket { capacity: 3, rate: 3 per 1000 ms, tokens: 0 }');
  });

  test('keeps it through churn, without keeping the churn', () => {
    const { table, advance } = make();
    const limit = { capacity: 1000, rate: 1 };
    table.forKey('own', limit).tryAcquire(1000);
    for (let key = 0; key < 300_000; key++) {
      advance(1);
      table.tryAcquire(key);
    }
    expect(table.forKey('own', limit).getAvailableTokens()).toBe(300);
    expect(table.stats().bytes).toBeLessThan(512 * 1024);
  });

  test("keeps its tokens when the table's limit changes", () => {
    const { table, advance } = make({ capacity: 10, rate: 10 });
    const own = table.forKey('own', { capacity: 100, rate: 1 });
    own.tryAcquire(90);
    for (const rate of [0.01, 10_000]) {
      table.reconfigure({ rate });
      advance(1000);
    }
    expect(own.getAvailableTokens()).toBe(12);
  });

  test("has a bucket apart from the table's, but shares the key's pause", () => {
    const { table } = make({ capacity: 10, rate: 10 });
    const own = table.forKey('own', { capacity: 100, rate: 1 });
    own.tryAcquire(100);
    expect(table.consume('own')).toMatchObject({ allowed: true, remaining: 9 });
    table.reset('own');
    expect([table.getAvailableTokens('own'), own.getAvailableTokens()]).toEqual([10, 0]);
    own.reset();
    expect(own.getAvailableTokens()).toBe(100);
    table.pause('own', 5000);
    expect(own.consume()).toMatchObject({ allowed: false, remaining: 100, retryAfterMs: 5000 });
    own.pause(5000);
    expect(own.consume()).toMatchObject({ allowed: false, remaining: 0, retryAfterMs: 6000 });
  });

  test.each(['pause', 'penalize', 'refund'])("keeps its debt through the table's %s and churn", (verb) => {
    const { table, advance } = make({ capacity: 10, rate: 10, maxKeys: 100 });
    const own = table.forKey('own', { capacity: 1000, rate: 1 });
    own.tryAcquire(1000);
    table[verb]('own', 1);
    for (let key = 0; key < 30_000; key++) {
      advance(1);
      table.tryAcquire(key);
    }
    expect(own.getAvailableTokens()).toBe(30);
  });

  test('counts single tokens at 1,000 times the rate of a table that takes decades to fill', () => {
    const own = make({ capacity: 1e9, rate: 1 }).table.forKey('own', { capacity: 1e6, rate: 1000 });
    expect(own.consume().remaining).toBe(999_999);
  });

  test("may be any distance from the table's, but must be whole and well formed", () => {
    const { table } = make();
    expect(table.forKey('own', { capacity: 1e12, rate: 1, per: 'day' }).consume().remaining).toBe(1e12 - 1);
    expect(() => table.forKey('own', { capacity: 1, rate: 1, burst: 1 })).toThrow(/Unknown option 'burst'/);
    expect(() => table.forKey('own', { rate: 1 })).toThrow(/^capacity/);
  });
});
