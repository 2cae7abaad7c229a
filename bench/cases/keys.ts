import { caseInput, caseResult } from '../lib/isolate.js';
import { randomIndexes, SHAPES, type Shape, type Spread } from '../lib/keys.js';
import { expectOutcome } from '../lib/limits.js';
import { residentBytes, timeCalls } from '../lib/time.js';
import { IS_ADMISSION, STORES, type Store } from './key-stores.js';

export interface KeysResult {
  first: number;
  uniform: number;
  zipf: number;
  reused: number;
  residentBytes: number;
  heapBytes: number;
}

const BATCH = 2000;
const { store, shape, keys } = caseInput<{ store: Store; shape: Shape; keys: number }>();
const keyAt = SHAPES[shape] as (index: number) => string;
let take = STORES[store](keys);
const isAdmission = IS_ADMISSION[store];
let batch: string[] = [];

function runNow(): number {
  let admitted = 0;
  for (const key of batch) if (take(key) === true) admitted++;
  return admitted;
}

async function runAwaiting(): Promise<number> {
  let admitted = 0;
  for (const key of batch) if (isAdmission?.((await take(key)) as object)) admitted++;
  return admitted;
}

const run = isAdmission ? runAwaiting : runNow;

function build(from: number): void {
  batch = Array.from({ length: BATCH }, (_, index) => keyAt(from + index));
}

/** The mean and not the median, because the cost of growing comes in a few calls. */
async function load(count: number): Promise<number> {
  let ms = 0;
  for (let from = 0; from < count; from += BATCH) {
    build(from);
    const start = performance.now();
    const admitted = await run();
    ms += performance.now() - start;
    expectOutcome('admitted', admitted / BATCH);
  }
  return (ms * 1e6) / count;
}

async function revisit(spread: Spread, find: (index: number) => string): Promise<number> {
  const prepare = (): void => {
    batch = Array.from(randomIndexes(spread, keys, BATCH), find);
  };
  const { ns, share } = await timeCalls({ calls: BATCH, run, prepare, ms: 100 });
  expectOutcome('admitted', share);
  return ns;
}

// Throwaway stores warm the code. Building keys grows the young generation, so that is in the baseline too.
for (let round = 0; round < 10; round++) {
  await load(10_000);
  take = STORES[store](keys);
}
for (let from = 0; from < Math.min(keys, 1_000_000); from += BATCH) build(from);
const before = { resident: residentBytes(), heap: process.memoryUsage().heapUsed };
const first = await load(keys);
const memory = {
  residentBytes: (residentBytes() - before.resident) / keys,
  heapBytes: Math.max(0, process.memoryUsage().heapUsed - before.heap) / keys,
};
const uniform = await revisit('uniform', keyAt);
const zipf = await revisit('zipf', keyAt);

// A caller that keeps its strings hands a Map the very object that it stored, with its hash cached.
const kept = Array.from({ length: Math.min(keys, 1_000_000) }, (_, index) => keyAt(index));
take = STORES[store](keys);
batch = kept;
await run();
const reused = await revisit('uniform', (index) => kept[index % kept.length]);
caseResult({ first, uniform, zipf, reused, ...memory } satisfies KeysResult);
