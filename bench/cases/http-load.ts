// Loads servers over loopback, and measures the CPU time that each spends on a request.
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { clientAddresses } from './http-clients.js';
import type { ServerCase } from './http-server.js';

const SERVER = new URL('http-server.js', import.meta.url);
const CONNECTIONS = 32;
/** A burst is short, so that a slow spell of the machine falls on all the servers of a round alike. */
const BURST = { Express: 1000, Fastify: 3000, Hono: 2000, Koa: 2000, 'node:http': 2000 };
const WARM_UP_BURSTS = 12;
/** Two processes of one server differ by as much as a limiter costs, so no process serves many rounds. */
const ROUNDS_A_PROCESS = 12;

async function reply(child: ChildProcess): Promise<number> {
  const [value] = await once(child, 'message', { signal: AbortSignal.timeout(30_000) });
  return value;
}

/** One server process, and the connections to it. */
class LoadedServer {
  readonly #child: ChildProcess;
  readonly #requests: Buffer[];
  readonly #status: string;
  readonly #burstSize: number;
  #sockets: Socket[] = [];
  #sent = 0;

  constructor(contender: ServerCase) {
    const env = { ...process.env, NODE_ENV: 'production' };
    this.#child = fork(SERVER, [JSON.stringify(contender)], { execArgv: [], env });
    const headers = contender.clients
      ? clientAddresses(contender.clients).map((address) => `X-Forwarded-For: ${address}\r\n`)
      : [''];
    this.#requests = headers.map((header) =>
      Buffer.from(`GET / HTTP/1.1\r\nHost: localhost\r\n${header}\r\n`),
    );
    this.#burstSize = BURST[contender.framework];
    this.#status = contender.refusing ? '429' : '200';
  }

  async open(): Promise<void> {
    const port = await reply(this.#child);
    this.#sockets = Array.from({ length: CONNECTIONS }, () => connect(port, '127.0.0.1').setNoDelay());
    for (let burst = 0; burst < WARM_UP_BURSTS; burst++) await this.#burst(burst > 0);
  }

  /** Microseconds of the server's CPU time for each request of one burst. */
  async sample(): Promise<number> {
    const before = await this.#cpuTime();
    await this.#burst(true);
    return ((await this.#cpuTime()) - before) / this.#burstSize;
  }

  close(): void {
    for (const socket of this.#sockets) socket.destroy();
    this.#child.kill();
  }

  #cpuTime(): Promise<number> {
    this.#child.send('cpu');
    return reply(this.#child);
  }

  /** Each connection has one request in flight. A reply is small enough to arrive in one piece. */
  #burst(checksStatus: boolean): Promise<void> {
    const last = this.#sent + this.#burstSize;
    let unanswered = this.#burstSize;
    return new Promise((resolve, reject) => {
      for (const socket of this.#sockets) {
        const sendNext = (): void => {
          if (this.#sent < last) socket.write(this.#requests[this.#sent++ % this.#requests.length]);
        };
        socket.removeAllListeners('data').on('data', (data) => {
          if (checksStatus && data.toString('latin1', 9, 12) !== this.#status) {
            reject(new Error(`The server did not answer as the case requires:\n${data}`));
          }
          sendNext();
          if (--unanswered === 0) resolve();
        });
        sendNext();
      }
    });
  }
}

/** For each contender, microseconds of server CPU time a request: one value for each set of processes. */
export async function measure(contenders: readonly ServerCase[], processes: number): Promise<number[][]> {
  const samples = contenders.map((): number[] => []);
  for (let set = 0; set < processes; set++) {
    const servers = contenders.map((contender) => new LoadedServer(contender));
    const totals = contenders.map(() => 0);
    try {
      await Promise.all(servers.map((server) => server.open()));
      for (let round = 0; round < ROUNDS_A_PROCESS; round++) {
        for (let turn = 0; turn < servers.length; turn++) {
          // Each round starts with the next server, so that none is always first.
          const index = (round + turn) % servers.length;
          totals[index] += await servers[index].sample();
        }
      }
    } finally {
      for (const server of servers) server.close();
    }
    // The mean, since a median of short bursts would leave out the collection of garbage.
    for (const [index, total] of totals.entries()) samples[index].push(total / ROUNDS_A_PROCESS);
  }
  return samples;
}
