import { spawnSync } from 'node:child_process';
import { type Contender, measure, type Samples } from '../cases/http-load.js';
import { runParts } from '../lib/parts.js';
import { figure, median, printTable, printTargets } from '../lib/report.js';

const PEERS = { Express: 'express-rate-limit', Fastify: '@fastify/rate-limit' };
const ROUNDS = 9;
/** The differences that the targets compare are small, and need more. */
const PEER_ROUNDS = 15;

function cpuTitle(rounds: number): string {
  return `µs of server CPU a request, median of ${rounds} rounds`;
}

/** Compares within each round, so that a slow spell of the machine cancels out. */
function added(samples: Samples, base: Samples): number {
  return median(samples.cpu.map((value, round) => value - base.cpu[round]));
}

function total({ cpu }: Samples): string {
  return `${figure(median(cpu))} (${figure(Math.min(...cpu))} to ${figure(Math.max(...cpu))})`;
}

async function againstPeer(framework: keyof typeof PEERS, headers: Contender['headers']): Promise<void> {
  const middlewares = ['bare', 'floor', 'ours', 'peer'] as const;
  const all = await measure(
    middlewares.map((middleware) => ({ framework, middleware, headers })),
    PEER_ROUNDS,
  );
  const [bare, floor, ours, peer] = all;
  const names = ['bare', 'headers only (the floor)', 'atomic-bucket', PEERS[framework]];
  printTable(
    `${framework}, ${headers} headers: ${cpuTitle(PEER_ROUNDS)}`,
    ['Middleware', 'Total (range)', 'Added to bare', 'Above the floor'],
    all.map((samples, index) => [
      names[index],
      total(samples),
      added(samples, bare),
      index ? added(samples, floor) : '',
    ]),
  );
  printTargets(`${framework}, ${headers} headers: our cost over the peer's`, [
    {
      name: 'Added to bare',
      value: added(ours, bare) / added(peer, bare),
      atMost: framework === 'Express' ? 0.5 : 1,
    },
    { name: 'Above the floor', value: added(ours, floor) / added(peer, floor), atMost: 0.5 },
  ]);
}

async function refusals(framework: keyof typeof PEERS): Promise<void> {
  const middlewares = ['floor', 'ours', 'peer'] as const;
  const all = await measure(
    middlewares.map((middleware) => ({ framework, middleware, refusing: true })),
    ROUNDS,
  );
  const [, ours, peer] = all;
  const names = ['a fixed 429 with the headers (the floor)', 'atomic-bucket', PEERS[framework]];
  const ratio = ({ perSecond }: Samples): number =>
    median(perSecond.map((rate, round) => rate / peer.perSecond[round]));
  printTable(
    `${framework}: refusals, each with its default body`,
    ['Middleware', 'Refusals a second', "Over the peer's", cpuTitle(ROUNDS)],
    all.map((samples, index) => [names[index], median(samples.perSecond), ratio(samples), total(samples)]),
  );
  printTargets(`${framework}: refusals a second`, [
    { name: `Against ${PEERS[framework]}`, value: ratio(ours), atLeast: 1.3 },
  ]);
}

async function againstBare(framework: Contender['framework']): Promise<void> {
  const middlewares = ['bare', 'floor', 'ours'] as const;
  const [bare, floor, ours] = await measure(
    middlewares.map((middleware) => ({ framework, middleware, headers: 'standard' })),
    ROUNDS,
  );
  printTable(
    `${framework}, standard headers: ${cpuTitle(ROUNDS)}`,
    ['Bare (range)', 'Added by headers only', 'Added by atomic-bucket'],
    [[total(bare), added(floor, bare), added(ours, bare)]],
  );
}

async function manyClients(clients: Contender['clients']): Promise<void> {
  const [bare, ...limited] = await measure(
    [
      { framework: 'Fastify', clients, middleware: 'bare' },
      { framework: 'Fastify', clients, middleware: 'ours' },
      { framework: 'Fastify', clients, middleware: 'ours', denyRanges: 10_000 },
      { framework: 'Fastify', clients, middleware: 'peer' },
    ],
    ROUNDS,
  );
  printTable(
    `Fastify behind a trusted proxy, 10,000 ${clients === 'ipv4' ? 'IPv4' : 'IPv6'} clients: ${cpuTitle(ROUNDS)}`,
    ['Bare (range)', 'Added by atomic-bucket', 'With 10,000 denied ranges', `Added by ${PEERS.Fastify}`],
    [[total(bare), ...limited.map((samples) => added(samples, bare))]],
  );
}

const parts: Record<string, () => Promise<void>> = {
  express: () => againstPeer('Express', 'legacy'),
  'express-standard': () => againstPeer('Express', 'standard'),
  fastify: () => againstPeer('Fastify', 'legacy'),
  'express-refusals': () => refusals('Express'),
  'fastify-refusals': () => refusals('Fastify'),
  hono: () => againstBare('Hono'),
  koa: () => againstBare('Koa'),
  node: () => againstBare('node:http'),
  ipv4: () => manyClients('ipv4'),
  ipv6: () => manyClients('ipv6'),
};

if (spawnSync('wrk', ['--version']).error) {
  console.error('The http suite needs wrk on the PATH.');
  process.exit(2);
}
await runParts(parts);
