import { readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { Pacer, TokenBucket } from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { runScript } from '../support/process.js';
import {
  afterExit,
  afterReboot,
  asAnotherProcess,
  canUnshare,
  catchWarnings,
  DAY,
  fileOf,
  fromEarlierBoot,
  HOUR,
  inodeOf,
  MINUTE,
  needingRebuild,
  newPath,
  openTable,
  range,
  slowLimits,
  startChild,
  stepWallClock,
  UNSHARE,
  withHeader,
} from './support.js';

const HOURLY = { capacity: 10, rate: 1, per: HOUR };
const hoursToWait = ({ retryAfterMs }) => Math.round(retryAfterMs / HOUR);

test.each([
  ['sound', undefined],
  ['rebuilt', needingRebuild],
])(
  'in a %s file, the time that the machine was down counts for buckets, quotas, blocks and pauses',
  (_state, damage) => {
    stepWallClock(DAY - (Date.now() % DAY));
    const own = [
      HOURLY,
      { quota: 10, per: 2 * HOUR },
      { quota: 10, per: DAY },
      ...[2, 5].map((hours) => ({ quota: 10, per: hours * HOUR, rolling: true })),
    ];
    const path = newPath();
    const before = openTable(path, HOURLY);
    for (const limit of [undefined, ...own]) before.forKey('key', limit).tryAcquire(10);
    for (const [key, ms] of [
      ['short', 2 * HOUR],
      ['long', 7 * HOUR],
      ['banned', Infinity],
    ])
      before.block(key, ms);
    before.pause('paused', HOUR);
    before.pause('still paused', 5 * HOUR);

    const after = openTable(afterReboot(path, 3 * HOUR + MINUTE, damage), HOURLY);
    expect([undefined, ...own].map((limit) => after.forKey('key', limit).getAvailableTokens())).toEqual([
      3, 3, 10, 0, 10, 0,
    ]);
    expect([own[2], own[4]].map((limit) => hoursToWait(after.forKey('key', limit).peek()))).toEqual([21, 2]);
    expect(['short', 'long', 'banned', 'still paused'].map((key) => hoursToWait(after.peek(key)))).toEqual([
      0,
      4,
      Infinity,
      3,
    ]);
    expect(after.getAvailableTokens('paused')).toBe(2);
  },
);

test('it counts for a single bucket and a pacer, once, however many restarts there are', () => {
  let paths = [newPath(), newPath()];
  const open = () => [
    new TokenBucket({ ...HOURLY, store: sharedFile(paths[0]) }),
    new Pacer({ rate: 1, per: HOUR, store: sharedFile(paths[1]) }),
  ];
  for (const limiter of open()) limiter.tryAcquire(10);
  for (const hours of [2, 4, 6]) {
    const damage = hours === 4 ? needingRebuild : undefined;
    paths = [afterReboot(paths[0], 0, damage), afterReboot(paths[1], 2 * HOUR + MINUTE, damage)];
    const [bucket, pacer] = open();
    expect([bucket.getAvailableTokens(), hoursToWait(pacer.peek())]).toEqual([hours, 10 - hours]);
  }
});

test('a wall clock that starts behind leaves no debt, and credits the time until the file was last written', () => {
  const path = newPath();
  openTable(path, HOURLY).tryAcquire('key', 10);
  const lastWritten = new Date(Date.now() + 2 * HOUR + MINUTE);
  const copy = afterReboot(path, -Date.now());
  utimesSync(copy, lastWritten, lastWritten);
  expect(openTable(copy, HOURLY).getAvailableTokens('key')).toBe(2);
  const older = afterReboot(path);
  expect(hoursToWait(openTable(older, HOURLY).peek('key'))).toBe(1);
});

test('a step of the wall clock while the machine runs is not credited, then or after a restart', async () => {
  const path = newPath();
  // The interval that notes the wall clock is made a short one.
  await runScript(`
    import { syncBuiltinESMExports } from 'node:module';
    import timers from 'node:timers';
    timers.setInterval = (check) => setInterval(check, 1);
    syncBuiltinESMExports();
    const { KeyedTokenBucket } = await import('atomic-bucket');
    const { sharedFile } = await import('atomic-bucket/file');
    const { now } = Date;
    Date.now = () => now() - ${DAY};
    const table = new KeyedTokenBucket({ ...${JSON.stringify(HOURLY)}, maxKeys: 1000, store: sharedFile(${JSON.stringify(path)}) });
    table.tryAcquire('key', 10);
    Date.now = now;
    setTimeout(() => table.stats(), 20);`);
  expect(openTable(afterReboot(path, HOUR + MINUTE), HOURLY).getAvailableTokens('key')).toBe(1);
  expect(openTable(path, HOURLY).getAvailableTokens('key')).toBe(0);
});

test('another boot id is not a restart while the file is in use, if the clocks agree', () => {
  const path = newPath();
  const table = openTable(path, HOURLY);
  const relabel = (change) => writeFileSync(path, change(readFileSync(path)), { flag: 'r+' });
  relabel((bytes) => withHeader(bytes, { bootId: 'a container' }));
  asAnotherProcess();
  openTable(path, HOURLY).tryAcquire('key');
  expect(table.getAvailableTokens('key')).toBe(9);
  relabel(fromEarlierBoot);
  asAnotherProcess();
  expect(() => openTable(path, HOURLY)).toThrow(/in use on another machine/);
});

const hasTimeNamespaces = await canUnshare('--time');
const withClockAhead = (seconds) => [...UNSHARE, '--time', `--monotonic=${seconds}`];

test.runIf(hasTimeNamespaces)('a container with a clock origin of its own shares the same time', async () => {
  const path = newPath();
  const table = openTable(path, HOURLY);
  table.tryAcquire('ours', 10);
  const { ask } = startChild(withClockAhead(5 * 3600));
  await ask('open', path, { ...HOURLY, maxKeys: 1000 });
  await ask('call', 'tryAcquire', 'theirs', 10);
  expect([await ask('call', 'peek', 'ours'), table.peek('theirs')].map(hoursToWait)).toEqual([1, 1]);
});

test.runIf(hasTimeNamespaces)(
  "a process that sees the system's boot id and clock origin change starts from the wall clock",
  async () => {
    const path = newPath();
    const bootId = fileOf('00000000-0000-0000-0000-000000000000\n');
    const mounts = `mount --bind ${bootId} /proc/sys/kernel/random/boot_id && mount --bind ${fileOf('')} /proc/$$/timens_offsets`;
    const earlierBoot = startChild([...withClockAhead(9e6), 'sh', '-c', `${mounts} && exec "$@"`, 'sh']);
    await earlierBoot.ask('open', path, { ...HOURLY, maxKeys: 1000 });
    await earlierBoot.ask('call', 'tryAcquire', 'key', 10);
    await earlierBoot.kill();
    stepWallClock(4 * HOUR + MINUTE);
    expect(openTable(path, HOURLY).getAvailableTokens('key')).toBe(4);
  },
);

const LIMITS = [
  { capacity: 10, rate: 3, per: 'minute' },
  { quota: 10, per: 'minute', blockMs: 30_000 },
  { quota: 10, per: 90_500 },
  { quota: 100, per: 'minute', rolling: true },
];
const steps = fc.array(
  fc.record({
    key: fc.nat(2),
    limit: fc.constantFrom(undefined, undefined, ...LIMITS, { capacity: 4, rate: 9, per: 'minute' }),
    verb: fc.constantFrom(
      'tryAcquire',
      'tryAcquire',
      'tryAcquire',
      'penalize',
      'refund',
      'pause',
      'block',
      'reset',
    ),
    amount: fc.constantFrom(1, 1, 2.5, 7, 25),
    ms: fc.constantFrom(0, 0, 1300, 1300, 20_000),
  }),
  { minLength: 20, maxLength: 60 },
);

test('after any calls, a file is found sound, and a rebuilt copy of it gives the same answers', () => {
  const warnings = catchWarnings();
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const answers = (table) =>
    range(3).flatMap((key) => [undefined, ...LIMITS].map((limit) => table.forKey(key, limit).peek(3)));
  const property = fc.property(fc.constantFrom(...LIMITS), steps, (limit, program) => {
    const path = newPath();
    const table = openTable(path, limit);
    for (const { key, limit: own, verb, amount, ms } of program) {
      vi.advanceTimersByTime(ms);
      table.forKey(key, own)[verb](verb === 'pause' || verb === 'block' ? amount * 1000 : amount);
    }
    const rebuilt = openTable(afterReboot(path, 0, needingRebuild), limit);
    for (const ms of [0, 9000, 45_000]) {
      vi.advanceTimersByTime(ms);
      // A restart goes by the wall clock, which counts whole milliseconds.
      const near = (ms) => expect.closeTo(ms, -0.7);
      const expected = answers(table).map((each) => ({
        ...each,
        retryAfterMs: near(each.retryAfterMs),
        resetAfterMs: near(each.resetAfterMs),
      }));
      expect(answers(rebuilt)).toEqual(expected);
    }
    const copy = afterExit(path);
    const inode = inodeOf(copy);
    openTable(copy, limit);
    expect(inodeOf(copy)).toBe(inode);
  });
  fc.assert(property, { seed: 13, numRuns: 60 });
  expect(warnings).toEqual([]);
});

test('a table that has been flooded, cleared and used again is found sound', () => {
  const { bucket, rolling } = slowLimits(2);
  const path = newPath();
  const table = openTable(path, { ...bucket, maxKeys: 1 });
  for (const round of range(2)) {
    table.clear();
    for (const key of range(12_000)) table.forKey(key, key % 5 === round ? rolling : undefined).tryAcquire();
  }
  const copy = afterExit(path);
  const inode = inodeOf(copy);
  expect(openTable(copy, { ...bucket, maxKeys: 1 }).stats()).toMatchObject({ keys: table.stats().keys });
  expect(inodeOf(copy)).toBe(inode);
});
