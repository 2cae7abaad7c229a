import { once } from 'node:events';
import { chmodSync, lstatSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';
import { allOf, KeyedTokenBucket, Pacer, TokenBucket } from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import {
  afterExit,
  asAnotherProcess,
  catchWarnings,
  HOUR,
  headerOf,
  inodeOf,
  newPath,
  openTable,
  slowLimits,
} from './support.js';

const FILE = Symbol.for('atomic-bucket.file');
const { bucket: SLOW } = slowLimits(5);

describe.each(Object.entries(slowLimits(5)))('under a %s limit', (_form, limit) => {
  test('a second opener shares what the first has spent, and its counts', () => {
    const path = newPath();
    const first = new TokenBucket({ ...limit, store: sharedFile(path) });
    first.tryAcquire(3);
    asAnotherProcess();
    const second = new TokenBucket({ ...limit, store: sharedFile(path) });
    expect([second.tryAcquire(3), second.tryAcquire(2), first.tryAcquire()]).toEqual([false, true, false]);
    expect(first.stats()).toEqual({ allowed: 2, denied: 2, waiting: 0 });
  });

  test('initialTokens counts only when the file is made', () => {
    const path = newPath();
    new TokenBucket({ ...limit, initialTokens: 3, store: sharedFile(path) }).tryAcquire();
    const later = new TokenBucket({ ...limit, initialTokens: 3, store: sharedFile(afterExit(path)) });
    expect(later.getAvailableTokens()).toBe(2);
  });

  test('keys, own limits and blocks outlive their process, in the same file', () => {
    const path = newPath();
    const table = openTable(path, limit);
    table.tryAcquire('spent', 4);
    table.forKey('spent', { ...limit, name: 'own' }).tryAcquire(2);
    table.block('blocked', HOUR);
    const copy = afterExit(path);
    const inode = inodeOf(copy);
    const later = openTable(copy, limit);
    expect(later.getAvailableTokens('spent')).toBe(1);
    expect(later.forKey('spent', { ...limit, name: 'own' }).getAvailableTokens()).toBe(3);
    expect(later.peek('blocked').retryAfterMs).toBeGreaterThan(0.9 * HOUR);
    expect(inodeOf(copy)).toBe(inode);
  });

  test('a take that is undone comes back', async () => {
    // A rolling window finds the take by its time, to within a fiftieth of `per`.
    const table = openTable(newPath(), limit.rolling ? { ...limit, per: 'minute' } : limit);
    const { rateLimit } = await import('atomic-bucket/web');
    const handle = rateLimit(
      { limiter: table, key: () => 'key', refundWhen: () => true },
      () => new Response(),
    );
    await handle(new Request('http://localhost/'));
    await vi.waitFor(() => expect(table.getAvailableTokens('key')).toBe(5));
    expect(table.stats().allowed).toBe(1);
  });
});

test('a pacer is shared, with its warm-up', () => {
  const options = { rate: 1, per: HOUR, warmupMs: 10 * HOUR };
  const inMemory = new Pacer(options);
  const path = newPath();
  for (let call = 0; call < 4; call++) {
    asAnotherProcess();
    const { waitMs } = new Pacer({ ...options, store: sharedFile(path) }).reserve();
    expect(waitMs / HOUR).toBeCloseTo(inMemory.reserve().waitMs / HOUR, 1);
  }
});

test('a file joins an allOf with limiters in memory and in other files', () => {
  const [user, site] = [
    openTable(newPath(), SLOW),
    new TokenBucket({ ...SLOW, store: sharedFile(newPath()) }),
  ];
  const all = allOf(user.forKey('a'), site, new TokenBucket(slowLimits(2).fixed));
  expect([1, 2, 3].map(() => all.tryAcquire())).toEqual([true, true, false]);
  expect([user.getAvailableTokens('a'), site.getAvailableTokens()]).toEqual([3, 3]);
});

test('the file and its folder are private, and the space for a million keys is taken at once', () => {
  const path = join(dirname(newPath()), 'new/folder/api.limits');
  new KeyedTokenBucket({ ...SLOW, store: sharedFile(path) });
  const { mode, size, blocks } = statSync(path);
  expect([mode & 0o777, statSync(dirname(path)).mode & 0o777]).toEqual([0o600, 0o700]);
  expect(headerOf(readFileSync(path)).maxKeys).toBe(1e6);
  expect(blocks * 512).toBeGreaterThanOrEqual(size);
  expect(readdirSync(dirname(path))).toEqual(['api.limits']);
});

test('a limiter names its file by an absolute path', () => {
  const path = newPath();
  const store = sharedFile(relative('.', path));
  const table = new KeyedTokenBucket({ ...SLOW, maxKeys: 1, store });
  expect([table[FILE], KeyedTokenBucket.attach(table.share())[FILE]]).toEqual([path, path]);
  expect(sharedFile(pathToFileURL(path)).path).toBe(path);
  expect([new TokenBucket(SLOW)[FILE], new KeyedTokenBucket(SLOW)[FILE]]).toEqual([undefined, undefined]);
});

test('a new file takes the place of the one that a link leads to, and keeps its mode', () => {
  catchWarnings();
  const [link, path] = [newPath(), newPath()];
  symlinkSync(path, link);
  openTable(link, SLOW).tryAcquire('key');
  chmodSync(path, 0o660);
  const inode = inodeOf(path);
  asAnotherProcess();
  expect(openTable(link, { ...SLOW, maxKeys: 2000 }).getAvailableTokens('key')).toBe(4);
  expect([lstatSync(link).isSymbolicLink(), statSync(path).mode & 0o777]).toEqual([true, 0o660]);
  expect(inodeOf(path)).not.toBe(inode);
});

describe('on one thread', () => {
  test('the same limit gives the same limiter, with one queue', async () => {
    const path = newPath();
    const [one, other] = [openTable(path, SLOW), openTable(path, SLOW)];
    one.tryAcquire('key', 5);
    const waited = one.acquire('key');
    expect(other.stats().waiting).toBe(1);
    other.reset('key');
    await waited;
  });

  test.each([{ capacity: 6 }, { blockMs: 1 }, { name: 'login' }])('another limit throws: %o', (change) => {
    const [link, path] = [newPath(), newPath()];
    const table = openTable(path, SLOW);
    symlinkSync(path, link);
    expect(() => openTable(link, { ...SLOW, ...change })).toThrow(
      /has it open as .*capacity: 5.* cannot also be/,
    );
    expect(table.capacity).toBe(5);
  });

  test('a file that was removed is made anew', () => {
    const path = newPath();
    const old = openTable(path, SLOW);
    old.tryAcquire('key');
    rmSync(path);
    expect([
      openTable(path, slowLimits(9).fixed).getAvailableTokens('key'),
      old.getAvailableTokens('key'),
    ]).toEqual([9, 4]);
  });

  test('two copies of the package share a file, and each takes the store of the other', () => {
    const require = createRequire(import.meta.url);
    const path = newPath();
    const one = new KeyedTokenBucket({
      ...SLOW,
      maxKeys: 1,
      store: require('atomic-bucket/file').sharedFile(path),
    });
    const Other = require('atomic-bucket').KeyedTokenBucket;
    one.tryAcquire('a key that is long enough for the scratch memory', 2);
    const other = new Other({ ...SLOW, store: sharedFile(path) });
    expect(other.consume('a key that is long enough for the scratch memory').remaining).toBe(2);
    expect(() => new Other({ ...SLOW, capacity: 1, store: sharedFile(path) })).toThrow(/has it open/);
  });
});

test('a thread attaches by a handle, on the same time, and never loads koffi', async () => {
  const bucket = new TokenBucket({ capacity: 5, rate: 1, per: HOUR, store: sharedFile(newPath()) });
  bucket.pause(HOUR);
  const source = `
    const { parentPort, workerData } = require('node:worker_threads');
    require('atomic-bucket/file');
    const { retryAfterMs } = require('atomic-bucket').TokenBucket.attach(workerData).consume();
    parentPort.postMessage([retryAfterMs, Object.keys(require.cache).some((name) => name.includes('koffi'))]);`;
  const worker = new Worker(source, { eval: true, workerData: bucket.share() });
  const [[retryAfterMs, hasKoffi]] = await once(worker, 'message');
  expect(retryAfterMs / HOUR).toBeCloseTo(2, 1);
  expect([hasKoffi, bucket.stats().denied]).toEqual([false, 1]);
});

test('a file that is opened under fake timers keeps its time, follows them, and leaves no timer', () => {
  const limit = { capacity: 1, rate: 1, per: HOUR };
  const path = newPath();
  openTable(path, limit).tryAcquire('key');
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  asAnotherProcess();
  const table = openTable(path, limit);
  expect(table.peek('key').retryAfterMs / HOUR).toBeCloseTo(1, 1);
  vi.advanceTimersByTime(HOUR);
  expect([table.tryAcquire('key'), vi.getTimerCount()]).toEqual([true, 0]);
});
