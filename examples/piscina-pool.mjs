// A Piscina pool whose threads share one limit. Each task waits for its token on the thread that runs it.
import { TokenBucket } from 'atomic-bucket';
import { isWorkerThread, Piscina } from 'piscina';

/**
 * @param {{ limit: import('atomic-bucket').Handle<'TokenBucket'> }} task
 * @returns {Promise<bigint>} When the task ran.
 */
export default async function runTask({ limit }) {
  // Attaching on every task is cheap, and a thread's attaches share one queue.
  await TokenBucket.attach(limit).acquire();
  return process.hrtime.bigint();
}

if (!isWorkerThread) {
  const start = process.hrtime.bigint();
  const bucket = new TokenBucket({ capacity: 10, rate: 100 });
  const pool = new Piscina({ filename: import.meta.url, minThreads: 4, maxThreads: 4 });
  const times = await Promise.all(Array.from({ length: 110 }, () => pool.run({ limit: bucket.share() })));
  await pool.destroy();
  const ms = Math.max(...times.map((time) => Number(time - start) / 1e6));
  console.log(
    `${bucket.stats().allowed} tasks on 4 threads took ${Math.round(ms)} ms: 10 at once, then 100 a second`,
  );
}
