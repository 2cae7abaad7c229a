// Processes, and then worker threads, hammer one shared limit. Run it with `npm start`.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parentPort, Worker, workerData } from 'node:worker_threads';
import { KeyedTokenBucket, LockedTokenBucket, TokenBucket } from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';

const KINDS = { TokenBucket, LockedTokenBucket, KeyedTokenBucket };
const WORKERS = Math.min(Math.max(availableParallelism(), 4), 16);
const KEYS = 100_000;
const RUN_NS = 1_000_000_000n;
const SELF = new URL(import.meta.url);

/** @typedef {{ capacity: number, rate: number }} Limit */

/** @param {number} value */
const show = (value) => Math.round(value).toLocaleString('en-US');

/**
 * Calls the limiter flat out until the time that the parent sends. All of a machine reads one `hrtime`.
 * @param {TokenBucket | LockedTokenBucket | KeyedTokenBucket} limiter
 * @param {NodeJS.EventEmitter} parent
 * @param {(message: string) => void} send
 */
async function hammer(limiter, parent, send) {
  const keyed = limiter instanceof KeyedTokenBucket;
  send('ready');
  const end = BigInt((await once(parent, 'message'))[0]);
  for (let key = Math.floor(Math.random() * KEYS); process.hrtime.bigint() < end; ) {
    for (let call = 0; call < 1000; call++) {
      if (keyed) limiter.tryAcquire(key++ % KEYS);
      else limiter.tryAcquire();
    }
  }
  send('done');
}

/**
 * With a path, the workers are processes that each open that file. Without, they are threads that get a handle.
 * @param {keyof typeof KINDS} kind
 * @param {Limit} limit
 * @param {string} [path]
 */
async function demonstrate(kind, limit, path) {
  const limiter = new KINDS[kind](path ? { ...limit, store: sharedFile(path) } : limit);
  const workers = Array.from({ length: WORKERS }, () =>
    path
      ? fork(SELF, [JSON.stringify({ kind, limit, path })])
      : new Worker(SELF, { workerData: { kind, handle: limiter.share() } }),
  );
  const hearAll = () => Promise.all(workers.map((worker) => once(worker, 'message')));
  await hearAll();
  const start = process.hrtime.bigint();
  for (const worker of workers) worker[path ? 'send' : 'postMessage'](`${start + RUN_NS}`);
  await hearAll();
  const seconds = Number(process.hrtime.bigint() - start) / 1e9;
  const { allowed, denied } = limiter.stats();
  const buckets = kind === 'KeyedTokenBucket' ? KEYS : 1;
  const bound = buckets * (limit.capacity + limit.rate * seconds);
  const each = buckets > 1 ? ` for each of ${show(buckets)} keys` : '';
  console.log(`\n${kind}: capacity ${show(limit.capacity)}, ${show(limit.rate)} a second${each}`);
  console.log(`  ${show((allowed + denied) / seconds)} decisions a second`);
  console.log(`  ${show(allowed)} admitted, against a bound of ${show(bound)}`);
}

async function main() {
  const [site, user] = [
    { capacity: 10_000, rate: 100_000 },
    { capacity: 10, rate: 20 },
  ];
  if (process.platform === 'win32') console.log('Processes cannot share a file on Windows.');
  else {
    const folder = mkdtempSync(join(tmpdir(), 'atomic-bucket-'));
    process.on('exit', () => rmSync(folder, { recursive: true }));
    console.log(`${WORKERS} processes share each limit through a file, on ${availableParallelism()} cores.`);
    await demonstrate('TokenBucket', site, join(folder, 'site.limits'));
    await demonstrate('KeyedTokenBucket', user, join(folder, 'user.limits'));
  }
  console.log(`\n${WORKERS} worker threads share each limit through memory.`);
  await demonstrate('TokenBucket', site);
  await demonstrate('LockedTokenBucket', site);
  await demonstrate('KeyedTokenBucket', user);
}

if (parentPort) {
  const limiter = KINDS[workerData.kind].attach(workerData.handle);
  await hammer(limiter, parentPort, (message) => parentPort.postMessage(message));
} else if (process.argv[2]?.startsWith('{')) {
  const { kind, limit, path } = JSON.parse(process.argv[2]);
  const limiter = new KINDS[kind]({ ...limit, store: sharedFile(path) });
  await hammer(limiter, process, (message) => process.send(message));
} else await main();
