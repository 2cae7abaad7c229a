// What cannot be opened gets an error that names the path and the cause, and is left as it was.
import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { KeyedTokenBucket, LockedTokenBucket, ManualClock, Pacer, TokenBucket } from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';
import { expect, test } from 'vitest';
import { root, runNode, runScript } from '../support/process.js';
import { canUnshare, fileOf, newPath, openTable, slowLimits, startChild, UNSHARE } from './support.js';

const LIMIT = slowLimits(5).bucket;
const SMALL = { ...LIMIT, maxKeys: 1000 };

function soundBytes() {
  const path = newPath();
  openTable(path, LIMIT).tryAcquire('key');
  return readFileSync(path);
}

function edited(edit) {
  const bytes = soundBytes();
  edit(bytes);
  return bytes;
}

function expectUntouched(path, bytes) {
  expect(readFileSync(path).equals(bytes)).toBe(true);
  expect(readdirSync(dirname(path))).toEqual(['test.limits']);
}

test.each([
  ['a short foreign file', () => Buffer.from('{"limits": []}'), /not a file that atomic-bucket made/],
  ['a long foreign file', () => Buffer.alloc(1e6, 'SQLite format 3'), /not a file that atomic-bucket made/],
  ['an empty file', () => Buffer.alloc(0), /It is empty/],
  [
    'a file that lacks its last byte',
    () => soundBytes().subarray(0, -1),
    /cut short: it has \d+ bytes of \d+/,
  ],
  ['a file cut short in its header', () => soundBytes().subarray(0, 100), /cut short: it has only 100 bytes/],
  ['a newer format', () => edited((bytes) => bytes.writeUInt32LE(2, 16)), /format 2, from a newer release/],
  [
    'two damaged headers',
    () => edited((bytes) => bytes.fill(1, 40, 50).fill(1, bytes.length - 4000)),
    /Both copies/,
  ],
])('%s', (_name, make, cause) => {
  const bytes = make();
  const path = fileOf(bytes);
  // The second try shows that the first has left no lock behind.
  expect(() => openTable(path, LIMIT)).toThrow(`atomic-bucket cannot use ${path}. `);
  expect(() => openTable(path, LIMIT)).toThrow(cause);
  expectUntouched(path, bytes);
});

test('the file of another class of limiter', () => {
  const bytes = soundBytes();
  const store = sharedFile(fileOf(bytes));
  expect(() => new TokenBucket({ ...LIMIT, store })).toThrow(
    /holds a KeyedTokenBucket, and not a TokenBucket/,
  );
  expect(() => new Pacer({ rate: 1, store })).toThrow(/and not a Pacer/);
  expectUntouched(store.path, bytes);
});

test('a folder, a pipe, or a path through a file', () => {
  const pipe = newPath();
  execFileSync('mkfifo', [pipe]);
  expect(() => openTable(pipe, LIMIT)).toThrow(/not a regular file/);
  expect(() => openTable(dirname(pipe), LIMIT)).toThrow(/It is a folder \(EISDIR\)/);
  expect(() => openTable(join(fileOf(''), 'a'), LIMIT)).toThrow(expect.objectContaining({ code: 'ENOTDIR' }));
});

test('bad options make no file', () => {
  const store = sharedFile(join(newPath(), 'a'));
  expect(() => new TokenBucket({ ...LIMIT, store, clock: new ManualClock() })).toThrow(
    /ManualClock cannot drive a file/,
  );
  expect(() => new TokenBucket({ capacity: 1e-30, rate: 1, store })).toThrow(RangeError);
  expect(() => new KeyedTokenBucket({ ...LIMIT, maxKeys: 0, store })).toThrow(/maxKeys/);
  expect(() => new LockedTokenBucket({ ...LIMIT, store })).toThrow(/Unknown option 'store'/);
  for (const bad of [store.path, { path: store.path }, null]) {
    expect(() => new TokenBucket({ ...LIMIT, store: bad })).toThrow(/store must be the result of sharedFile/);
  }
  for (const bad of [undefined, 7, '', 'folder/', 'a\0b'])
    expect(() => sharedFile(bad)).toThrow(/^path must be/);
  expect(existsSync(dirname(store.path))).toBe(false);
});

const OPEN = `
  const { TokenBucket } = await import('atomic-bucket');
  const { sharedFile } = await import('atomic-bucket/file');
  new TokenBucket({ capacity: 1, rate: 1, store: sharedFile(process.env.FILE) });`;

test('a missing koffi', async () => {
  const FILE = newPath();
  const project = dirname(newPath());
  for (const part of ['dist', 'package.json'])
    cpSync(new URL(part, root), join(project, part), { recursive: true });
  writeFileSync(join(project, 'open.js'), OPEN);
  const opened = runNode(['open.js'], { cwd: project, env: { FILE, NODE_PATH: '' } });
  await expect(opened).rejects.toThrow(/needs the koffi package.*npm install koffi/);
  expect(existsSync(FILE)).toBe(false);
});

test('Windows', async () => {
  const script = `Object.defineProperty(process, 'platform', { value: 'win32' });${OPEN}`;
  await expect(runScript(script, { env: { FILE: newPath() } })).rejects.toThrow(
    /needs Linux or macOS.*win32/,
  );
});

test('a folder that cannot be written', async () => {
  const FILE = newPath();
  const readable = `${newPath()}.first`;
  chmodSync(dirname(FILE), 0o555);
  // Root may write anywhere, so the script gives that up once the package and koffi are loaded.
  const script = `{${OPEN.replace('process.env.FILE', JSON.stringify(readable))}}
    if (process.getuid() === 0) process.setuid(65534);${OPEN}`;
  await expect(runScript(script, { env: { FILE } })).rejects.toThrow(
    /may not write to it, or to its folder \(EACCES\)/,
  );
  expect(readdirSync(dirname(FILE))).toEqual([]);
});

test('a limit on the size of files, when a file is made and when it must grow', async () => {
  const { ask } = startChild(['sh', '-c', 'ulimit -f 4000 && exec "$@"', 'sh']);
  const missing = newPath();
  await expect(ask('open', missing, LIMIT)).rejects.toThrow(/limit on the size of a file.*EFBIG/);
  expect(readdirSync(dirname(missing))).toEqual([]);
  const bytes = soundBytes();
  const path = fileOf(bytes);
  await expect(ask('open', path, LIMIT)).rejects.toThrow(/EFBIG/);
  expectUntouched(path, bytes);
});

test.runIf(await canUnshare())('a full disk is an error at start-up, and never a crash later', async () => {
  const path = newPath();
  mkdirSync(path);
  const mount = `mount -t tmpfs -o size=1100k tmpfs ${path} && exec "$@"`;
  const { ask } = startChild([...UNSHARE, 'sh', '-c', mount, 'sh']);
  await expect(ask('open', join(path, 'large'), LIMIT)).rejects.toThrow(
    /no room for it on the disk.*maxKeys \(ENOSPC\)/,
  );
  await ask('open', join(path, 'small'), SMALL);
  await ask('fillDisk', join(path, 'filler'));
  const admitted = await ask('charge', 30_000, 1, slowLimits(1).rolling);
  expect(admitted[0]).toBe(1);
});
