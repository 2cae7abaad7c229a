import type { Contender } from '../cases/bucket.js';
import { isolate } from '../lib/isolate.js';
import type { Outcome } from '../lib/limits.js';
import { runParts } from '../lib/parts.js';
import { printTable, printTargets } from '../lib/report.js';
import { inRounds } from '../lib/rounds.js';

const CONTENDERS: Contender[] = [
  'process.hrtime.bigint()',
  'process.hrtime()',
  'tryAcquire',
  'consume',
  'LockedTokenBucket',
  'limiter',
];

function calls(): void {
  const file = new URL('../cases/bucket.js', import.meta.url);
  const time = (outcome: Outcome): Record<Contender, number> =>
    inRounds(CONTENDERS, 3, (name) => isolate(file, { name, outcome }));
  const times = { admitted: time('admitted'), denied: time('denied') };
  printTable(
    'One bucket, one thread (ns a call)',
    ['Call', 'Admitted', 'Denied'],
    CONTENDERS.map((name) => [name, times.admitted[name], times.denied[name]]),
  );
  printTargets(
    'One bucket: targets',
    Object.entries(times).flatMap(([outcome, ns]) => [
      { name: `Speed against limiter, ${outcome}`, value: ns.limiter / ns.tryAcquire, atLeast: 2 },
      {
        name: `Time against process.hrtime(), ${outcome}`,
        value: ns.tryAcquire / ns['process.hrtime()'],
        atMost: 1.35,
      },
      {
        name: `Time of consume against tryAcquire, ${outcome}`,
        value: ns.consume / ns.tryAcquire,
        atMost: 1.3,
      },
    ]),
  );
}

function memory(): void {
  const file = new URL('../cases/many-buckets.js', import.meta.url);
  const live = isolate<number>(file, { made: 100_000, keepEvery: 1 });
  const churned = isolate<number>(file, { made: 5_000_000, keepEvery: 300 });
  printTargets('Many single buckets: resident memory', [
    { name: 'Each of 100,000 live buckets', value: live / 100_000, unit: ' B', atMost: 1024 },
    { name: '5 million made, 1 in 300 kept', value: churned / 1e6, unit: ' MB', atMost: 150 },
  ]);
}

await runParts({ calls, memory });
