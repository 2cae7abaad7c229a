// Files as a power cut may leave them. A hang or a trap in the kernel fails these tests by itself.
import { readFileSync } from 'node:fs';
import { TokenBucket } from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';
import { beforeEach, describe, expect, test } from 'vitest';
import {
  afterExit,
  asAnotherProcess,
  catchWarnings,
  DAY,
  fileOf,
  fromEarlierBoot,
  headerOf,
  inodeOf,
  MEMORY,
  newPath,
  openTable,
  range,
  slowLimits,
} from './support.js';

const PAGE = 4096;
const KEYS = range(1500);
const LIMITS = slowLimits(10);
const OPTIONS = { maxKeys: 8000 };

let warnings;
beforeEach(() => {
  warnings = catchWarnings();
});

/** Numbers from 0 up to 1, the same for the same seed. */
function seeded(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}

const zeroed = (bytes, at, length) => Buffer.from(bytes).fill(0, at, at + length);

function scramble(bytes, at, length, random) {
  for (let index = at; index < at + length; index += 4) bytes.writeUInt32LE(random() * 2 ** 32, index);
}

/** The file at three moments. By the nth, each of the first n thirds of the keys has spent n tokens. */
function history(limit) {
  const path = newPath();
  const table = openTable(path, { ...limit, ...OPTIONS });
  return [1, 2, 3].map((moment) => {
    for (const key of KEYS.slice(0, moment * 500)) {
      table.tryAcquire(key, table.getAvailableTokens(key) - (10 - moment));
      if (key % 4 === 0) table.forKey(key, LIMITS.rolling).tryAcquire();
      if (key % 50 === 0) table.block(`blocked ${key}`, DAY);
    }
    return readFileSync(path);
  });
}

const tokensOf = (table) => KEYS.map((key) => table.getAvailableTokens(key));

/** A table must take new keys, records and changes, and count them exactly. */
function expectToWork(table) {
  const fresh = range(600).map((key) => `fresh ${key}`);
  for (const own of [undefined, LIMITS.rolling]) {
    const answers = fresh.map((key) => [10, 1].map((cost) => table.forKey(key, own).tryAcquire(cost)).join());
    expect(new Set(answers)).toEqual(new Set(['true,false']));
  }
  table.reconfigure({ blockMs: 1 });
  table.clear();
}

describe.each(Object.entries(LIMITS))('under a %s limit', (_form, limit) => {
  const open = (bytes) => openTable(fileOf(bytes), { ...limit, ...OPTIONS });

  test('with pages stale, zeroed and random, no key has spent more than it did, and most keep their state', () => {
    const moments = history(limit);
    const last = moments[2];
    for (const seed of range(16)) {
      const random = seeded(seed);
      const share = [0.02, 0.1, 0.5, 1][seed % 4];
      const bytes = Buffer.from(last);
      for (let at = MEMORY; at < bytes.length - PAGE; at += PAGE) {
        const kind = random() < share ? Math.floor(random() * 4) : -1;
        if (kind === 3) scramble(bytes, at, PAGE, random);
        else if (kind === 2) bytes.fill(0, at, at + PAGE);
        else if (kind >= 0) moments[kind].copy(bytes, at, at, at + PAGE);
      }
      // Half of the files do not say that the machine has restarted, so the damage must be found.
      const table = open(seed < 8 ? bytes : fromEarlierBoot(bytes));
      const tokens = tokensOf(table);
      expect(Math.min(...tokens), `seed ${seed}`).toBeGreaterThanOrEqual(7);
      const kept = tokens.filter((left) => left === 7).length / KEYS.length;
      expect(kept, `seed ${seed}`).toBeGreaterThanOrEqual(share < 0.5 ? 0.5 : 0);
      expectToWork(table);
    }
  });

  test('with a few words random, it opens and answers', () => {
    const last = history(limit)[2];
    const used = range(last.length / 8).filter(
      (word) => word * 8 >= MEMORY && last.readBigInt64LE(word * 8) !== 0n,
    );
    for (const seed of range(12)) {
      const random = seeded(seed);
      const bytes = Buffer.from(last);
      // The first words in use are the globals and the heap, where one wrong word matters most.
      const word = used[Math.floor(random() * (seed % 2 ? 40 : used.length))];
      scramble(bytes, word * 8, 8, random);
      const table = open(bytes);
      expect(tokensOf(table).filter((left) => left === 7).length, `seed ${seed}`).toBeGreaterThan(1400);
      for (const key of range(600)) table.forKey(key, LIMITS.rolling).tryAcquire();
      table.clear();
    }
  });

  test('no key is lost with either header, the globals, the heap or the directory', () => {
    const last = history(limit)[2];
    const { directory, sharedDebts } = headerOf(last).layout;
    const places = [
      [0, PAGE],
      [last.length - PAGE, PAGE],
      [MEMORY, PAGE],
      [MEMORY + PAGE, PAGE],
      [MEMORY + directory, sharedDebts - directory],
      [0, MEMORY + sharedDebts],
    ];
    for (const [at, length] of places) {
      const noisy = Buffer.from(last);
      scramble(noisy, at, length, seeded(at));
      for (const table of [zeroed(last, at, length), noisy].map(open)) {
        expect(new Set(tokensOf(table)), `at ${at}`).toEqual(new Set([7]));
        expect(table.tryAcquire('blocked 50')).toBe(false);
      }
    }
  });

  test('a single bucket whose page is lost starts full, with a warning', () => {
    const path = newPath();
    new TokenBucket({ ...limit, store: sharedFile(path) }).tryAcquire(3);
    const tokensAfter = (at, seed) => {
      const bytes = readFileSync(path);
      scramble(bytes, at, PAGE, seeded(seed));
      return new TokenBucket({ ...limit, store: sharedFile(fileOf(bytes)) }).getAvailableTokens();
    };
    expect([tokensAfter(MEMORY, 0), warnings]).toEqual([7, []]);
    expect(range(20).map((seed) => tokensAfter(MEMORY + PAGE, seed))).toEqual(range(20).map(() => 10));
    expect(warnings[0]).toMatch(/^ATOMIC_BUCKET_FILE_DAMAGED: /);
  });
});

