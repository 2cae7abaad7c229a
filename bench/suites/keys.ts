import type { Store } from '../cases/key-stores.js';
import type { KeysResult } from '../cases/keys.js';
import { isolate } from '../lib/isolate.js';
import type { Shape } from '../lib/keys.js';
import { runParts } from '../lib/parts.js';
import { figure, median, printTable, printTargets, type Target } from '../lib/report.js';
import { inRounds } from '../lib/rounds.js';

const PEERS: Store[] = [
  'fast-ratelimit',
  'hitlimit',
  'Map of limiter',
  'express-rate-limit',
  'rate-limiter-flexible',
];
const STORES: Store[] = ['atomic-bucket', ...PEERS];
const VISITS = { first: 'first sight', uniform: 'uniform', zipf: 'Zipf', reused: 'reused' } as const;

const caseFile = (name: string): URL => new URL(`../cases/${name}.js`, import.meta.url);

/** Each store's median of each figure, over rounds that take turns. */
function measure(keys: number, shape: Shape, rounds: number): KeysResult[] {
  const samples = Array.from({ length: rounds }, () =>
    STORES.map((store) => isolate<KeysResult>(caseFile('keys'), { store, shape, keys })),
  );
  const fields = Object.keys(samples[0][0]) as (keyof KeysResult)[];
  return STORES.map((_, index) => {
    const result = { ...samples[0][index] };
    for (const field of fields) result[field] = median(samples.map((round) => round[index][field]));
    return result;
  });
}

function compare(keys: number, shapes: Shape[], rounds: number): void {
  const title = `${figure(keys)} keys`;
  const rows: (string | number)[][] = [];
  const memory: (string | number)[][] = [];
  const targets: Target[] = [];
  for (const shape of shapes) {
    const results = measure(keys, shape, rounds);
    for (const [visit, label] of Object.entries(VISITS) as [keyof typeof VISITS, string][]) {
      if (visit === 'reused' && (shape === 'number' || keys > 1e6)) continue;
      const [ours, ...peers] = results.map((result) => result[visit]);
      const lead = Math.min(...peers) / ours;
      rows.push([`${shape}, ${label}`, ours, ...peers, `${figure(lead)}×`]);
      if (visit !== 'uniform' || shape === 'number') continue;
      targets.push({ name: `${shape}: against the fastest peer`, value: lead, atLeast: keys < 1e6 ? 1 : 3 });
      if (keys >= 1e6) continue;
      const against = (peer: Store): number => peers[PEERS.indexOf(peer)] / ours;
      targets.push({
        name: `${shape}: against the Map of limiter`,
        value: against('Map of limiter'),
        atLeast: 2,
      });
      targets.push({
        name: `${shape}: against rate-limiter-flexible`,
        value: against('rate-limiter-flexible'),
        atLeast: 6,
      });
    }
    if (keys < 1e6) continue;
    memory.push([shape, ...results.map(({ residentBytes }) => residentBytes)]);
    if (shape !== 'address') continue;
    targets.push({ name: 'Resident memory a key', value: results[0].residentBytes, unit: ' B', atMost: 40 });
    targets.push({ name: 'JavaScript heap a key', value: results[0].heapBytes, unit: ' B', atMost: 0.5 });
  }
  printTable(`${title} (ns a call)`, ['Keys', ...STORES, 'Lead'], rows);
  if (memory.length > 0) printTable(`${title} (resident bytes a key)`, ['Keys', ...STORES], memory);
  printTargets(`${title}: targets, for new strings spread uniformly`, targets);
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
  const slowest = STORES.map((store) => isolate<number>(caseFile('growth'), { store, keys: 10_000_000 }));
  printTable('The slowest call while growing to 10 million keys (ms)', STORES, [slowest]);
}

await runParts({
  small: () => compare(10_000, ['address', 'uuid', 'token', 'number'], 3),
  large: () => compare(1_000_000, ['address', 'uuid', 'token', 'number'], 3),
  huge: () => compare(10_000_000, ['address', 'uuid'], 1),
  batch,
  growth,
});
