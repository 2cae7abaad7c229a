import { ManualClock, TokenBucket } from 'atomic-bucket';
import { caseInput, caseResult } from '../lib/isolate.js';
import { randomIndexes } from '../lib/keys.js';
import { median } from '../lib/report.js';

export type Phase = 'queue' | 'release' | 'abort';

const waiters = caseInput<number>();
const ignore = (): void => {};

async function nsEach(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return ((performance.now() - start) * 1e6) / waiters;
}

async function round(): Promise<Record<Phase, number>> {
  const clock = new ManualClock();
  const bucket = new TokenBucket({ capacity: 1, rate: 1000, initialTokens: 0, clock });
  let last: Promise<void> | undefined;
  const queue = await nsEach(() => {
    for (let waiter = 0; waiter < waiters; waiter++) last = bucket.acquire();
  });
  const release = await nsEach(() => {
    clock.advance(waiters);
    return last;
  });
  const controllers = Array.from({ length: waiters }, () => new AbortController());
  for (const { signal } of controllers) bucket.acquire(1, { signal }).catch(ignore);
  for (const [index, other] of randomIndexes('uniform', waiters, waiters).entries()) {
    [controllers[index], controllers[other]] = [controllers[other], controllers[index]];
  }
  const abort = await nsEach(() => {
    for (const controller of controllers) controller.abort('gone');
  });
  if (bucket.consume().retryAfterMs !== 1) throw new Error('The aborts left a debt');
  return { queue, release, abort };
}

const rounds: Record<Phase, number>[] = [];
while (rounds.length < 7) rounds.push(await round());
const phases: Phase[] = ['queue', 'release', 'abort'];
caseResult(Object.fromEntries(phases.map((phase) => [phase, median(rounds.map((times) => times[phase]))])));
