import type { RedisCase, RedisResult } from '../cases/redis.js';
import { isolate } from '../lib/isolate.js';
import { runParts } from '../lib/parts.js';
import { type Server, startCluster, startSingle } from '../lib/redis-servers.js';
import { figure, median, printTable, printTargets, type Target } from '../lib/report.js';

type Load = Pick<RedisCase, 'inFlight' | 'keys' | 'hourly' | 'lease'>;

interface Scenario extends Load {
  name: string;
  atLeast?: number;
}

const CASE = new URL('../cases/redis.js', import.meta.url);
const LIBRARIES = ['ioredis', 'node-redis'] as const;
const ROUNDS = 3;
const DURATION_MS = 600;
const PEER = 'rate-limiter-flexible';

/** A token takes 36 ms to come back, so a key in use is stored, and none runs out. */
const SPREAD = { keys: 10_000, hourly: 100_000 };
const HOT = { inFlight: 256, keys: 1, hourly: 1e9 };

async function run(servers: Server[], input: Omit<RedisCase, 'port'>): Promise<RedisResult> {
  for (const { admin } of servers) await admin.flushall();
  return isolate<RedisResult>(CASE, { ...input, port: servers[0].port });
}

/** Contenders take turns. The peer is run with ioredis's auto-pipelining off and on, and given the better. */
async function compare(title: string, servers: Server[], scenarios: Scenario[]): Promise<void> {
  const rows = [];
  const targets: Target[] = [];
  for (const { name, atLeast, ...load } of scenarios) {
    for (const library of LIBRARIES) {
      const common = { ...load, library, cluster: servers.length > 1, durationMs: DURATION_MS };
      const entries: Omit<RedisCase, 'port'>[] = [
        { ...common, contender: 'ours' },
        { ...common, contender: 'peer' },
      ];
      if (library === 'ioredis' && load.inFlight > 1)
        entries.push({ ...common, contender: 'peer', pipelining: true });
      const results: RedisResult[][] = entries.map(() => []);
      for (let round = 0; round < ROUNDS; round++) {
        for (const [index, entry] of entries.entries()) results[index].push(await run(servers, entry));
      }
      const [ours, ...peers] = results.map((rounds) => median(rounds.map(({ perSecond }) => perSecond)));
      const ratio = ours / Math.max(...peers);
      const allowed = `${Math.round(results[0][0].allowedShare * 100)}%`;
      rows.push([name, library, allowed, ours, peers[0], peers[1] ?? '', `${figure(ratio)}×`]);
      if (atLeast !== undefined) targets.push({ name: `${name}, ${library}`, value: ratio, atLeast });
    }
  }
  const header = [
    'Case',
    'Client',
    'Allowed',
    'atomic-bucket',
    PEER,
    'The same, auto-pipelined',
    'Ratio to its best',
  ];
  printTable(`${title}: decisions a second`, header, rows);
  if (targets.length > 0) printTargets(`${title}: targets`, targets);
}

async function usedMemory({ admin }: Server): Promise<number> {
  return Number(/used_memory:(\d+)/.exec(await admin.info('memory'))?.[1]);
}

async function memory([server]: Server[]): Promise<void> {
  const keys = 200_000;
  const rows = [];
  for (const contender of ['ours', 'peer'] as const) {
    await run([server], { contender, library: 'ioredis', inFlight: 256, keys, hourly: 10 });
    const used = await usedMemory(server);
    await server.admin.flushall();
    rows.push([contender === 'ours' ? 'atomic-bucket' : PEER, (used - (await usedMemory(server))) / keys]);
  }
  printTable(`Redis: the server's memory, with ${figure(keys)} keys`, ['Limiter', 'Bytes a key'], rows);
}

const PARTS: Record<string, (servers: Server[]) => Promise<void>> = {
  single: (servers) =>
    compare('Redis, one server', servers, [
      { name: '1 in flight', ...SPREAD, inFlight: 1, atLeast: 1 },
      { name: '16 in flight', ...SPREAD, inFlight: 16 },
      { name: '256 in flight', ...SPREAD, inFlight: 256, atLeast: 4 },
      { name: '256 in flight, over the limit', inFlight: 256, keys: 1000, hourly: 5 },
    ]),
  lease: (servers) =>
    compare('Redis, one hot key, 256 in flight', servers, [
      { name: 'No lease', ...HOT },
      { name: 'Lease of 100', ...HOT, lease: { tokens: 100, maxAgeMs: 1000 } },
      { name: 'Lease of 1,000', ...HOT, lease: { tokens: 1000, maxAgeMs: 1000 }, atLeast: 50 },
      { name: 'Lease of 10,000', ...HOT, lease: { tokens: 10_000, maxAgeMs: 1000 }, atLeast: 50 },
    ]),
  cluster: (servers) =>
    compare('Redis Cluster, three nodes', servers, [
      { name: '1 in flight', ...SPREAD, inFlight: 1 },
      { name: '256 in flight', ...SPREAD, inFlight: 256 },
      { name: '2,048 in flight', ...SPREAD, inFlight: 2048 },
    ]),
  memory,
};

async function onServers(name: string): Promise<void> {
  const servers = name === 'cluster' ? (await startCluster()).servers : [await startSingle()];
  try {
    await PARTS[name](servers);
  } finally {
    for (const server of servers) await server.stop();
  }
}

await runParts(Object.fromEntries(Object.keys(PARTS).map((name) => [name, () => onServers(name)])));
