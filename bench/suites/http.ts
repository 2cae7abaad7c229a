import type { Family } from '../cases/http-clients.js';
import { measure } from '../cases/http-load.js';
import type { MiddlewareCase } from '../cases/http-middleware.js';
import type { ServerCase } from '../cases/http-server.js';
import { isolate } from '../lib/isolate.js';
import { runParts } from '../lib/parts.js';
import { figure, median, printTable, printTargets } from '../lib/report.js';
import { inRounds } from '../lib/rounds.js';

const PEERS = { Express: 'express-rate-limit', Fastify: '@fastify/rate-limit' };
const FAMILIES = ['ipv4', 'ipv6'] as const;
const MIDDLEWARE = new URL('../cases/http-middleware.js', import.meta.url);
const PROCESSES = 7;
const CPU = `µs of server CPU a request, median of ${PROCESSES} processes`;

/** Compares processes that ran at the same time, so that a slow spell of the machine cancels out. */
function added(samples: readonly number[], base: readonly number[]): number {
  return median(samples.map((value, set) => value - base[set]));
}

function total(samples: readonly number[]): string {
  return `${figure(median(samples))} (${figure(Math.min(...samples))} to ${figure(Math.max(...samples))})`;
}

function measureEach(middlewares: ServerCase['middleware'][], shared: Omit<ServerCase, 'middleware'>) {
  return measure(
    middlewares.map((middleware) => ({ ...shared, middleware })),
    PROCESSES,
  );
}

async function againstPeer(framework: keyof typeof PEERS, headers: ServerCase['headers']): Promise<void> {
  const all = await measureEach(['bare', 'floor', 'ours', 'peer'], { framework, headers });
  const [bare, , ours, peer] = all;
  const names = ['bare', 'headers only', 'atomic-bucket', PEERS[framework]];
  printTable(
    `${framework}, ${headers} headers: ${CPU}`,
    ['Middleware', 'Total (range)', 'Added to bare'],
    all.map((samples, index) => [names[index], total(samples), added(samples, bare)]),
  );
  const atMost = framework === 'Express' ? 0.5 : 1;
  printTargets(`${framework}, ${headers} headers: our cost over the peer's`, [
    { name: 'Added to bare', value: added(ours, bare) / added(peer, bare), atMost },
  ]);
}

/** Before Node 24, our middleware makes Express itself faster. This gives the others the same help. */
async function likeForLike(): Promise<void> {
  const middlewares = ['bare', 'ours', 'peer'] as const;
  const [bare, ours, peer] = await measure(
    middlewares.map((middleware) => ({ framework: 'Express', middleware, dictionaryMode: true })),
    PROCESSES,
  );
  printTable(
    `Express with every request in dictionary mode, legacy headers: ${CPU}`,
    ['Bare (range)', 'Added by atomic-bucket', `Added by ${PEERS.Express}`],
    [[total(bare), added(ours, bare), added(peer, bare)]],
  );
}

async function refusals(framework: keyof typeof PEERS): Promise<void> {
  const all = await measureEach(['floor', 'ours', 'peer'], { framework, refusing: true });
  const [floor, ours, peer] = all;
  const names = ['a fixed 429 with the headers', 'atomic-bucket', PEERS[framework]];
  printTable(
    `${framework}, refusals with the default body: ${CPU}`,
    ['Middleware', 'Total (range)', 'Added to the fixed 429'],
    all.map((samples, index) => [names[index], total(samples), added(samples, floor)]),
  );
  const value = median(peer.map((cpu, set) => cpu / ours[set]));
  printTargets(`${framework}: refusals for the same CPU time`, [
    { name: `Against ${PEERS[framework]}`, value, atLeast: 1.3 },
  ]);
}

async function againstBare(framework: ServerCase['framework']): Promise<void> {
  const [bare, floor, ours] = await measureEach(['bare', 'floor', 'ours'], {
    framework,
    headers: 'standard',
  });
  printTable(
    `${framework}, standard headers: ${CPU}`,
    ['Bare (range)', 'Added by headers only', 'Added by atomic-bucket'],
    [[total(bare), added(floor, bare), added(ours, bare)]],
  );
}

async function manyClients(): Promise<void> {
  const middlewares = ['bare', 'ours', 'peer'] as const;
  const all = await measure(
    FAMILIES.flatMap((clients) =>
      middlewares.map((middleware) => ({ framework: 'Fastify', clients, middleware })),
    ),
    PROCESSES,
  );
  const rows = FAMILIES.map((family, index) => {
    const [bare, ours, peer] = all.slice(index * middlewares.length);
    return [family, total(bare), added(ours, bare), added(peer, bare)] as const;
  });
  printTable(
    `Fastify behind a trusted proxy, 10,000 clients: ${CPU}`,
    ['Clients', 'Bare (range)', 'Added by atomic-bucket', `Added by ${PEERS.Fastify}`],
    rows,
  );
  printTargets('What the middleware adds for an IPv6 client', [
    { name: 'Over an IPv4 client', value: rows[1][2] / rows[0][2], atMost: 1.3 },
  ]);
}

function middlewareAlone(): void {
  const ns = inRounds(['ipv4 0', 'ipv4 10000', 'ipv6 0', 'ipv6 10000'], 5, (name) => {
    const [clients, ranges] = name.split(' ');
    const input: MiddlewareCase = { clients: clients as Family, denyRanges: Number(ranges) };
    return isolate<number>(MIDDLEWARE, input);
  });
  printTable(
    'The node:http middleware alone, 10,000 clients behind a proxy: ns a request',
    ['Clients', 'No deny list', '10,000 denied ranges'],
    FAMILIES.map((family) => [family, ns[`${family} 0`], ns[`${family} 10000`]]),
  );
  printTargets(
    'What 10,000 denied ranges add',
    FAMILIES.map((name) => ({
      name,
      value: (ns[`${name} 10000`] - ns[`${name} 0`]) / 1000,
      unit: ' µs',
      atMost: 0.5,
    })),
  );
}

await runParts({
  express: () => againstPeer('Express', 'legacy'),
  'express-standard': () => againstPeer('Express', 'standard'),
  'express-dictionary': likeForLike,
  fastify: () => againstPeer('Fastify', 'legacy'),
  'express-refusals': () => refusals('Express'),
  'fastify-refusals': () => refusals('Fastify'),
  hono: () => againstBare('Hono'),
  koa: () => againstBare('Koa'),
  node: () => againstBare('node:http'),
  clients: manyClients,
  middleware: middlewareAlone,
});
