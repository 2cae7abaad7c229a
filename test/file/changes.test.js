// A process opens a file with another limit, or with a larger maxKeys.
import { readFileSync } from 'node:fs';
import { Pacer, TokenBucket } from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';
import { beforeEach, describe, expect, test } from 'vitest';
import {
  afterExit,
  afterReboot,
  asAnotherProcess,
  catchWarnings,
  DAY,
  fileOf,
  HOUR,
  inodeOf,
  MINUTE,
  needingRebuild,
  newPath,
  openTable,
  range,
  slowLimits,
  stepWallClock,
  withHeader,
} from './support.js';

const FORMS = Object.keys(slowLimits(1));
const amount = (form, tokens) => (form === 'bucket' ? { capacity: tokens } : { quota: tokens });

let warnings;
let path;
beforeEach(() => {
  warnings = catchWarnings();
  path = newPath();
});

function reopen(options) {
  asAnotherProcess();
  return openTable(path, options);
}

describe.each(FORMS)('a %s limit', (form) => {
  const limitOf = (tokens) => slowLimits(tokens)[form];

  test('changes for all when an opener gives another, as reconfigure does, with a warning that names both', () => {
    const [old, inMemory] = [openTable(path, limitOf(10)), new TokenBucket(limitOf(10))];
    old.tryAcquire('key', 4);
    inMemory.tryAcquire(4);
    inMemory.reconfigure(amount(form, 7));
    const inode = inodeOf(path);
    reopen(limitOf(7));
    expect([old.capacity, old.getAvailableTokens('key')]).toEqual([7, inMemory.getAvailableTokens()]);
    expect(warnings).toEqual([expect.stringMatching(/^ATOMIC_BUCKET_LIMIT_CHANGED: \/.*: 10\b.*: 7\b/)]);
    expect(inodeOf(path)).toBe(inode);
  });

  test('keeps a live change through a restart, a reboot and a larger maxKeys, until a deploy changes it', () => {
    openTable(path, limitOf(10)).reconfigure(amount(form, 3));
    expect(reopen(limitOf(10)).capacity).toBe(3);
    path = afterReboot(path, 0, needingRebuild);
    expect(reopen(limitOf(10)).capacity).toBe(3);
    expect(reopen({ ...limitOf(10), maxKeys: 5000 }).capacity).toBe(3);
    expect(reopen(limitOf(10)).capacity).toBe(3);
    expect(reopen(limitOf(11)).capacity).toBe(11);
  });

  test('keeps what keys have spent in a larger file, and warns of those who still have the old one', () => {
    const old = openTable(path, limitOf(10));
    for (const key of range(800)) old.tryAcquire(key, key % 11);
    const larger = reopen({ ...limitOf(10), maxKeys: 50_000 });
    expect(range(800).map((key) => larger.getAvailableTokens(key))).toEqual(
      range(800).map((key) => 10 - (key % 11)),
    );
    expect(larger.stats().allowed).toBe(800);
    expect(warnings).toEqual([expect.stringMatching(/^ATOMIC_BUCKET_FILE_REPLACED: .*count apart/)]);
    for (const key of range(20_000)) larger.tryAcquire(`more ${key}`);
    expect(larger.stats().crowded).toBe(0);
    expect([old.tryAcquire(0, 10), larger.tryAcquire(0, 10)]).toEqual([true, true]);
  });

  test.each(FORMS.filter((other) => other !== form))(
    'gives way to a %s limit, and keeps blocks and own limits',
    (next) => {
      const old = openTable(path, limitOf(10));
      old.tryAcquire('key', 10);
      old.tryAcquire('blocked', 10);
      old.pause('blocked', HOUR);
      for (const own of Object.values(slowLimits(5))) old.forKey('key', own).tryAcquire(2);
      const table = reopen(slowLimits(4)[next]);
      expect([table.tryAcquire('key', 4), table.tryAcquire('key')]).toEqual([true, false]);
      expect(
        Object.values(slowLimits(5)).map((own) => table.forKey('key', own).getAvailableTokens()),
      ).toEqual([3, 3, 3]);
      expect(table.peek('blocked').retryAfterMs / HOUR).toBeCloseTo(1, 1);
      expect(table.getAvailableTokens('blocked')).toBe(4);
      expect(warnings.map((warning) => warning.split(':')[0])).toEqual([
        'ATOMIC_BUCKET_FILE_REPLACED',
        'ATOMIC_BUCKET_LIMIT_CHANGED',
      ]);
    },
  );

  test('passes the debts of evicted keys on to a larger file', () => {
    const old = openTable(path, { ...limitOf(1), maxKeys: 1 });
    for (const key of range(20_000)) old.tryAcquire(key);
    expect(old.stats().crowded).toBeGreaterThan(0);
    const spent = range(20_000).filter((key) => !old.peek(key).allowed);
    const larger = reopen({ ...limitOf(1), maxKeys: 100_000 });
    expect(spent.length).toBeGreaterThan(19_000);
    expect(spent.filter((key) => larger.tryAcquire(key))).toEqual([]);
  });
});

