// Processes that wait for one limit in a file: how much of its rate they get, and how evenly.
import cluster from 'node:cluster';
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { TokenBucket } from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';
import { caseInput, caseResult } from '../lib/isolate.js';

export interface WaitersInput {
  path: string;
  rate: number;
  /** The callers in each process. */
  callers: number[];
  /** If set, each caller gives up after this long, and waits again. */
  abortMs?: number;
}

export interface WaitersResult {
  shareOfRate: number;
  /** Each process's share of what was admitted. */
  shares: number[];
}

const MEASURED_MS = 2000;

const { path, rate, callers, abortMs } = caseInput<WaitersInput>();
const bucket = new TokenBucket({ capacity: 1, rate, store: sharedFile(path) });

if (cluster.isPrimary) {
  const workers = callers.map((count) => cluster.fork({ CALLERS: count }));
  const hearAll = (): Promise<number[]> =>
    Promise.all(workers.map(async (worker) => (await once(worker, 'message'))[0]));
  const sample = async (): Promise<{ at: number; allowed: number; counts: number[] }> => {
    const [at, { allowed }] = [performance.now(), bucket.stats()];
    for (const worker of workers) worker.send('count');
    return { at, allowed, counts: await hearAll() };
  };
  await hearAll();
  await setTimeout(300);
  const first = await sample();
  await setTimeout(MEASURED_MS);
  const last = await sample();
  for (const worker of workers) worker.process.kill();
  const allowed = last.allowed - first.allowed;
  caseResult({
    shareOfRate: allowed / ((rate * (last.at - first.at)) / 1000),
    shares: last.counts.map((count, index) => (count - first.counts[index]) / allowed),
  } satisfies WaitersResult);
} else {
  let admitted = 0;
  const call = async (): Promise<never> => {
    for (;;) {
      const signal = abortMs === undefined ? undefined : AbortSignal.timeout(abortMs);
      const isGranted = await bucket.acquire(1, { signal }).then(
        () => true,
        () => false,
      );
      if (isGranted) admitted++;
    }
  };
  process.on('message', () => process.send?.(admitted));
  process.send?.(admitted);
  await Promise.all(Array.from({ length: Number(process.env.CALLERS) }, call));
}
