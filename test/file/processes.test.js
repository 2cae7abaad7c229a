// Real processes, which race, are killed and are stopped.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import {
  afterExit,
  asAnotherProcess,
  canUnshare,
  catchWarnings,
  cellOwners,
  fileOf,
  fromEarlierBoot,
  inodeOf,
  needingRebuild,
  newPath,
  openTable,
  range,
  slowLimits,
  startChild,
  startChildren,
  UNSHARE,
} from './support.js';

// The longest of these takes 9 s on a quiet machine, and several times that on a busy one.
vi.setConfig({ testTimeout: 180_000 });

const KEYS = 20_000;
const LIMITS = slowLimits(5);
const OPTIONS = { ...LIMITS.bucket, maxKeys: 300_000 };

/** Has all the children open the file at once and try every key. Gives the different totals that keys were admitted. */
async function race(children, path, options, ownLimit) {
  const counts = await Promise.all(
    children.map(async ({ ask }) => {
      await ask('open', path, options);
      return ask('charge', KEYS, 2, ownLimit);
    }),
  );
  return [...new Set(range(KEYS).map((key) => counts.reduce((sum, each) => sum + each[key], 0)))];
}

/** A file in which every key has spent 2 of its 5 tokens. */
function spentBytes() {
  const path = newPath();
  const table = openTable(path, OPTIONS);
  for (const key of range(KEYS)) table.tryAcquire(key, 2);
  return readFileSync(path);
}

test('eight processes that start at once admit exactly the limit for each key', async () => {
  const children = await startChildren(8);
  for (const limit of Object.values(LIMITS)) {
    const path = newPath();
    expect(await race(children, path, { ...limit, maxKeys: 300_000 })).toEqual([5]);
    expect(await children[0].ask('call', 'stats')).toMatchObject({
      allowed: 5 * KEYS,
      denied: 11 * KEYS,
      keys: KEYS,
    });
    expect(readdirSync(dirname(path))).toEqual(['test.limits']);
  }
  expect(await race(children, newPath(), OPTIONS, slowLimits(3).bucket)).toEqual([3]);
  expect(await race(children, fileOf(fromEarlierBoot(needingRebuild(spentBytes()))), OPTIONS)).toEqual([3]);
  expect(await race(children, fileOf(spentBytes()), { ...OPTIONS, maxKeys: 400_000 })).toEqual([3]);
});

test('they do so while others are killed at random: opening, rebuilding and in a call', async () => {
  catchWarnings();
  const children = await startChildren(8);
  const rebooted = fromEarlierBoot(needingRebuild(spentBytes()));
  for (const [path, left] of [
    [newPath(), 5],
    [fileOf(rebooted), 3],
    [newPath(), 5],
    [fileOf(rebooted), 3],
  ]) {
    const victims = await startChildren(4);
    // They load koffi first, so that the early kills land in the work on the file.
    await Promise.all(victims.map(({ ask }) => ask('open', newPath(), { ...OPTIONS, maxKeys: 1 })));
    const kills = victims.map(async ({ ask, kill }, index) => {
      const working = ask('open', path, OPTIONS).then(() => ask('churn', 10_000));
      await (index < 2
        ? working.catch(() => {}) && setTimeout(Math.random() * 8)
        : working.then(() => setTimeout(Math.random() * 40)));
      await kill();
    });
    expect(await race(children, path, OPTIONS)).toEqual([left]);
    await Promise.all(kills);
    const later = openTable(afterExit(path), OPTIONS);
    expect(range(KEYS).filter((key) => later.tryAcquire(key))).toEqual([]);
  }
});

test.each([
  ['makes', () => newPath(), OPTIONS, 5],
  ['rebuilds', (bytes) => fileOf(fromEarlierBoot(needingRebuild(bytes))), OPTIONS, 3],
  ['changes the limit of', fileOf, { ...OPTIONS, blockMs: 1 }, 3],
])(
  'a process that is killed at any step as it %s a file leaves all in order',
  async (_verb, pathFor, options, left) => {
    catchWarnings();
    const bytes = spentBytes();
    let step = 0;
    for (let survived = false, next = startChild(); !survived; ) {
      const [path, victim] = [pathFor(bytes), next];
      next = startChild();
      await victim.ask('open', newPath(), { ...OPTIONS, maxKeys: 1 });
      await victim.ask('dieAtStep', ++step);
      survived = await victim.ask('open', path, options).then(
        () => true,
        ({ message }) => expect(message).toMatch('SIGKILL') && false,
      );
      const table = openTable(path, OPTIONS);
      expect([table.getAvailableTokens(0), table.getAvailableTokens(KEYS - 1)], `step ${step}`).toEqual([
        left,
        left,
      ]);
      expect(String(table)).not.toMatch('blockMs');
      expect(readdirSync(dirname(path))).toEqual(['test.limits']);
    }
    expect(step).toBeGreaterThan(6);
  },
);

