import { caseInput, caseResult } from '../lib/isolate.js';
import { randomIndexes } from '../lib/keys.js';
import { expectOutcome } from '../lib/limits.js';
import { timeCalls } from '../lib/time.js';
import { newTable } from './key-stores.js';

const BATCH = 1024;
const BATCHES = 8;
const { way, keys } = caseInput<{ way: 'single' | 'batch'; keys: number }>();
const table = newTable(keys);
for (let key = 0; key < keys; key++) table.tryAcquire(key);
let batches: Uint32Array[] = [];

function single(batch: Uint32Array): number {
  let admitted = 0;
  for (let index = 0; index < batch.length; index++) if (table.tryAcquire(batch[index])) admitted++;
  return admitted;
}

function together(batch: Uint32Array): number {
  const answers = table.tryAcquireMany(batch);
  let admitted = 0;
  for (let index = 0; index < answers.length; index++) admitted += answers[index];
  return admitted;
}

const decide = way === 'single' ? single : together;
const { ns, share } = await timeCalls({
  calls: BATCH * BATCHES,
  prepare: () => {
    batches = Array.from({ length: BATCHES }, () => randomIndexes('uniform', keys, BATCH));
  },
  run: () => batches.reduce((admitted, batch) => admitted + decide(batch), 0),
});
expectOutcome('admitted', share);
caseResult(ns);
