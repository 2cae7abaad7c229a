import { type ChildProcess, execFile, fork } from 'node:child_process';
import { once } from 'node:events';
import { promisify } from 'node:util';
import type { Contender, Load, Request, Result } from '../cases/redis.js';
import { runParts } from '../lib/parts.js';
import { HOST, type Server, startCluster, startSingle } from '../lib/redis-servers.js';
import { figure, median, printTable, printTargets, type Target } from '../lib/report.js';

interface Scenario extends Load {
  name: string;
  atLeast?: number;
}

const CASE = new URL('../cases/redis.js', import.meta.url);
const LIBRARIES = ['ioredis', 'node-redis'] as const;
const ROUNDS = 5;
const ROUND_MS = 200;
const PEER = 'rate-limiter-flexible';

/** A token takes 36 ms to come back, so a key in use is stored, and none runs out. */
const SPREAD = { operation: 'consume', inFlight: 256, keys: 10_000, hourly: 100_000 } as const;
const HOT = { ...SPREAD, keys: 1, hourly: 1e9 };

async function ask<Answer>(child: ChildProcess, request?: Request): Promise<Answer> {
  if (request !== undefined) child.send(request);
  return (await once(child, 'message', { signal: AbortSignal.timeout(60_000) }))[0];
}

/** Gives `work` a process for each contender: ours, the peer, and on ioredis the peer with auto-pipelining. */
async function withContenders(
  servers: Server[],
  library: Contender['library'],
  work: (children: ChildProcess[]) => Promise<void>,
): Promise<void> {
  const contenders: Contender[] = [
    { name: 'ours', library },
    { name: 'peer', library },
  ];
  if (library === 'ioredis') contenders.push({ name: 'peer', library, pipelining: true });
  const place = { port: servers[0].port, cluster: servers.length > 1 };
  const children = contenders.map((contender) => fork(CASE, [JSON.stringify({ ...contender, ...place })]));
  try {
    await Promise.all(children.map((child) => ask(child)));
    await work(children);
  } finally {
    for (const child of children) child.kill();
  }
}

/** Each contender's results. They take turns, after a round to warm up. */
async function takeTurns<Each, Sample>(
  contenders: readonly Each[],
  rounds: number,
  sample: (contender: Each) => Promise<Sample>,
): Promise<Sample[][]> {
  const samples = contenders.map((): Sample[] => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [index, contender] of contenders.entries()) samples[index].push(await sample(contender));
  }
  return samples.map((all) => all.slice(1));
}

