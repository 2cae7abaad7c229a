import type { Store } from '../cases/key-stores.js';
import type { KeysResult } from '../cases/keys.js';
import { isolate } from '../lib/isolate.js';
import type { Shape } from '../lib/keys.js';
import { runParts } from '../lib/parts.js';
import { figure, median, printTable, printTargets, type Target } from '../lib/report.js';
import { inRounds } from '../lib/rounds.js';

/** One of our forms of limit, and then the peers that it is measured against. */
const CONTESTS = {
  bucket: [
    'atomic-bucket',
    'fast-ratelimit',
    'hitlimit',
    'Map of limiter',
    'express-rate-limit',
    'rate-limiter-flexible',
  ],
  fixed: ['fixed window', 'hitlimit', 'express-rate-limit', 'rate-limiter-flexible'],
  rolling: ['rolling window', '@nestjs/throttler', 'sliding-window-rate-limiter'],
} satisfies Record<string, Store[]>;
type Contest = keyof typeof CONTESTS;

const LEAST_LEAD: Record<Contest, number> = { bucket: 2, fixed: 2, rolling: 3 };
const VISITS = { first: 'first sight', uniform: 'uniform', zipf: 'Zipf', reused: 'reused' } as const;

const caseFile = (name: string): URL => new URL(`../cases/${name}.js`, import.meta.url);

/** Each store's median of each figure, over rounds that take turns. */
function measure(stores: Store[], keys: number, shape: Shape, rounds: number): Map<Store, KeysResult> {
  const samples = Array.from({ length: rounds }, () =>
    stores.map((store) => isolate<KeysResult>(caseFile('keys'), { store, shape, keys })),
  );
  const fields = Object.keys(samples[0][0]) as (keyof KeysResult)[];
  return new Map(
    stores.map((store, index) => {
      const result = { ...samples[0][index] };
      for (const field of fields) result[field] = median(samples.map((round) => round[index][field]));
      return [store, result];
    }),
  );
}

function report(contest: Contest, keys: number, byShape: Map<Shape, Map<Store, KeysResult>>): void {
  const stores: Store[] = CONTESTS[contest];
  const title = `${figure(keys)} keys, ${contest}`;
  const rows: (string | number)[][] = [];
  const targets: Target[] = [];
  for (const [shape, results] of byShape) {
    const figures = (field: keyof KeysResult): number[] =>
      stores.map((store) => (results.get(store) as KeysResult)[field]);
    const addRow = (label: string, field: keyof KeysResult): number => {
      const [ours, ...peers] = figures(field);
      rows.push([`${shape}, ${label}`, ours, ...peers, `${figure(Math.min(...peers) / ours)}×`]);
      return Math.min(...peers) / ours;
    };
    for (const [visit, label] of Object.entries(VISITS) as [keyof typeof VISITS, string][]) {
      if (visit === 'reused' && (shape === 'number' || keys > 1e6)) continue;
      const value = addRow(label, visit);
      const isKept = visit === 'reused' || (visit === 'uniform' && shape === 'number');
      if (isKept && contest === 'bucket' && keys < 1e6) {
        // `fast-ratelimit`, the first peer, reads no clock.
        const [ours, , ...clockReaders] = figures(visit);
        targets.push({
          name: `${shape}, ${label}: against peers that read a clock`,
          value: Math.min(...clockReaders) / ours,
          atLeast: 1,
        });
      } else if (visit === 'uniform') {
        targets.push({ name: `${shape}: against the fastest peer`, value, atLeast: LEAST_LEAD[contest] });
      }
    }
    if (keys < 1e6) continue;
    targets.push({
      name: `${shape}: the leanest peer's memory`,
      value: addRow('resident bytes a key', 'residentBytes'),
      atLeast: 2,
    });
  }
  printTable(`${title} (ns a call)`, ['Keys', ...stores, 'Lead'], rows);
  printTargets(`${title}: targets`, targets);
}

function compare(contests: Contest[], keys: number, shapes: Shape[], rounds: number): void {
  const stores = [...new Set(contests.flatMap((contest): Store[] => CONTESTS[contest]))];
  const byShape = new Map(shapes.map((shape) => [shape, measure(stores, keys, shape, rounds)]));
  for (const contest of contests) report(contest, keys, byShape);
}

function batch(): void {
  const times = [10_000, 1_000_000].map((keys) => ({
    name: `${figure(keys)} keys`,
    ...inRounds(['single', 'batch'], 3, (way) => isolate(caseFile('batch'), { way, keys })),
  }));
  const rows = times.map(({ name, single, batch }) => [name, single, batch]);
  printTable('Numbers in batches of 1,024 (ns a key)', ['Table', 'tryAcquire', 'tryAcquireMany'], rows);
  printTargets('Batches and small tables: targets', [
    ...times.map(({ name, single, batch }) => ({
      name: `Batch against single calls, ${name}`,
      value: single / batch,
      atLeast: 3,
    })),
    {
      name: 'A table of 1,000 keys, resident',
      value: isolate<number>(caseFile('small-tables'), 0) / 1024,
      unit: ' KB',
      atMost: 256,
    },
  ]);
}

function growth(): void {
  const slowest = CONTESTS.bucket.map((store) =>
    isolate<number>(caseFile('growth'), { store, keys: 5_000_000 }),
  );
  printTable('The slowest call while growing to 5 million keys (ms)', CONTESTS.bucket, [slowest]);
}

await runParts({
  small: () => compare(['bucket', 'fixed'], 10_000, ['address', 'uuid', 'number'], 3),
  large: () => compare(['bucket', 'fixed'], 1_000_000, ['address', 'uuid'], 1),
  rolling() {
    compare(['rolling'], 10_000, ['address'], 3);
    compare(['rolling'], 1_000_000, ['address'], 1);
  },
  batch,
  growth,
});
