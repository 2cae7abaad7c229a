// The time to abort a waiting call, oldest first, so that each abort also passes a place on.
import { TokenBucket } from 'atomic-bucket';
import { limitCalls } from 'atomic-bucket/calls';
import { caseInput, caseResult } from '../lib/isolate.js';

const TOTAL = 100_000;
const length = caseInput<number>();
const lines = Array.from({ length: TOTAL / length }, () => {
  const limiter = new TokenBucket({ capacity: 1, rate: 1, per: 'hour', initialTokens: 0 });
  const call = limitCalls((_signal: AbortSignal) => {}, {
    limiter,
    concurrency: 5,
    signal: (signal) => signal,
  });
  const stops = Array.from({ length }, () => new AbortController());
  return { stops, ended: Promise.allSettled(stops.map(({ signal }) => call(signal))) };
});

const start = performance.now();
for (const { stops } of lines) for (const stop of stops) stop.abort('enough');
await Promise.all(lines.map(({ ended }) => ended));
caseResult(((performance.now() - start) * 1e6) / TOTAL);
