import { type ChildProcess, execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import type { ServerCase } from './http-server.js';

export interface Contender extends ServerCase {
  /** Sends 10,000 clients of this family in `X-Forwarded-For`, instead of one over the socket. */
  clients?: 'ipv4' | 'ipv6';
}

/** One value for each round. */
export interface Samples {
  /** Microseconds of server CPU time a request. */
  cpu: number[];
  perSecond: number[];
}

/** Two processes of one server differ by more than a limiter costs, so no process serves many rounds. */
const ROUNDS_A_PROCESS = 3;
const WARM_UP_SECONDS = 2;
const SERVER = new URL('http-server.js', import.meta.url);
const CLIENTS = fileURLToPath(new URL('../../cases/http-clients.lua', import.meta.url));

async function reply(child: ChildProcess): Promise<number> {
  const [value] = await once(child, 'message', { signal: AbortSignal.timeout(30_000) });
  return value;
}

function cpuTime(child: ChildProcess): Promise<number> {
  child.send('cpu');
  return reply(child);
}

function wrk(
  port: number,
  { clients, refusing }: Contender,
  seconds: number,
): { requests: number; perSecond: number } {
  const url = `http://127.0.0.1:${port}/`;
  const target = clients === undefined ? [url] : ['-s', CLIENTS, url, '--', clients];
  const output = execFileSync('wrk', ['-t1', '-c32', `-d${seconds}s`, ...target], { encoding: 'utf8' });
  const read = (pattern: RegExp): number => Number(pattern.exec(output)?.[1] ?? 0);
  const requests = read(/(\d+) requests in/);
  const refused = read(/Non-2xx or 3xx responses: (\d+)/);
  if (requests === 0 || (refusing ? refused < requests - 1 : refused > 0)) {
    throw new Error(`The server did not answer as the case requires:\n${output}`);
  }
  return { requests, perSecond: read(/Requests\/sec:\s+([\d.]+)/) };
}

/** Starts a process for each contender, and loads them in turn for a second each. */
async function addRounds(contenders: readonly Contender[], samples: readonly Samples[]): Promise<void> {
  const children: ChildProcess[] = [];
  const ports: number[] = [];
  try {
    for (const [index, contender] of contenders.entries()) {
      const input = JSON.stringify({ ...contender, behindProxy: contender.clients !== undefined });
      children[index] = fork(SERVER, [input], {
        execArgv: [],
        env: { ...process.env, NODE_ENV: 'production' },
      });
      ports[index] = await reply(children[index]);
      wrk(ports[index], contender, WARM_UP_SECONDS);
    }
    for (let round = 0; round < ROUNDS_A_PROCESS; round++) {
      // Each round starts with the next server, so that none is always first.
      const first = samples[0].cpu.length;
      for (let turn = 0; turn < contenders.length; turn++) {
        const index = (first + turn) % contenders.length;
        const before = await cpuTime(children[index]);
        const { requests, perSecond } = wrk(ports[index], contenders[index], 1);
        samples[index].cpu.push(((await cpuTime(children[index])) - before) / requests);
        samples[index].perSecond.push(perSecond);
      }
    }
  } finally {
    for (const child of children) child.kill();
  }
}

export async function measure(contenders: readonly Contender[], rounds: number): Promise<Samples[]> {
  const samples = contenders.map((): Samples => ({ cpu: [], perSecond: [] }));
  while (samples[0].cpu.length < rounds) await addRounds(contenders, samples);
  return samples;
}
