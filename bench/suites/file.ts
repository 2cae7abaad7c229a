import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KeyedTokenBucket, type KeyedTokenBucketOptions } from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';
import type { CallsInput, CallsResult } from '../cases/file-calls.js';
import type { OpenInput, OpenResult } from '../cases/file-open.js';
import type { WaitersInput, WaitersResult } from '../cases/file-waiters.js';
import type { WriteBackResult } from '../cases/file-write-back.js';
import { isolate } from '../lib/isolate.js';
import { expectOutcome, type Outcome } from '../lib/limits.js';
import { runParts } from '../lib/parts.js';
import { median, printTable, printTargets } from '../lib/report.js';
import { inRounds } from '../lib/rounds.js';

const caseFile = (name: string): URL => new URL(`../cases/file-${name}.js`, import.meta.url);
const ADMITS = { capacity: 1e9, rate: 0.001 };

/** Runs `use` with the path of a file in a folder that goes afterwards. */
function withPath<Result>(use: (path: string) => Result, parent = tmpdir()): Result {
  const folder = mkdtempSync(join(parent, 'atomic-bucket-'));
  try {
    return use(join(folder, 'bench.limits'));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function millionsASecond(input: Omit<CallsInput, 'path'>, outcome: Outcome = 'admitted'): number {
  const result = withPath((path) => isolate<CallsResult>(caseFile('calls'), { ...input, path }));
  expectOutcome(outcome, result.admittedShare);
  return result.perSecond / 1e6;
}

function threads(): void {
  const cases = [
    ['Token bucket, admitted', 'admitted', ADMITS],
    ['Token bucket, denied', 'denied', { capacity: 1, rate: 0.001 }],
    ['Fixed window, admitted', 'admitted', { quota: 1e6, per: 'day' }],
  ] as const;
  const rates = cases.map(([name, outcome, limit]) => ({
    name,
    ...inRounds(['file', 'threads'], 5, (contender) => millionsASecond({ contender, limit }, outcome)),
  }));
  printTable(
    'Two workers on 100,000 keys (million decisions a second)',
    ['Case', 'Processes on a file', 'Threads on memory'],
    rates.map(({ name, file, threads }) => [name, file, threads]),
  );
  printTargets(
    'A file against threads: targets',
    rates.map(({ name, file, threads }) => ({ name, value: file / threads, atLeast: 0.9 })),
  );
}

function peer(): void {
  const rows = (['json', 'advanced'] as const).flatMap((serialization) =>
    [1, 16, 64, 256, 1024].map((inFlight): [string, number] => [
      `rate-limiter-flexible, ${inFlight} in flight, ${serialization} messages`,
      millionsASecond({ contender: 'flexible', limit: ADMITS, inFlight, serialization }),
    ]),
  );
  const ours = inRounds(['file'], 3, (contender) => millionsASecond({ contender, limit: ADMITS })).file;
  printTable(
    'Two node:cluster workers on 100,000 keys (million decisions a second)',
    ['Limiter', 'Decisions'],
    [['atomic-bucket, on a file', ours], ...rows],
  );
  const value = ours / Math.max(...rows.map(([, millions]) => millions));
  printTargets('Against the peer: targets', [{ name: 'At its best setting', value, atLeast: 100 }]);
}

function timeOpenings(options: KeyedTokenBucketOptions, keys: number): Record<string, number> {
  return withPath((path) => {
    const open = (input: Partial<OpenInput>): OpenResult =>
      isolate(caseFile('open'), { path, options, ...input });
    const times = (rebuilds: boolean, inputOf: (round: number) => Partial<OpenInput>): OpenResult[] =>
      Array.from({ length: 5 }, (_, round) => {
        const result = open(inputOf(round));
        if (result.keys !== keys || result.wasRebuilt !== rebuilds) throw new Error(JSON.stringify(result));
        return result;
      });
    const create = open({ fill: keys }).ms;
    const alone = times(false, () => ({}));
    const rebuilt = times(true, (round) => ({ options: { ...options, maxKeys: 1_000_001 + round } }));
    const held = new KeyedTokenBucket({ ...options, store: sharedFile(path) });
    const joined = times(false, () => ({}));
    const [open1, rebuild, join] = [alone, rebuilt, joined].map((all) => median(all.map(({ ms }) => ms)));
    const load = median(alone.map(({ firstMs }) => firstMs));
    return { keys: held.stats().keys, create, join, alone: open1, rebuild, load };
  });
}

function opening(): void {
  const cases = [
    ['Token bucket', timeOpenings({ capacity: 10, rate: 1, per: 'day' }, 1_000_000)],
    ['Fixed window', timeOpenings({ quota: 10, per: 'month' }, 1_000_000)],
    ['Rolling window', timeOpenings({ quota: 10, per: 'day', rolling: true }, 500_000)],
  ] as const;
  printTable(
    'Opening a file (ms)',
    [
      'Limit',
      'Keys',
      'Making it, empty',
      'Beside other processes',
      'As the first process',
      'Rebuilding it',
      'Loading koffi and the kernel',
    ],
    cases.map(([name, times]) => [
      name,
      times.keys,
      times.create,
      times.join,
      times.alone,
      times.rebuild,
      times.load,
    ]),
  );
  printTargets(
    'Opening a file: targets',
    cases.slice(0, 2).flatMap(([name, { alone, rebuild }]) => [
      { name: `${name}, opening a million keys`, value: alone, unit: ' ms', atMost: 20 },
      { name: `${name}, rebuilding them`, value: rebuild, unit: ' ms', atMost: 1000 },
    ]),
  );
}

function writeBack(): void {
  const places = [
    ['Disk', tmpdir(), false],
    ['Disk, written back four times a second', tmpdir(), true],
    ['tmpfs, with the same syncs', '/dev/shm', true],
  ] as const;
  const rows = places
    .filter(([, folder]) => existsSync(folder))
    .map(([name, folder, syncs]) => [
      name,
      ...withPath((path) => isolate<WriteBackResult>(caseFile('write-back'), { path, syncs }), folder)
        .latency,
    ]);
  printTable(
    'One call of 100,000 a second on a million keys, with its timer (µs)',
    ['Where the file is', 'p50', 'p99', 'p99.9', 'p99.99', 'Slowest'],
    rows,
  );
}

function waiters(): void {
  const cases: [string, Omit<WaitersInput, 'path'>][] = [
    ['100 a second, one caller in each', { rate: 100, callers: [1, 1, 1, 1] }],
    ['10,000 a second, one caller in each', { rate: 10_000, callers: [1, 1, 1, 1] }],
    ['1,000 a second, 500 callers in one and 5 in the others', { rate: 1000, callers: [500, 5, 5, 5] }],
    [
      '100 a second, 25 callers in each who give up after 200 ms',
      { rate: 100, callers: [25, 25, 25, 25], abortMs: 200 },
    ],
  ];
  const results = cases.map(([name, input]) => ({
    name,
    ...withPath((path) => isolate<WaitersResult>(caseFile('waiters'), { ...input, path })),
  }));
  printTable(
    'Four processes wait for one bucket of capacity 1',
    ['Case', 'Rate used (%)', 'Smallest share (%)', 'Largest share (%)'],
    results.map(({ name, shareOfRate, shares }) => [
      name,
      ...[shareOfRate, Math.min(...shares), Math.max(...shares)].map((share) => share * 100),
    ]),
  );
  printTargets(
    'Waiters in processes: targets',
    results.map(({ name, shareOfRate }) => ({ name, value: shareOfRate * 100, unit: '%', atLeast: 97 })),
  );
}

await runParts({ peer, threads, waiters, opening, 'write-back': writeBack });