test('a file is rebuilt whole while others are adding keys to it', async () => {
  catchWarnings();
  const path = fileOf(spentBytes());
  const { ask } = startChild();
  await ask('open', path, OPTIONS);
  await ask('churn', 200_000);
  const larger = openTable(path, { ...OPTIONS, maxKeys: 400_000 });
  expect(new Set(range(KEYS).map((key) => larger.getAvailableTokens(key)))).toEqual(new Set([3]));
});

test('a process that is stopped in a call holds up no other, and nobody takes its cell', async () => {
  const path = newPath();
  const stopped = startChild();
  await stopped.ask('open', path, OPTIONS);
  await stopped.ask('churn', 10_000);
  const rolling = { quota: 1e9, per: 50, rolling: true };
  const tables = [];
  for (const round of range(25)) {
    await setTimeout(2);
    stopped.signal('SIGSTOP');
    asAnotherProcess();
    const table = openTable(path, OPTIONS);
    tables.push(table);
    for (const key of range(200)) {
      expect(
        table.tryAcquire(`${round} ${key}`) && table.forKey(`hot ${key % 4}`, rolling).tryAcquire(),
      ).toBe(true);
    }
    stopped.signal('SIGCONT');
  }
  const calls = await stopped.ask('stop');
  const { allowed, denied } = tables[0].stats();
  expect([allowed + denied, cellOwners(path).length]).toEqual([calls + 25 * 400, 26]);
});

test('processes that have ended leave their cells, with their counts, to the next that come', async () => {
  const ENDED = 2n ** 22n;
  const path = newPath();
  const table = openTable(path, OPTIONS);
  const [next, ...ending] = await startChildren(3);
  for (const { ask } of ending) {
    await ask('open', path, OPTIONS);
    await ask('call', 'tryAcquire', 'key');
  }
  await Promise.all(ending.map(({ kill }) => kill()));
  await next.ask('open', path, OPTIONS);
  const owners = cellOwners(path);
  expect([owners.length, owners.filter((owner) => owner === ENDED).length]).toEqual([3, 1]);
  expect(table.stats().allowed).toBe(2);
});

const OWN_PIDS = ['--pid', '--fork', '--kill-child', '--mount-proc'];

test.runIf(await canUnshare(...OWN_PIDS))(
  'containers in which each process has the id 1 get a cell each, until they end',
  async () => {
    const path = newPath();
    const [first, second, third] = await startChildren(3, [...UNSHARE, ...OWN_PIDS]);
    for (const { ask } of [first, second]) await ask('open', path, OPTIONS);
    expect(new Set(cellOwners(path)).size).toBe(2);
    await first.ask('call', 'tryAcquire', 'key');
    await expect(first.ask('exit')).rejects.toThrow('ended');
    await third.ask('open', path, OPTIONS);
    expect([cellOwners(path).length, (await third.ask('call', 'stats')).allowed]).toEqual([2, 1]);
  },
);

test.runIf(process.platform === 'linux')('ten thousand restarts leave nothing adding up', async () => {
  const path = newPath();
  const options = { ...slowLimits(20_000).rolling, maxKeys: 1000 };
  const table = openTable(path, options);
  const inode = inodeOf(path);
  const { ask } = startChild();
  const early = await ask('restart', path, options, 500);
  const late = await ask('restart', path, options, 9500);
  // An opening ends only when it is collected, which is after every 40, so up to twice that many may overlap.
  expect(late.mappings).toBeLessThanOrEqual(80);
  expect(late.descriptors).toBe(early.descriptors);
  expect(cellOwners(path).filter((owner) => owner < 0n)).toEqual([]);
  expect(table.stats().bytes).toBeLessThan(40_000);
  expect([table.getAvailableTokens('key'), table.stats().allowed, inodeOf(path)]).toEqual([
    10_000,
    10_000,
    inode,
  ]);
});