async function compare(
  title: string,
  servers: Server[],
  scenarios: Scenario[],
  libraries: readonly Contender['library'][] = LIBRARIES,
  rounds = ROUNDS,
): Promise<void> {
  const rows: (string | number)[][] = [];
  const targets: Target[] = [];
  for (const library of libraries) {
    await withContenders(servers, library, async (children) => {
      for (const { name, atLeast, ...load } of scenarios) {
        for (const { admin } of servers) await admin.flushall();
        const results = await takeTurns(children, rounds, (child) =>
          ask<Result>(child, { kind: 'run', load, ms: ROUND_MS }),
        );
        const [ours, ...peers] = results.map((all) => median(all.map(({ perSecond }) => perSecond)));
        const ratio = ours / Math.max(...peers);
        const allowed = `${Math.round(median(results[0].map(({ allowedShare }) => allowedShare)) * 100)}%`;
        rows.push([name, library, allowed, ours, peers[0], peers[1] ?? '', `${figure(ratio)}×`]);
        if (atLeast !== undefined) targets.push({ name: `${name}, ${library}`, value: ratio, atLeast });
      }
    });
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
  printTable(`${title}: calls a second`, header, rows);
  if (targets.length > 0) printTargets(`${title}: targets`, targets);
}

async function infoField({ admin }: Server, field: string): Promise<number> {
  return Number(new RegExp(`^${field}:([\\d.]+)`, 'm').exec(await admin.info())?.[1]);
}

async function memory(servers: Server[]): Promise<void> {
  const [server] = servers;
  const keys = 100_000;
  const rows: (string | number)[][] = [];
  const bytesAKey = async (child: ChildProcess, operation: Load['operation']): Promise<number> => {
    await ask(child, { kind: 'run', load: { ...SPREAD, operation, keys, hourly: 10 } });
    const used = await infoField(server, 'used_memory');
    await server.admin.flushall();
    return (used - (await infoField(server, 'used_memory'))) / keys;
  };
  await withContenders(servers, 'node-redis', async ([ours, peer]) => {
    const names = {
      consume: 'Token bucket',
      fixed: 'Fixed window',
      rolling: 'Rolling window, one take',
      plan: 'Plan of two',
    };
    for (const operation of ['consume', 'fixed', 'rolling', 'plan'] as const) {
      rows.push([names[operation], await bytesAKey(ours, operation), await bytesAKey(peer, operation)]);
    }
  });
  printTable(
    `The server's memory, with ${figure(keys)} keys: bytes a key`,
    ['Limit', 'atomic-bucket', PEER],
    rows,
  );
}

/** The microseconds of CPU that the HTTP server and Redis each spend on a request. */
async function cpuARequest(child: ChildProcess, port: number, server: Server): Promise<[number, number]> {
  const read = async (): Promise<number[]> => [
    await ask<number>(child, { kind: 'cpu' }),
    ((await infoField(server, 'used_cpu_sys')) + (await infoField(server, 'used_cpu_user'))) * 1e6,
  ];
  const before = await read();
  const { stdout } = await promisify(execFile)('wrk', ['-t1', '-c64', '-d1s', `http://${HOST}:${port}/`]);
  const after = await read();
  const requests = Number(/(\d+) requests in/.exec(stdout)?.[1]);
  return [(after[0] - before[0]) / requests, (after[1] - before[1]) / requests];
}

async function http(servers: Server[]): Promise<void> {
  const rows: (string | number)[][] = [];
  const targets: Target[] = [];
  for (const library of LIBRARIES) {
    await withContenders(servers, library, async (children) => {
      const sites = [{ child: children[0], port: await ask<number>(children[0], { kind: 'serve' }) }];
      for (const child of children)
        sites.push({ child, port: await ask<number>(child, { kind: 'serve', load: SPREAD }) });
      const [bare, ...limited] = await takeTurns(sites, 3, ({ child, port }) =>
        cpuARequest(child, port, servers[0]),
      );
      const added = limited.map((all) =>
        [0, 1].map((side) => median(all.map((cpu, round) => cpu[side] - bare[round][side]))),
      );
      const totals = added.map(([inClient, inRedis]) => inClient + inRedis);
      const names = ['atomic-bucket', PEER, 'The same, auto-pipelined'];
      for (const [index, sides] of added.entries())
        rows.push([names[index], library, ...sides, totals[index]]);
      targets.push({ name: library, value: totals[0] / Math.min(...totals.slice(1)), atMost: 0.5 });
    });
  }
  const title = 'Behind node:http, 64 connections';
  printTable(
    `${title}: µs of CPU added to a request`,
    ['Limiter', 'Client', 'In Node', 'In Redis', 'Together'],
    rows,
  );
  printTargets(`${title}: targets`, targets);
}

const VERBS = [
  'consume',
  'fixed',
  'rolling',
  'own',
  'allOf',
  'acquire',
  'peek',
  'refund',
  'penalize',
  'pause',
  'block',
  'reset',
] as const;

const PARTS: Record<string, (servers: Server[]) => Promise<void>> = {
  single: (servers) =>
    compare('One server', servers, [
      { name: '256 in flight', ...SPREAD, atLeast: 4 },
      { name: '16 in flight', ...SPREAD, inFlight: 16, atLeast: 1.5 },
      { name: '1 in flight', ...SPREAD, inFlight: 1, atLeast: 1 },
      { name: '256 in flight, over the limit', ...SPREAD, keys: 1000, hourly: 5 },
      { name: '256 in flight, a plan of two', ...SPREAD, operation: 'plan', atLeast: 4 },
    ]),
  verbs: (servers) =>
    compare(
      'Forms and verbs, 256 in flight',
      servers,
      VERBS.map((operation) => ({ name: operation, ...SPREAD, operation })),
      ['ioredis'],
      3,
    ),
  lease: (servers) =>
    compare(
      'One hot key, 256 in flight',
      servers,
      [
        { name: 'No lease', ...HOT },
        { name: 'Lease of 100', ...HOT, lease: { tokens: 100, maxAgeMs: 1000 } },
        { name: 'Lease of 10,000', ...HOT, lease: { tokens: 10_000, maxAgeMs: 1000 }, atLeast: 50 },
      ],
      LIBRARIES,
      3,
    ),
  cluster: (servers) =>
    compare('Cluster, three nodes', servers, [
      { name: '2,048 in flight', ...SPREAD, inFlight: 2048 },
      { name: '256 in flight', ...SPREAD, atLeast: 2 },
      { name: '1 in flight', ...SPREAD, inFlight: 1 },
    ]),
  http,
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
