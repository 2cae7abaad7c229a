// Every round has 100,000 waiters alive, in queues of the given length, so the garbage collector's load is the same.
import { ManualClock, TokenBucket } from 'atomic-bucket';
import { caseInput, caseResult } from '../lib/isolate.js';
import { randomIndexes } from '../lib/keys.js';
import { median } from '../lib/report.js';

export type Phase = 'queue' | 'release' | 'abort';

const WAITERS = 100_000;
const length = caseInput<number>();
const ignore = (): void => {};

async function nsEach(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return ((performance.now() - start) * 1e6) / WAITERS;
}

async function round(): Promise<Record<Phase, number>> {
  const clock = new ManualClock();
  const buckets = Array.from(
    { length: WAITERS / length },
    () => new TokenBucket({ capacity: 1, rate: 1000, initialTokens: 0, clock }),
  );
  const bucketOf = (waiter: number): TokenBucket => buckets[Math.floor(waiter / length)];
  let last: Promise<void> | undefined;
  const queue = await nsEach(() => {
    for (let waiter = 0; waiter < WAITERS; waiter++) last = bucketOf(waiter).acquire();
  });
  const release = await nsEach(() => {
    clock.advance(length);
    return last;
  });
  const controllers = Array.from({ length: WAITERS }, () => new AbortController());
  for (const [waiter, { signal }] of controllers.entries())
    bucketOf(waiter).acquire(1, { signal }).catch(ignore);
  for (const [index, other] of randomIndexes('uniform', WAITERS, WAITERS).entries()) {
    [controllers[index], controllers[other]] = [controllers[other], controllers[index]];
  }
  const abort = await nsEach(() => {
    for (const controller of controllers) controller.abort('gone');
  });
  if (buckets.some((bucket) => bucket.consume().retryAfterMs !== 1))
    throw new Error('The aborts left a debt');
  return { queue, release, abort };
}

const rounds: Record<Phase, number>[] = [];
while (rounds.length < 5) rounds.push(await round());
const phases: Phase[] = ['queue', 'release', 'abort'];
caseResult(Object.fromEntries(phases.map((phase) => [phase, median(rounds.map((times) => times[phase]))])));
