// Worker threads hammer one shared limit. Run it with `npm start`.
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { KeyedTokenBucket, LockedTokenBucket, TokenBucket } from 'atomic-bucket';

const KINDS = { TokenBucket, LockedTokenBucket, KeyedTokenBucket };
const THREADS = Math.min(Math.max(availableParallelism(), 4), 16);
const KEYS = 100_000;
const RUN_NS = 1_000_000_000n;

/** @param {number} value */
const show = (value) => Math.round(value).toLocaleString('en-US');

/** Calls the limiter flat out until the time that the main thread sends. */
async function hammer() {
  const limiter = KINDS[workerData.kind].attach(workerData.handle);
  const keyed = limiter instanceof KeyedTokenBucket;
  parentPort.postMessage('ready');
  const [end] = await once(parentPort, 'message');
  for (let key = Math.floor(Math.random() * KEYS); process.hrtime.bigint() < end; ) {
    for (let call = 0; call < 1000; call++) {
      if (keyed) limiter.tryAcquire(key++ % KEYS);
      else limiter.tryAcquire();
    }
  }
  parentPort.postMessage('done');
}

/**
 * @param {keyof typeof KINDS} kind
 * @param {{ capacity: number, rate: number }} limit
 * @param {number} buckets
 */
async function demonstrate(kind, limit, buckets) {
  const limiter = new KINDS[kind](limit);
  const data = { kind, handle: limiter.share() };
  const workers = Array.from(
    { length: THREADS },
    () => new Worker(new URL(import.meta.url), { workerData: data }),
  );
  const hearAll = () => Promise.all(workers.map((worker) => once(worker, 'message')));
  await hearAll();
  const start = process.hrtime.bigint();
  for (const worker of workers) worker.postMessage(start + RUN_NS);
  await hearAll();
  const seconds = Number(process.hrtime.bigint() - start) / 1e9;
  const { allowed, denied } = limiter.stats();
  const bound = buckets * (limit.capacity + limit.rate * seconds);
  const each = buckets > 1 ? ` for each of ${show(buckets)} keys` : '';
  console.log(`\n${kind}: capacity ${show(limit.capacity)}, ${show(limit.rate)} a second${each}`);
  console.log(`  ${show((allowed + denied) / seconds)} decisions a second`);
  console.log(`  ${show(allowed)} admitted, against a bound of ${show(bound)}`);
}

if (isMainThread) {
  console.log(`${THREADS} worker threads share each limit for a second, on ${availableParallelism()} cores.`);
  await demonstrate('TokenBucket', { capacity: 10_000, rate: 100_000 }, 1);
  await demonstrate('LockedTokenBucket', { capacity: 10_000, rate: 100_000 }, 1);
  await demonstrate('KeyedTokenBucket', { capacity: 10, rate: 20 }, KEYS);
} else await hammer();
