import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type LogShape, writeLog } from '../cases/cli-logs.js';
import type { ReadCase, ReadResult } from '../cases/cli-read.js';
import { isolate } from '../lib/isolate.js';
import { runParts } from '../lib/parts.js';
import { figure, median, printTable, printTargets, type Target } from '../lib/report.js';

type Scenario = [name: string, shape: LogShape, flags: string[]];

const LINES = 1_000_000;
const ROUNDS = 3;
const BUSY: LogShape = { format: 'combined', perSecond: 2000, clients: 100_000 };
const SHARED = ['--capacity', '300', '--rate', '1500'];
const PER_CLIENT = ['--capacity', '20', '--rate', '5', '--by', 'client'];

const LOG_FORMAT = '$remote_addr - $remote_user [$time_local] "$request" $status';

const ACCESS_LOGS: Scenario[] = [
  ['combined, one bucket', BUSY, SHARED],
  ['combined, by client', BUSY, PER_CLIENT],
  ['combined, gzipped, by client', { ...BUSY, gzip: true }, PER_CLIENT],
  ['combined, a request a second, by client', { ...BUSY, perSecond: 1 }, PER_CLIENT],
  ['common, by client', { ...BUSY, format: 'common' }, PER_CLIENT],
];
const OTHERS: Scenario[] = [
  ['combined, by path', BUSY, [...SHARED, '--by', 'path']],
  ['combined, by client, --log-format', BUSY, [...PER_CLIENT, '--log-format', LOG_FORMAT]],
  ['combined, by client, --compare', BUSY, [...PER_CLIENT, '--compare']],
  ['JSON Lines, by client', { ...BUSY, format: 'jsonl' }, PER_CLIENT],
  ['CSV, by client', { ...BUSY, format: 'csv' }, PER_CLIENT],
  ['CSV, all quoted, by client', { ...BUSY, format: 'quotedCsv' }, PER_CLIENT],
];

function read(input: ReadCase, lines: number): ReadResult {
  const result = isolate<ReadResult>(new URL('../cases/cli-read.js', import.meta.url), input);
  if (result.lines < lines) throw new Error(`Only ${result.lines} of ${lines} lines were read`);
  return result;
}

async function withLog<Result>(
  shape: LogShape,
  lines: number,
  use: (file: string) => Result,
): Promise<Result> {
  const folder = mkdtempSync(join(tmpdir(), 'atomic-bucket-'));
  try {
    const file = join(folder, shape.gzip ? 'log.gz' : 'log');
    await writeLog(file, shape, lines);
    return use(file);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Prints the times, and returns each replay's as a multiple of `readline`'s. */
async function time(title: string, scenarios: Scenario[]): Promise<Target[]> {
  const rows = [];
  const ratios = [];
  for (const [name, shape, flags] of scenarios) {
    const rounds = await withLog(shape, LINES, (file) =>
      Array.from({ length: ROUNDS }, () => [read({ file }, LINES), read({ file, flags }, LINES)]),
    );
    const [reading, replaying] = [0, 1].map((side) => median(rounds.map((round) => round[side].ms)));
    rows.push([name, reading, replaying, `${figure(replaying / reading)}×`]);
    ratios.push({ name, value: replaying / reading });
  }
  const header = ['Log', 'readline, ms', 'simulate, ms', 'Ratio'];
  printTable(`${title}: ${figure(LINES)} lines, median of ${ROUNDS}`, header, rows);
  return ratios;
}

const PARTS: Record<string, () => Promise<unknown>> = {
  async access() {
    const ratios = await time('Replaying an access log', ACCESS_LOGS);
    printTargets(
      'Replay time against readline',
      ratios.map((ratio) => ({ ...ratio, atMost: 3 })),
    );
  },

  formats: () => time('Other fields and formats', OTHERS),

  async memory() {
    // New clients never stop coming, so anything kept for each key would show.
    const shape: LogShape = { ...BUSY, format: 'common', clients: 2 ** 32 };
    const scenarios: [name: string, lines: number, flags: string[]][] = [
      ['5 a second', LINES, PER_CLIENT],
      ['5 a second', 10 * LINES, PER_CLIENT],
      ['5 a day, --compare', 3 * LINES, [...PER_CLIENT, '--per', 'day', '--compare']],
    ];
    const runs: ReadResult[] = [];
    for (const [, lines, flags] of scenarios) {
      runs.push(await withLog(shape, lines, (file) => read({ file, flags }, lines)));
    }
    printTable(
      'Memory, by client',
      ['Limit', 'Lines', 'Seconds', 'Peak resident MB'],
      runs.map(({ lines, ms, peakBytes }, at) => [scenarios[at][0], lines, ms / 1000, peakBytes / 1e6]),
    );
    const value = runs[1].peakBytes / runs[0].peakBytes;
    printTargets('Memory against length', [{ name: 'ten times the lines', value, atMost: 1.25 }]);
  },
};

await runParts(PARTS);