test('a smaller maxKeys or another name changes nothing', () => {
  const { fixed } = slowLimits(5);
  const old = openTable(path, fixed);
  reopen({ ...fixed, maxKeys: 10, name: 'api' }).tryAcquire('key');
  expect([old.getAvailableTokens('key'), warnings]).toEqual([4, []]);
});

test('nobody is warned of a new file if nobody has the old one', () => {
  openTable(path, slowLimits(5).bucket);
  openTable(afterExit(path), { ...slowLimits(5).bucket, maxKeys: 2000 });
  expect(warnings).toEqual([]);
});

test('a bucket that is too large for the steps of the file keeps its spent tokens, its debts and its pauses', () => {
  const old = openTable(path, { capacity: 10, rate: 1, per: DAY });
  old.tryAcquire('spent', 4);
  old.penalize('owing', 25);
  old.pause('paused', HOUR);
  const table = reopen({ capacity: 1e9, rate: 1, per: DAY });
  expect(['spent', 'owing', 'new'].map((key) => 1e9 - table.getAvailableTokens(key))).toEqual([4, 25, 0]);
  expect(table.peek('paused').retryAfterMs / HOUR).toBeCloseTo(25, 1);
});

test('a lower capacity in a new file makes no debt, and keeps one that there was', () => {
  const old = openTable(path, { capacity: 100, rate: 1, per: HOUR });
  old.tryAcquire('spent', 60);
  old.penalize('owing', 103);
  const table = reopen({ capacity: 10, rate: 1, per: HOUR, maxKeys: 2000 });
  expect(['spent', 'owing'].map((key) => Math.round(table.peek(key).retryAfterMs / HOUR))).toEqual([1, 4]);
});

test.each([
  [HOUR, DAY],
  [DAY, HOUR],
])(
  'what was spent in a fixed window of %s ms counts in one of %s ms, and own limits stay as they were',
  (from, to) => {
    stepWallClock(DAY - (Date.now() % DAY));
    const own = { quota: 10, per: from, name: 'own' };
    const old = openTable(path, { quota: 10, per: from });
    old.tryAcquire('key', 6);
    old.forKey('key', own).tryAcquire(3);
    const table = reopen({ quota: 20, per: to });
    const [ours, theirs] = [table.peek('key'), table.forKey('key', own).peek()];
    expect([ours.remaining, theirs.remaining]).toEqual([14, 7]);
    expect([ours, theirs].map(({ resetAfterMs }) => Math.round(resetAfterMs / HOUR))).toEqual([
      to / HOUR,
      from / HOUR,
    ]);
  },
);

test.each([
  [DAY, [7, 24 * 60 - 40]],
  [25 * MINUTE, [9, 25]],
])('takes in a rolling hour come back %s ms after they were made', (per, [remaining, minutes]) => {
  const hourly = { quota: 10, per: HOUR, rolling: true };
  openTable(path, hourly).tryAcquire('key', 2);
  path = afterReboot(path, 40 * MINUTE);
  openTable(path, hourly).tryAcquire('key');
  const table = reopen({ ...hourly, per });
  const { retryAfterMs } = table.peek('key', remaining + 1);
  expect([table.getAvailableTokens('key'), Math.round(retryAfterMs / MINUTE)]).toEqual([remaining, minutes]);
});

test("a pacer's new rate or warm-up keeps what the last caller owes", () => {
  const open = (options) => {
    asAnotherProcess();
    return new Pacer({ per: HOUR, ...options, store: sharedFile(path) });
  };
  open({ rate: 1 }).tryAcquire(4);
  expect(open({ rate: 2 }).peek().retryAfterMs / HOUR).toBeCloseTo(2, 1);
  expect(open({ rate: 4, warmupMs: 1000 }).peek().retryAfterMs / HOUR).toBeCloseTo(1, 1);
});

test('a reset still ends a pause under an own limit for good, in a new file', () => {
  const own = slowLimits(5).bucket;
  openTable(path, own).forKey('key', own).pause(HOUR);
  const table = reopen({ ...own, maxKeys: 2000 });
  table.reset('key');
  table.block('key', DAY);
  expect(table.forKey('key', own).getAvailableTokens()).toBe(5);
});

test('after an opener was killed while it changed the limit, the next applies its own, even the old one', () => {
  openTable(path, slowLimits(10).fixed).reconfigure({ quota: 99 });
  const halfChanged = fileOf(withHeader(readFileSync(path), { isChanging: true }));
  expect(openTable(halfChanged, slowLimits(10).fixed).capacity).toBe(10);
});
