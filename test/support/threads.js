import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { onTestFinished } from 'vitest';

/** The package's CJS build. It has a kernel instance of its own, so it can play another thread without being one. */
export const otherCopy = createRequire(import.meta.url)('atomic-bucket');

/** Runs `task(library, data, tell)` on a real worker. The task travels as source, so it can use no outer name. */
export function startWorker(task, data) {
  const worker = new Worker(new URL('worker.js', import.meta.url), {
    workerData: { source: String(task), data },
  });
  onTestFinished(() => worker.terminate());
  return worker;
}

export async function heard(worker) {
  return (await once(worker, 'message'))[0];
}

/** Runs the task on `count` workers that start together, and resolves with their results. Each gets its `index`. */
export function inWorkers(count, task, data) {
  const gate = { arrived: sharedCounter(), count };
  return Promise.all(
    Array.from({ length: count }, (_, index) => heard(startWorker(task, { ...data, index, gate }))),
  );
}

export function sharedCounter(length = 1) {
  return new Int32Array(new SharedArrayBuffer(4 * length));
}

export const sum = (numbers) => numbers.reduce((total, value) => total + value, 0);

/** Numbers from 0 to 1 that depend only on the seed. */
export function seeded(seed) {
  let state = seed + 1;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

/** Starts `rounds` × `count` workers, and terminates each at a random moment after it has called `tell`. */
export function killAtRandom(count, rounds, task, data) {
  const random = seeded(7);
  const lane = async (_, first) => {
    for (let round = 0; round < rounds; round++) {
      const worker = startWorker(task, { ...data, index: first + round * count });
      await heard(worker);
      await new Promise((resolve) => setTimeout(resolve, random() * 20));
      await worker.terminate();
    }
  };
  return Promise.all(Array.from({ length: count }, lane));
}
