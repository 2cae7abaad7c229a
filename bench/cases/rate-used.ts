// Keeps a limit busy with waiters in real time, and counts the tokens of the calls that start in a span.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { allOf, type Handle, Pacer, TokenBucket, type WaitOptions } from 'atomic-bucket';
import { RedisTokenBucket } from 'atomic-bucket/redis';
import { Redis } from 'ioredis';
import { caseInput, caseResult } from '../lib/isolate.js';
import { HOST, startSingle } from '../lib/redis-servers.js';

export interface Load {
  capacity: number;
  rate: number;
  /** Threads that share a bucket, or instances that share a key in Redis. Default 1. */
  sharers?: number;
  /** The delay of the link to Redis, if the limit is there. */
  linkMs?: number;
  /** Each sharer's callers, which call in a loop. Default 1. */
  callers?: number;
  /** In place of loops: each sharer's calls a second, which give up after half a second. */
  overload?: { perSecond: number; by: 'signal' | 'timeoutMs' };
  /** Costs go from 1 to this, in turn. Default 1. */
  largestCost?: number;
  via?: 'acquireSync' | 'allOf' | 'pacer in allOf';
}

interface Waitable {
  acquire(cost: number, options?: WaitOptions): Promise<void>;
}

const WARM_UP_MS = 700;
const SPAN_MS = 2000;
const nowMs = (): number => Number(process.hrtime.bigint()) / 1e6;

/** The tokens that one sharer's calls took in the span that starts at `from`. */
async function drive(limiter: Waitable, load: Load, from: number): Promise<number> {
  const { callers = 1, largestCost = 1, overload, via } = load;
  const roomy = new TokenBucket({ capacity: 1e9, rate: 1e9 });
  const target = via === 'allOf' || via === 'pacer in allOf' ? allOf(limiter as TokenBucket, roomy) : limiter;
  let [tokens, calls] = [0, 0];
  const isRunning = (): boolean => nowMs() < from + SPAN_MS;
  const note = (cost: number): void => {
    if (nowMs() >= from && isRunning()) tokens += cost;
  };
  const call = async (options?: WaitOptions): Promise<void> => {
    const cost = 1 + (calls++ % largestCost);
    await target.acquire(cost, options);
    note(cost);
  };
  const loop = async (): Promise<void> => {
    while (isRunning()) await call();
  };
  if (via === 'acquireSync') while (isRunning()) note(Number((limiter as TokenBucket).acquireSync()));
  else if (overload === undefined) await Promise.all(Array.from({ length: callers }, loop));
  else {
    for (const start = nowMs(); isRunning(); await delay(2)) {
      while (calls < ((nowMs() - start) * overload.perSecond) / 1000)
        call(overload.by === 'signal' ? { signal: AbortSignal.timeout(500) } : { timeoutMs: 500 }).catch(
          () => {},
        );
    }
  }
  return tokens;
}

async function onThreads(load: Load): Promise<number[]> {
  const { capacity, rate, sharers = 1 } = load;
  if (load.via === 'pacer in allOf') return [await drive(new Pacer({ rate }), load, nowMs() + WARM_UP_MS)];
  const workerData = { load, handle: new TokenBucket({ capacity, rate }).share() };
  const workers = Array.from({ length: sharers }, () => new Worker(new URL(import.meta.url), { workerData }));
  const hear = (): Promise<number[]> =>
    Promise.all(workers.map(async (worker) => (await once(worker, 'message'))[0]));
  await hear();
  const from = nowMs() + WARM_UP_MS;
  for (const worker of workers) worker.postMessage(from);
  return hear();
}

/** A port that leads to `port`, and holds what passes for half of `linkMs` each way. */
async function slowLink(port: number, linkMs: number): Promise<number> {
  const relay = createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: HOST, noDelay: true });
    near.on('data', (data) => setTimeout(() => far.write(data), linkMs / 2)).on('error', () => {});
    far.on('data', (data) => setTimeout(() => near.write(data), linkMs / 2)).on('error', () => {});
  }).listen(0, HOST);
  await once(relay, 'listening');
  return (relay.address() as AddressInfo).port;
}

async function onRedis(load: Load): Promise<number[]> {
  const { capacity, rate, sharers = 1, linkMs } = load;
  const server = await startSingle();
  const port = linkMs ? await slowLink(server.port, linkMs) : server.port;
  const clients = Array.from({ length: sharers }, () => new Redis(port, HOST));
  const settings = { name: 'bench', capacity, rate, whenUnavailable: 'throw', timeoutMs: 5000 } as const;
  const keys = clients.map((client) => new RedisTokenBucket({ client, ...settings }).forKey('key'));
  await Promise.all(keys.map((key) => key.peek()));
  const from = nowMs() + WARM_UP_MS;
  const tokens = await Promise.all(keys.map((key) => drive(key, load, from)));
  await delay(600 + 2 * (linkMs ?? 0));
  for (const client of clients) client.disconnect();
  await server.stop();
  return tokens;
}

if (isMainThread) {
  const load = caseInput<Load>();
  const tokens = await (load.linkMs === undefined ? onThreads(load) : onRedis(load));
  caseResult(tokens.map((taken) => (100 * taken) / ((load.rate * SPAN_MS) / 1000)));
} else if (parentPort !== null) {
  const { load, handle } = workerData as { load: Load; handle: Handle<'TokenBucket'> };
  parentPort.postMessage('ready');
  const [from] = await once(parentPort, 'message');
  parentPort.postMessage(await drive(TokenBucket.attach(handle), load, from));
}
