import type { ThreadsInput, ThreadsResult } from '../cases/threads.js';
import { isolate } from '../lib/isolate.js';
import { expectOutcome, LIMITS, type Outcome } from '../lib/limits.js';
import { runParts } from '../lib/parts.js';
import { printTable, printTargets, type Target } from '../lib/report.js';
import { inRounds } from '../lib/rounds.js';

const OUTCOMES: Outcome[] = ['denied', 'admitted'];
const limits = { admitted: LIMITS.admitted, denied: { capacity: 100, rate: 1000 } };

function run(input: ThreadsInput, outcome: Outcome): ThreadsResult {
  const result = isolate<ThreadsResult>(new URL('../cases/threads.js', import.meta.url), input);
  expectOutcome(outcome, result.admittedShare);
  return result;
}

function bucket(): void {
  const rows: (string | number)[][] = [];
  const targets: Target[] = [];
  for (const outcome of OUTCOMES) {
    for (const threads of [2, 8]) {
      const kinds =
        threads === 2
          ? (['lock-free', 'locked', 'postMessage'] as const)
          : (['lock-free', 'locked'] as const);
      const millions = inRounds(
        kinds,
        3,
        (kind) => run({ kind, threads, limit: limits[outcome] }, outcome).perSecond / 1e6,
      );
      const name = `${threads} threads, ${outcome}`;
      const ours = millions['lock-free'];
      rows.push([name, ours, millions.locked, millions.postMessage ?? '']);
      targets.push({
        name: `Against the lock, ${name}`,
        value: ours / millions.locked,
        atLeast: 2,
      });
    }
  }
  printTable(
    'Threads on one bucket (million decisions a second)',
    ['Case', 'TokenBucket', 'LockedTokenBucket', 'postMessage'],
    rows,
  );
  printTargets('Threads on one bucket: targets', targets);
}

function latency(): void {
  const rows = OUTCOMES.flatMap((outcome) =>
    (['lock-free', 'locked'] as const).map((kind) => {
      const [p50, p999, slowest] = run(
        { kind, threads: 8, limit: limits[outcome], latency: true },
        outcome,
      ).latency;
      return [`${kind}, ${outcome}`, p50, p999, slowest / 1e6];
    }),
  );
  printTable(
    'One call among 8 threads, with its timer',
    ['Case', 'p50 (ns)', 'p99.9 (ns)', 'Slowest (ms)'],
    rows,
  );
}

function keys(): void {
  const cases = [
    ['admitted', 'admitted', { capacity: 1e9, rate: 0.001 }],
    ['denied', 'denied', { capacity: 1, rate: 0.001 }],
    ['admitted and always full', 'admitted', LIMITS.admitted],
  ] as const;
  const rates = cases.map(([name, outcome, limit]) => ({
    name,
    ...inRounds(
      ['1', '2'],
      3,
      (threads) => run({ kind: 'keyed', threads: Number(threads), limit }, outcome).perSecond / 1e6,
    ),
  }));
  printTable(
    'Threads on 100,000 keys (million decisions a second)',
    ['Case', '1 thread', '2 threads'],
    rates.map((rate) => [rate.name, rate[1], rate[2]]),
  );
}

await runParts({ bucket, latency, keys });
