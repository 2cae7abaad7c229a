// Two workers that call one limiter flat out: processes on a file, threads on plain memory, or processes that
// ask their primary through rate-limiter-flexible. The same file is the primary and each worker.
import cluster from 'node:cluster';
import { once } from 'node:events';
import { isMainThread, type MessagePort, parentPort, Worker, workerData } from 'node:worker_threads';
import { KeyedTokenBucket, type LimitOptions } from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';
import { caseInput, caseResult } from '../lib/isolate.js';
import { addressOf, randomIndexes } from '../lib/keys.js';

export interface CallsInput {
  contender: 'file' | 'threads' | 'flexible';
  limit: LimitOptions;
  path: string;
  /** For rate-limiter-flexible: the calls in flight in each worker, and how messages are encoded. */
  inFlight?: number;
  serialization?: 'json' | 'advanced';
}

export interface CallsResult {
  perSecond: number;
  admittedShare: number;
}

interface Tally {
  calls: number;
  admitted: number;
}

/** Makes calls until `isOver` says to stop. */
type Caller = (isOver: () => boolean) => Tally | Promise<Tally>;

const WORKERS = 2;
const KEYS = 100_000;
const BATCH = 256;
const WARM_MS = 350;
const MEASURED_MS = 500;

const input: CallsInput = isMainThread ? caseInput() : workerData.input;
const nowMs = (): number => Number(process.hrtime.bigint()) / 1e6;

function keySource(): () => string {
  const keys = Array.from(randomIndexes('uniform', KEYS, 2 ** 18), addressOf);
  let next = 0;
  return () => keys[next++ & (keys.length - 1)];
}

function callOurs(limiter: KeyedTokenBucket): Caller {
  const nextKey = keySource();
  const batch = (): number => {
    let admitted = 0;
    for (let call = 0; call < BATCH; call++) if (limiter.tryAcquire(nextKey())) admitted++;
    return admitted;
  };
  return (isOver) => {
    const tally = { calls: 0, admitted: 0 };
    for (; !isOver(); tally.calls += BATCH) tally.admitted += batch();
    return tally;
  };
}

async function callFlexible(): Promise<Caller> {
  const { RateLimiterCluster } = await import('rate-limiter-flexible');
  const limiter = new RateLimiterCluster({ keyPrefix: 'k', points: 1e9, duration: 3600, timeoutMs: 60_000 });
  const nextKey = keySource();
  // The warm-up is too short for it to meet every key, and adding a key costs it more than charging one.
  for (let first = 0; first < KEYS; first += WORKERS * 500) {
    const own = first + ((cluster.worker?.id ?? 0) % WORKERS) * 500;
    await Promise.all(Array.from({ length: 500 }, (_, index) => limiter.consume(addressOf(own + index))));
  }
  return async (isOver) => {
    let calls = 0;
    const loop = async (): Promise<void> => {
      for (; !isOver(); calls++) await limiter.consume(nextKey());
    };
    await Promise.all(Array.from({ length: input.inFlight ?? 1 }, loop));
    return { calls, admitted: calls };
  };
}

async function work(
  caller: Caller,
  port: MessagePort | NodeJS.Process,
  send: (message: object) => void,
): Promise<void> {
  send({ tally: 'ready' });
  let start: number | undefined;
  while (start === undefined) [{ start }] = await once(port as NodeJS.EventEmitter, 'message');
  const [from, until] = [start, start + MEASURED_MS];
  await caller(() => nowMs() >= from);
  const tally = await caller(() => nowMs() >= until);
  send({ tally, seconds: (nowMs() - from) / 1000 });
}

/** The next message that is ours, and not one of rate-limiter-flexible's. */
function hear(worker: NodeJS.EventEmitter): Promise<{ tally: Tally; seconds: number }> {
  return new Promise((resolve) => worker.on('message', (message) => message.tally && resolve(message)));
}

async function direct(): Promise<CallsResult> {
  if (input.contender === 'flexible') new (await import('rate-limiter-flexible')).RateLimiterClusterMaster();
  cluster.setupPrimary({ serialization: input.serialization });
  // The same ceiling as a file's, so that the two tables are alike.
  const handle = new KeyedTokenBucket({ ...input.limit, maxKeys: 1_000_000 }).share();
  const workers = Array.from({ length: WORKERS }, () =>
    input.contender === 'threads'
      ? new Worker(new URL(import.meta.url), { workerData: { input, handle } })
      : cluster.fork(),
  );
  await Promise.all(workers.map(hear));
  const message = { start: nowMs() + WARM_MS };
  for (const worker of workers) worker instanceof Worker ? worker.postMessage(message) : worker.send(message);
  const reports = await Promise.all(workers.map(hear));
  for (const worker of Object.values(cluster.workers ?? {})) worker?.process.kill();
  const sum = (of: (report: (typeof reports)[0]) => number): number =>
    reports.map(of).reduce((a, b) => a + b);
  return {
    perSecond: sum(({ tally, seconds }) => tally.calls / seconds),
    admittedShare: sum(({ tally }) => tally.admitted) / sum(({ tally }) => tally.calls),
  };
}

if (parentPort !== null) {
  const port = parentPort;
  await work(callOurs(KeyedTokenBucket.attach(workerData.handle)), port, (message) =>
    port.postMessage(message),
  );
} else if (cluster.isWorker) {
  const caller =
    input.contender === 'file'
      ? callOurs(new KeyedTokenBucket({ ...input.limit, store: sharedFile(input.path) }))
      : await callFlexible();
  await work(caller, process, (message) => process.send?.(message));
} else caseResult(await direct());
