// The rules of waiting, between processes. A loaded machine can only slow these down, so no test sets a pace:
// how much of the rate is used is measured by the benchmarks.
import { setTimeout } from 'node:timers/promises';
import { TokenBucket } from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';
import { expect, test, vi } from 'vitest';
import { HOUR, newPath, startChildren } from './support.js';

const PATIENT = { timeout: 30_000, interval: 10 };

async function share(limit, processes) {
  const path = newPath();
  const children = await startChildren(processes);
  await Promise.all(children.map(({ ask }) => ask('open', path, limit, 'TokenBucket')));
  return [new TokenBucket({ ...limit, store: sharedFile(path) }), ...children];
}

const untilAllowed = (bucket, count) => vi.waitUntil(() => bucket.stats().allowed >= count, PATIENT);

test.each([
  [{ capacity: 1, rate: 500 }, (ms) => 1 + (ms + 20) / 2],
  [{ quota: 25, per: 50, rolling: true }, (ms) => 25 * Math.ceil(ms / 50)],
])('waiters under %o stay within the bound, and every process gets turns', async (limit, bound) => {
  const [bucket, ...children] = await share(limit, 3);
  const start = performance.now();
  // The first has far more waiters, and the last one's give up again and again.
  await Promise.all([[50], [2], [10, 100]].map((load, index) => children[index].ask('keepWaiting', ...load)));
  await untilAllowed(bucket, 250);
  const counts = await Promise.all(children.map(({ ask }) => ask('stop')));
  const total = counts.reduce((a, b) => a + b);
  expect(total).toBeLessThanOrEqual(bound(performance.now() - start));
  expect(counts[1]).toBeGreaterThan(2);
  // A wait that was given up has taken nothing.
  expect(bucket.stats().allowed).toBe(total);
});

test('a process that has stalled releases one waiter when it resumes, and not all that fell due', async () => {
  const [bucket, child] = await share({ capacity: 1, rate: 10 }, 1);
  await child.ask('keepWaiting', 30);
  child.signal('SIGSTOP');
  await setTimeout(600);
  const [before, start] = [bucket.stats().allowed, performance.now()];
  child.signal('SIGCONT');
  await untilAllowed(bucket, before + 1);
  await child.ask('ping');
  const released = bucket.stats().allowed - before;
  expect(released).toBeLessThanOrEqual(2.2 + (performance.now() - start) / 100);
});

test("a large cost gets its turn against other processes' small waits and takes", async () => {
  const [bucket, waiter, grabber] = await share({ capacity: 50, rate: 500 }, 2);
  await Promise.all([waiter.ask('keepWaiting', 20), grabber.ask('keepGrabbing')]);
  await untilAllowed(bucket, 70);
  await expect(bucket.acquire(50, { timeoutMs: 30_000 })).resolves.toBeUndefined();
});

test('the turn of a process that is killed lapses', async () => {
  const [bucket, child] = await share({ capacity: 5, rate: 20, initialTokens: 0 }, 1);
  await child.ask('keepWaiting', 20);
  await child.kill();
  await vi.waitUntil(() => bucket.tryAcquire(), PATIENT);
  await expect(bucket.acquire(1, { timeoutMs: 30_000 })).resolves.toBeUndefined();
});

test("another process's block fails a wait that has a deadline, and its reset brings one forward", async () => {
  const [bucket, child] = await share({ capacity: 1, rate: 1, per: 8000, initialTokens: 0 }, 1);
  bucket.pause(0);
  const forward = bucket.acquire();
  await child.ask('call', 'reset');
  const resetAt = performance.now();
  await forward;
  expect(performance.now() - resetAt).toBeLessThan(6000);

  await child.ask('call', 'block', HOUR);
  await child.ask('call', 'refund');
  await expect(bucket.acquire(1, { timeoutMs: 60_000 })).rejects.toMatchObject({ code: 'ERR_LIMIT_TIMEOUT' });
  expect(bucket.stats().allowed).toBe(1);
});

test('no waiter starts during a pause that another process began', async () => {
  const [bucket, child] = await share({ capacity: 1, rate: 200 }, 1);
  await child.ask('keepWaiting', 10);
  await untilAllowed(bucket, 5);
  bucket.pause(HOUR);
  await child.ask('ping');
  const { allowed } = bucket.stats();
  await setTimeout(100);
  expect(bucket.stats().allowed).toBe(allowed);
});
