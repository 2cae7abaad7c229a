import { once } from 'node:events';
import { type LeaseOptions, type RedisClient, RedisTokenBucket } from 'atomic-bucket/redis';
import { Cluster, Redis } from 'ioredis';
import { RateLimiterRedis, RateLimiterRes } from 'rate-limiter-flexible';
import { createClient, createCluster } from 'redis';
import { caseInput, caseResult } from '../lib/isolate.js';
import { HOST } from '../lib/redis-servers.js';

export interface RedisCase {
  contender: 'ours' | 'peer';
  library: 'ioredis' | 'node-redis';
  port: number;
  cluster?: boolean;
  /** ioredis's `enableAutoPipelining`. */
  pipelining?: boolean;
  inFlight: number;
  keys: number;
  /** What a key may take in an hour, and at once. */
  hourly: number;
  lease?: LeaseOptions;
  /** Without it, each key is called once. */
  durationMs?: number;
}

export interface RedisResult {
  perSecond: number;
  allowedShare: number;
}

const input = caseInput<RedisCase>();

async function connect({ library, port, cluster, pipelining }: RedisCase): Promise<RedisClient> {
  const address = { host: HOST, port };
  if (library === 'node-redis') {
    const client = cluster
      ? createCluster({ rootNodes: [{ socket: address }] })
      : createClient({ socket: address });
    await client.connect();
    return client;
  }
  const options = { enableAutoPipelining: pipelining };
  const client = cluster ? new Cluster([address], options) : new Redis({ ...address, ...options });
  await once(client, 'ready');
  return client;
}

/** Each contender's own promise, with nothing wrapped round it. The peer rejects for a denial. */
function limiterOn(client: RedisClient): (key: string) => Promise<object> {
  const { contender, library, hourly, lease } = input;
  if (contender === 'peer') {
    const useRedisPackage = library === 'node-redis';
    const peer = new RateLimiterRedis({
      storeClient: client,
      useRedisPackage,
      keyPrefix: 'api',
      points: hourly,
      duration: 3600,
    });
    return (key) => peer.consume(key);
  }
  const limit = { capacity: hourly, rate: hourly, per: 'hour' } as const;
  const ours = new RedisTokenBucket({ client, name: 'api', ...limit, whenUnavailable: 'throw', lease });
  return (key) => ours.consume(key);
}

const consume = limiterOn(await connect(input));
let calls = 0;

async function measure(isDone: () => boolean): Promise<RedisResult> {
  const [start, callsBefore] = [performance.now(), calls];
  let allowed = 0;
  const caller = async (): Promise<void> => {
    while (!isDone()) {
      try {
        const answer: { allowed?: boolean } = await consume(`user:${calls++ % input.keys}`);
        if (answer.allowed !== false) allowed++;
      } catch (refusal) {
        if (!(refusal instanceof RateLimiterRes)) throw refusal;
      }
    }
  };
  await Promise.all(Array.from({ length: input.inFlight }, caller));
  const made = calls - callsBefore;
  return { perSecond: (made * 1000) / (performance.now() - start), allowedShare: allowed / made };
}

/** Reads the clock on every 64th call, since a leased call costs little more than the reading. */
function measureFor(ms: number): Promise<RedisResult> {
  const end = performance.now() + ms;
  return measure(() => calls % 64 === 0 && performance.now() >= end);
}

if (input.durationMs === undefined) {
  caseResult(await measure(() => calls >= input.keys));
} else {
  await measureFor(input.durationMs);
  caseResult(await measureFor(input.durationMs));
}
