// Threads that call one limiter flat out. The same file is the main thread and each worker.
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { isMainThread, type MessagePort, parentPort, Worker, workerData } from 'node:worker_threads';
import { type Handle, KeyedTokenBucket, LockedTokenBucket, TokenBucket } from 'atomic-bucket';
import { caseInput, caseResult } from '../lib/isolate.js';
import { addressOf, randomIndexes } from '../lib/keys.js';

export interface ThreadsInput {
  kind: 'lock-free' | 'locked' | 'postMessage' | 'keyed';
  threads: number;
  limit: { capacity: number; rate: number };
  /** Time each call, which adds two readings of the clock to it. */
  latency?: boolean;
}

export interface ThreadsResult {
  perSecond: number;
  admittedShare: number;
  /** Nanoseconds: p50, p99.9 and the slowest. */
  latency: number[];
}

interface Tally {
  calls: number;
  admitted: number;
  histogram: Float64Array;
  slowest: number;
}

const KEYS = 100_000;
const BATCH = 256;
const HISTOGRAM_NS = 1_000_000;
const [WARMING, MEASURING, DONE] = [0, 1, 2];

function open(kind: ThreadsInput['kind'], handle: Handle<never>): () => boolean {
  if (kind !== 'keyed') {
    const bucket = kind === 'locked' ? LockedTokenBucket.attach(handle) : TokenBucket.attach(handle);
    return () => bucket.tryAcquire();
  }
  const table = KeyedTokenBucket.attach(handle);
  const keys = Array.from(randomIndexes('uniform', KEYS, 2 ** 18), addressOf);
  let next = 0;
  return () => table.tryAcquire(keys[next++ & (keys.length - 1)]);
}

function batchOf(call: () => boolean, latency: boolean, tally: Tally): () => number {
  const read = process.hrtime.bigint;
  const timed = (): boolean => {
    const start = read();
    const admitted = call();
    const ns = Number(BigInt.asIntN(64, read() - start));
    tally.histogram[Math.min(ns, HISTOGRAM_NS - 1)]++;
    if (ns > tally.slowest) tally.slowest = ns;
    return admitted;
  };
  const each = latency ? timed : call;
  return () => {
    let admitted = 0;
    for (let index = 0; index < BATCH; index++) if (each()) admitted++;
    return admitted;
  };
}

/** Asks the owner thread, with a whole batch of requests in flight as a busy server would have. */
function askOwner(port: MessagePort): () => Promise<number> {
  let onReply = (_admitted: boolean): void => {};
  port.on('message', (admitted: boolean) => onReply(admitted));
  return () =>
    new Promise((resolve) => {
      let replies = 0;
      let total = 0;
      onReply = (admitted) => {
        total += Number(admitted);
        if (++replies === BATCH) resolve(total);
      };
      for (let index = 0; index < BATCH; index++) port.postMessage(1);
    });
}

async function work(port: MessagePort): Promise<void> {
  const { kind, latency = false, handle, owner } = workerData;
  const phase: Int32Array = workerData.phase;
  const tally: Tally = {
    calls: 0,
    admitted: 0,
    histogram: new Float64Array(latency ? HISTOGRAM_NS : 0),
    slowest: 0,
  };
  const batch = kind === 'postMessage' ? askOwner(owner) : batchOf(open(kind, handle), latency, tally);
  port.postMessage('ready');
  for (const stage of [WARMING, MEASURING]) {
    tally.histogram.fill(0);
    tally.calls = tally.admitted = tally.slowest = 0;
    for (; Atomics.load(phase, 0) === stage; tally.calls += BATCH) {
      const admitted = batch();
      tally.admitted += typeof admitted === 'number' ? admitted : await admitted;
    }
  }
  port.postMessage(tally);
}

function percentiles(tallies: Tally[], calls: number): number[] {
  let below = 0;
  let ns = 0;
  const reached = [0.5, 0.999].map((share) => {
    for (; below < calls * share && ns < HISTOGRAM_NS; ns++)
      for (const { histogram } of tallies) below += histogram[ns];
    return ns - 1;
  });
  return [...reached, Math.max(...tallies.map(({ slowest }) => slowest))];
}

async function direct(input: ThreadsInput): Promise<ThreadsResult> {
  const { kind, limit, threads, latency } = input;
  const limiter =
    kind === 'keyed'
      ? new KeyedTokenBucket(limit)
      : kind === 'locked'
        ? new LockedTokenBucket(limit)
        : new TokenBucket(limit);
  const phase = new Int32Array(new SharedArrayBuffer(4));
  const workers = Array.from({ length: threads }, () => {
    const { port1, port2: owner } = new MessageChannel();
    port1.on('message', (cost: number) => port1.postMessage(limiter.tryAcquire(cost)));
    const data = { ...input, handle: limiter.share(), phase, owner };
    return new Worker(new URL(import.meta.url), { workerData: data, transferList: [owner] });
  });
  const hear = (): Promise<Tally[]> =>
    Promise.all(workers.map(async (worker) => (await once(worker, 'message'))[0]));
  await hear();
  await setTimeout(200 + threads * 50);
  Atomics.store(phase, 0, MEASURING);
  const start = performance.now();
  await setTimeout(latency ? 2000 : 500);
  Atomics.store(phase, 0, DONE);
  const seconds = (performance.now() - start) / 1000;
  const tallies = await hear();
  const sum = (field: 'calls' | 'admitted'): number =>
    tallies.reduce((total, tally) => total + tally[field], 0);
  return {
    perSecond: sum('calls') / seconds,
    admittedShare: sum('admitted') / sum('calls'),
    latency: latency ? percentiles(tallies, sum('calls')) : [],
  };
}

if (isMainThread) caseResult(await direct(caseInput()));
else await work(parentPort as MessagePort);
