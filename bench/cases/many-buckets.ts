import { setImmediate } from 'node:timers/promises';
import { TokenBucket } from 'atomic-bucket';
import { caseInput, caseResult } from '../lib/isolate.js';
import { residentBytes } from '../lib/time.js';

const { made, keepEvery } = caseInput<{ made: number; keepEvery: number }>();
const kept = [new TokenBucket(10, 1)];
const before = residentBytes();
let peak = before;
for (let index = 1; index <= made; index++) {
  const bucket = new TokenBucket(10, 1);
  bucket.tryAcquire();
  if (index % keepEvery === 0) kept.push(bucket);
  if (index % 100_000 !== 0) continue;
  peak = Math.max(peak, residentBytes());
  await setImmediate();
}
if (!kept.slice(1).every((bucket) => bucket.stats().allowed === 1))
  throw new Error('A kept bucket was reused');
caseResult(peak - before);
