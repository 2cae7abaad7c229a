// A tour of the core for other runtimes to run. It prints what it saw.

import { Buffer } from 'node:buffer';
import { once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { allOf, KeyedTokenBucket, ManualClock, Pacer, TokenBucket } from 'atomic-bucket';
import { throttle } from 'atomic-bucket/stream';

async function drainInWorker(bucket) {
  const [answer] = await once(
    new Worker(new URL(import.meta.url), { workerData: bucket.share() }),
    'message',
  );
  return answer;
}

if (isMainThread) {
  const start = performance.now();
  const bucket = new TokenBucket(1, 20);
  await Promise.all([bucket.acquire(), bucket.acquire(), allOf(bucket).acquire()]);
  bucket.acquireSync();
  const waitedLongEnough = performance.now() - start >= 150;

  const clock = new ManualClock();
  const table = new KeyedTokenBucket({ capacity: 1, rate: 1, clock });
  const keys = Array.from(
    { length: 50_000 },
    (_, index) => `${['', 'é', '\ud800', 'long'.repeat(9)][index % 4].repeat(1 + (index % 30))}${index}`,
  );
  const pacer = new Pacer({ rate: 10, warmupMs: 10_000, clock });
  const shared = new TokenBucket({ capacity: 1000, rate: 1, clock });
  const taken = await Promise.all([drainInWorker(shared), drainInWorker(shared)]);
  const seen = {
    waitedLongEnough,
    keysAdmitted: table.tryAcquireMany([...keys, ...keys]).reduce((sum, answer) => sum + answer, 0),
    paced: [1, 1, 1].map((cost) => pacer.reserve(cost).waitMs),
    streamed: (await buffer(throttle(new TokenBucket(1000, 1e5)).end(Buffer.alloc(5000)))).length,
    takenOnManualClock: taken[0] + taken[1],
    systemClockError: await drainInWorker(bucket),
  };
  console.log(JSON.stringify(seen));
} else {
  try {
    const bucket = TokenBucket.attach(workerData);
    let taken = 0;
    while (bucket.tryAcquire()) taken++;
    parentPort.postMessage(taken);
  } catch (error) {
    parentPort.postMessage(error.message);
  }
}