test('a lost page of groups loses the keys in it and no others, with a warning', () => {
  const last = history(LIMITS.bucket)[2];
  const at = MEMORY + headerOf(last).layout.area + PAGE;
  const bitsSet = (number) => number.toString(2).replaceAll('0', '').length;
  const slots = range(16).reduce(
    (sum, group) => sum + bitsSet(last.readUInt16LE(at + group * 256) & 0x7fff),
    0,
  );
  const table = openTable(fileOf(zeroed(last, at, PAGE)), { ...LIMITS.bucket, ...OPTIONS });
  expect(table.stats().keys).toBe(1500 + 375 + 30 - slots);
  expect(warnings).toEqual([expect.stringMatching(/^ATOMIC_BUCKET_FILE_DAMAGED: /)]);
});

test('a key is kept whose new group was written, when nothing that leads to that group was', () => {
  const path = newPath();
  const table = openTable(path, { ...LIMITS.bucket, ...OPTIONS });
  const before = readFileSync(path);
  for (const key of KEYS) table.tryAcquire(key, 3);
  const at = MEMORY + headerOf(before).layout.area + PAGE;
  readFileSync(path).copy(before, at, at, before.length - PAGE);
  const tokens = tokensOf(openTable(fileOf(fromEarlierBoot(before)), { ...LIMITS.bucket, ...OPTIONS }));
  expect(tokens.filter((left) => left === 7).length).toBeGreaterThan(1200);
});

test('noise where no key has been yet does no harm', () => {
  const path = newPath();
  openTable(path, { ...LIMITS.bucket, ...OPTIONS });
  const bytes = readFileSync(path);
  const { area, end } = headerOf(bytes).layout;
  scramble(bytes, MEMORY + area + PAGE, end - area - PAGE, seeded(1));
  expectToWork(openTable(fileOf(bytes), { ...LIMITS.bucket, ...OPTIONS }));
});

test("a deploy's limit holds though only the header was written before the power cut", () => {
  const path = newPath();
  openTable(path, slowLimits(10).fixed).tryAcquire('key', 2);
  const before = readFileSync(path);
  asAnotherProcess();
  openTable(path, slowLimits(5).fixed);
  readFileSync(path).copy(before, 0, 0, PAGE);
  expect(openTable(fileOf(fromEarlierBoot(before)), slowLimits(5).fixed).getAvailableTokens('key')).toBe(3);
});

test('nodes that a killed process has leaked come back when the file is next opened by itself', () => {
  const path = newPath();
  const table = openTable(path, LIMITS.rolling);
  for (const key of range(500)) table.tryAcquire(key);
  table.clear();
  table.tryAcquire('kept');
  const FREE_NODES = 320;
  const leaky = fileOf(zeroed(readFileSync(path), MEMORY + FREE_NODES, 4));
  const [inode, sound] = [inodeOf(leaky), openTable(afterExit(path), LIMITS.rolling)];
  const mended = openTable(leaky, LIMITS.rolling);
  expect(inodeOf(leaky)).not.toBe(inode);
  expect(mended.stats().bytes).toBeLessThan(sound.stats().bytes - 499 * 64);
  expect([mended.getAvailableTokens('kept'), warnings]).toEqual([9, []]);
});
