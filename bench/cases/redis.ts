// One contender on one client. It stays up, so that the suite can have contenders take short turns.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { allOf, type LimitOptions, TokenBucket } from 'atomic-bucket';
import { type LeaseOptions, type RedisClient, RedisTokenBucket } from 'atomic-bucket/redis';
import { Cluster, Redis } from 'ioredis';
import { RateLimiterRedis, RateLimiterRes } from 'rate-limiter-flexible';
import { createClient, createCluster } from 'redis';
import { caseInput } from '../lib/isolate.js';
import { HOST } from '../lib/redis-servers.js';

export interface Contender {
  name: 'ours' | 'peer';
  library: 'ioredis' | 'node-redis';
  /** ioredis's `enableAutoPipelining`. */
  pipelining?: boolean;
}

export interface Load {
  operation: Operation;
  inFlight: number;
  keys: number;
  /** What a key may take in an hour, and at once. */
  hourly: number;
  lease?: LeaseOptions;
}

export type Request =
  /** Without `ms`, each key is called once. */
  | { kind: 'run'; load: Load; ms?: number }
  /** Starts an HTTP server, and gives its port. Without a load it limits nothing. */
  | { kind: 'serve'; load?: Load }
  | { kind: 'cpu' };

export interface Result {
  perSecond: number;
  allowedShare: number;
}

type Operation = keyof ReturnType<typeof ourOperations>;
type Call = (key: string) => Promise<unknown>;

const input = caseInput<Contender & { port: number; cluster: boolean }>();

async function connect(): Promise<RedisClient> {
  const address = { host: HOST, port: input.port };
  if (input.library === 'node-redis') {
    const client = input.cluster
      ? createCluster({ rootNodes: [{ socket: address }] })
      : createClient({ socket: address });
    await client.connect();
    return client;
  }
  const options = { enableAutoPipelining: input.pipelining };
  const client = input.cluster ? new Cluster([address], options) : new Redis({ ...address, ...options });
  await once(client, 'ready');
  return client;
}

const client = await connect();

function ourOperations(hourly: number, lease: LeaseOptions | undefined) {
  const limiter = (limit: LimitOptions): RedisTokenBucket =>
    new RedisTokenBucket({ ...limit, client, name: 'api', whenUnavailable: 'throw', timeoutMs: 5000 });
  const bucket = { capacity: hourly, rate: hourly, per: 'hour' } as const;
  const api = limiter({ ...bucket, ...(lease && { lease }) });
  const fixed = limiter({ quota: hourly, per: 'hour' });
  const rolling = limiter({ quota: hourly, per: 'hour', rolling: true });
  const plan = [
    { quota: hourly, per: 'hour' },
    { quota: 10 * hourly, per: 'day' },
  ] as const;
  const local = new TokenBucket(1e9, 1e9);
  return {
    consume: (key) => api.consume(key),
    fixed: (key) => fixed.consume(key),
    rolling: (key) => rolling.consume(key),
    own: (key) => api.forKey(key, bucket).consume(),
    plan: (key) => api.forKey(key, plan).consume(),
    allOf: (key) => allOf(api.forKey(key), local).consume(),
    acquire: (key) => api.acquire(key),
    peek: (key) => api.peek(key),
    refund: (key) => api.refund(key),
    penalize: (key) => api.penalize(key, 1),
    pause: (key) => api.pause(key, 60_000),
    block: (key) => api.block(key, 60_000),
    reset: (key) => api.reset(key),
  } satisfies Record<string, Call>;
}

/** The peer has one form of limit, a fixed window, and that stands against each of ours. */
function peerOperations(hourly: number): Record<Operation, Call> {
  const common = { storeClient: client, useRedisPackage: input.library === 'node-redis' };
  const api = new RateLimiterRedis({ ...common, keyPrefix: 'api', points: hourly, duration: 3600 });
  const daily = new RateLimiterRedis({ ...common, keyPrefix: 'day', points: 10 * hourly, duration: 86_400 });
  const consume: Call = (key) => api.consume(key);
  const block: Call = (key) => api.block(key, 60);
  return {
    consume,
    fixed: consume,
    rolling: consume,
    own: consume,
    plan: (key) => Promise.all([api.consume(key), daily.consume(key)]),
    allOf: consume,
    acquire: consume,
    peek: (key) => api.get(key),
    refund: (key) => api.reward(key),
    penalize: (key) => api.penalty(key),
    pause: block,
    block,
    reset: (key) => api.delete(key),
  };
}

const made = new Map<string, Call>();

/** The contender's own promise, with nothing wrapped round it. The peer rejects for a denial. */
function callFor({ operation, hourly, lease }: Load): Call {
  const id = JSON.stringify([operation, hourly, lease]);
  const call =
    made.get(id) ??
    (input.name === 'ours' ? ourOperations(hourly, lease) : peerOperations(hourly))[operation];
  made.set(id, call);
  return call;
}

async function run(load: Load, ms: number | undefined): Promise<Result> {
  const call = callFor(load);
  const start = performance.now();
  let [calls, allowed] = [0, 0];
  // The clock is read on every 64th call, since a leased call costs little more than the reading.
  const isDone = (): boolean =>
    ms === undefined ? calls >= load.keys : calls % 64 === 0 && performance.now() >= start + ms;
  const caller = async (): Promise<void> => {
    while (!isDone()) {
      try {
        const answer = (await call(`user:${calls++ % load.keys}`)) as { allowed?: boolean } | undefined;
        if (answer?.allowed !== false) allowed++;
      } catch (refusal) {
        if (!(refusal instanceof RateLimiterRes)) throw refusal;
      }
    }
  };
  await Promise.all(Array.from({ length: load.inFlight }, caller));
  return { perSecond: (calls * 1000) / (performance.now() - start), allowedShare: allowed / calls };
}

async function serve(load: Load | undefined): Promise<number> {
  const call = load && callFor(load);
  let requests = 0;
  const server = createServer(async (_, response) => {
    if (load && call) await call(`user:${requests++ % load.keys}`);
    response.end('ok');
  }).listen(0, HOST);
  await once(server, 'listening');
  return (server.address() as AddressInfo).port;
}

async function answer(request: Request): Promise<Result | number> {
  if (request.kind === 'run') return run(request.load, request.ms);
  if (request.kind === 'serve') return serve(request.load);
  const { user, system } = process.cpuUsage();
  return user + system;
}

process.on('message', async (request: Request) => process.send?.(await answer(request)));
process.on('disconnect', () => process.exit());
process.send?.('ready');
