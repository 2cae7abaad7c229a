import type { FootprintCase } from '../cases/footprint.js';
import { isolate } from '../lib/isolate.js';
import { printTargets } from '../lib/report.js';

const CASES: [FootprintCase, name: string, unit: string, atMost: number][] = [
  ['droppedBuckets', '10 million buckets made, used and dropped: peak resident', ' MB', 300],
  ['replacedTables', 'A table of a million keys replaced 100 times: peak resident', ' MB', 400],
  ['middlewares', '100 middlewares: writable mappings', ' MB', 1000],
  ['liveBuckets', 'Each of a million live buckets: resident', ' B', 1024],
  ['dailyChurn', 'Each live key, after a year in which all are replaced daily', ' B', 40],
];

const file = new URL('../cases/footprint.js', import.meta.url);
printTargets(
  'Memory, with default flags',
  CASES.map(([input, name, unit, atMost]) => ({
    name,
    value: isolate<number>(file, input, []),
    unit,
    atMost,
  })),
);
