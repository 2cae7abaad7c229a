import { fork } from 'node:child_process';
import { on, once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KeyedTokenBucket } from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';
import { onTestFinished, vi } from 'vitest';
import { run } from '../support/process.js';

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
/** Where the kernel's memory starts in a file. */
export const MEMORY = 65_536;

/** Limits under which nothing comes back while a test runs. A fixed window ends only once in 31 years. */
export const slowLimits = (amount) => ({
  bucket: { capacity: amount, rate: 1, per: 30 * DAY },
  fixed: { quota: amount, per: 1e12 },
  rolling: { quota: amount, per: 30 * DAY, rolling: true },
});

export const range = (length) => Array.from({ length }, (_, index) => index);
export const inodeOf = (path) => statSync(path).ino;

/** A path in a new folder, which goes when the test ends. */
export function newPath() {
  const folder = mkdtempSync(join(tmpdir(), 'atomic-bucket-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, 'test.limits');
}

export const openTable = (path, options) =>
  new KeyedTokenBucket({ maxKeys: 1000, ...options, store: sharedFile(path) });

/** Makes this thread forget its files, so that the next opening is as another process's would be. */
export function asAnotherProcess() {
  delete globalThis[Symbol.for('atomic-bucket.files.1')];
}

/** A file of these bytes that no process has open. */
export function fileOf(bytes) {
  const path = newPath();
  writeFileSync(path, bytes, { mode: 0o600 });
  return path;
}

/** The file as it would be once all its processes had ended. */
export const afterExit = (path) => fileOf(readFileSync(path));

// These two follow docs/file-format.md, and share no code with the package.
export const headerOf = (bytes) => JSON.parse(bytes.toString('utf8', 32, 32 + bytes.readUInt32LE(20)));

export function withHeader(bytes, changes) {
  const text = Buffer.from(JSON.stringify({ ...headerOf(bytes), ...changes }));
  const copy = Buffer.from(bytes);
  for (const at of [0, copy.length - 4096]) {
    copy.writeUInt32LE(text.length, at + 20);
    copy.writeUInt32LE(
      text.reduce((sum, byte) => Math.imul(sum ^ byte, 16777619), 2166136261) >>> 0,
      at + 24,
    );
    text.copy(copy, at + 32);
  }
  return copy;
}

/** The bytes of a file from another boot, whose monotonic clock had another origin. */
export const fromEarlierBoot = (bytes) =>
  withHeader(bytes, { bootId: 'earlier', timeOffset: '-987654321012345' });

/** The bytes with one global lost, the end of the heap. The file is then rebuilt, and loses nothing by it. */
export const needingRebuild = (bytes) => Buffer.from(bytes).fill(0, MEMORY + 64, MEMORY + 68);

/** Moves this thread's wall clock, and leaves it running, until the test ends. */
export function stepWallClock(ms) {
  const { now } = Date;
  Date.now = () => now() + ms;
  onTestFinished(() => {
    Date.now = now;
  });
}

/** The file as it would be after the machine had been down for `downMs`. */
export function afterReboot(path, downMs = 0, damage = (bytes) => bytes) {
  const copy = fileOf(damage(fromEarlierBoot(readFileSync(path))));
  utimesSync(copy, new Date(Date.now()), new Date(Date.now()));
  stepWallClock(downMs);
  return copy;
}

/** Collects this thread's warnings, as `code: message`, until the test ends. */
export function catchWarnings() {
  const warnings = [];
  const spy = vi
    .spyOn(process, 'emitWarning')
    .mockImplementation((text, { code }) => warnings.push(`${code}: ${text}`));
  onTestFinished(() => spy.mockRestore());
  return warnings;
}

/** The owners of the cells in a file, each of which holds one thread's counters. */
export function cellOwners(path) {
  const memory = readFileSync(path).subarray(MEMORY);
  const owners = [];
  for (let cell = memory.readUInt32LE(4096 + 16); cell !== 0; cell = memory.readUInt32LE(cell + 40)) {
    owners.push(memory.readBigInt64LE(cell + 32));
  }
  return owners;
}

/**
 * A process that runs the commands of `fixtures/child.mjs`, until it is killed or the test ends.
 * `wrapper` is a command to run it under.
 */
export function startChild(wrapper = []) {
  const flags = ['--expose-gc', '--no-warnings'];
  const [execPath, ...execArgv] = [...wrapper, process.execPath, ...flags];
  const child = fork(new URL('fixtures/child.mjs', import.meta.url), {
    execPath,
    execArgv,
    serialization: 'advanced',
  });
  const exited = once(child, 'exit');
  const replies = on(child, 'message');
  const kill = () => {
    child.kill('SIGKILL');
    return exited;
  };
  onTestFinished(kill);
  const ask = async (...command) => {
    // A child that has killed itself can no longer be written to, which the race below reports.
    child.send(command, () => {});
    const reply = await Promise.race([replies.next(), exited]);
    if (Array.isArray(reply)) throw new Error(`The child ended with ${reply.filter(Boolean)}`);
    const [{ value, error }] = reply.value;
    if (error !== undefined) throw new Error(error);
    return value;
  };
  return { ask, kill, signal: (name) => child.kill(name) };
}

/** Starts children, and waits until all have loaded the package. */
export async function startChildren(count, wrapper) {
  const children = range(count).map(() => startChild(wrapper));
  await Promise.all(children.map(({ ask }) => ask('ping')));
  return children;
}

/** Runs a command as root of namespaces of its own. Whatever it mounts goes when it ends. */
export const UNSHARE = ['unshare', '--user', '--map-root-user', '--mount'];

/** Whether this system lets a test make the given namespaces. */
export const canUnshare = (...flags) =>
  run(UNSHARE[0], [...UNSHARE.slice(1), ...flags, 'true']).then(
    () => true,
    () => false,
  );
