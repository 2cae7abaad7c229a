// Four processes share one limit on calls to a provider: a burst of 20, then 100 a second between them.
//
//   REDIS_URL=redis://127.0.0.1:6379 node examples/redis-processes.mjs

import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { RedisTokenBucket } from 'atomic-bucket/redis';
import { Redis } from 'ioredis';

const PROCESSES = 4;
const CALLS_EACH = 30;
const limit = { capacity: 20, rate: 100 };

/**
 * Makes this process's calls, each when its turn comes.
 * @param {string} url
 * @returns {Promise<number[]>} When each call was made.
 */
async function work(url) {
  const client = new Redis(url).on('error', (error) => console.error(`Redis: ${error.message}`));
  const provider = new RedisTokenBucket({
    client,
    name: 'example',
    ...limit,
    // Without Redis, each process goes on at a quarter of the limit.
    whenUnavailable: { instances: PROCESSES },
    timeoutMs: 2000,
  }).forKey('provider');

  const times = [];
  while (times.length < CALLS_EACH) {
    await provider.acquire();
    times.push(Date.now());
  }
  client.disconnect();
  return times;
}

/**
 * Starts the processes, and reports what they did together.
 * @returns {Promise<void>}
 */
async function supervise() {
  const children = Array.from({ length: PROCESSES }, () => fork(fileURLToPath(import.meta.url), ['worker']));
  const reports = await Promise.all(children.map((child) => once(child, 'message')));
  const times = reports.flatMap(([message]) => message);
  const leastMs = ((times.length - limit.capacity) / limit.rate) * 1000;
  console.log(
    `${PROCESSES} processes made ${times.length} calls in ${Math.max(...times) - Math.min(...times)} ms.`,
  );
  console.log(`The limit spreads that many over ${leastMs} ms.`);
}

const url = process.env.REDIS_URL;
if (!url) {
  console.error('Set REDIS_URL to a Redis or Valkey server, such as redis://127.0.0.1:6379');
  process.exitCode = 2;
} else if (process.argv[2] === 'worker') {
  process.send(await work(url));
} else {
  await supervise();
}
