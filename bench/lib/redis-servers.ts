import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';

// The tests start their servers from here too.

export const HOST = '127.0.0.1';
/** The server program. `npm run test:redis` sets it to each of several versions. */
export const SERVER: string = process.env.REDIS_SERVER ?? 'redis-server';

export function isInstalled(program: string): boolean {
  return spawnSync(program, ['--version']).status === 0;
}

/** Polls until `check` gives something truthy, and returns that. */
export async function until<Value>(check: () => Value | Promise<Value>, limitMs = 20_000): Promise<Value> {
  const deadline = Date.now() + limitMs;
  for (;;) {
    const result = await check();
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${check}`);
    await sleep(5);
  }
}

/** Ports for servers that restart come from below the range that the system hands to other programs. */
async function freePort(): Promise<number> {
  for (;;) {
    const port = 20_000 + Math.floor(Math.random() * 12_000);
    const server = createServer().listen(port, HOST);
    try {
      await once(server, 'listening');
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') continue;
      throw error;
    }
    await once(server.close(), 'close');
    return port;
  }
}

interface ServerOptions {
  program?: string;
  config: string[];
  flags?: string[];
}

interface Group {
  servers: Server[];
  stop(): Promise<unknown>;
}

/** A server of our own, on a free loopback port, with its files in a folder that goes when it stops. */
export class Server {
  port = 0;
  /** A connection for looking and meddling. */
  admin!: Redis;
  readonly #folder = mkdtempSync(join(tmpdir(), 'atomic-bucket-'));
  #command!: [string, string[]];
  #child!: ChildProcess;
  readonly #killOnExit = (): boolean => this.#child.kill('SIGKILL');

  static async start({ program = SERVER, config, flags = [] }: ServerOptions): Promise<Server> {
    const server = new Server();
    server.port = await freePort();
    const file = join(server.#folder, 'server.conf');
    writeFileSync(
      file,
      [`port ${server.port}`, `bind ${HOST}`, `dir "${server.#folder}"`, ...config].join('\n'),
    );
    server.#command = [program, [file, ...flags]];
    await server.launch();
    return server;
  }

  get url(): string {
    return `redis://${HOST}:${this.port}`;
  }

  /** Starts the process, or starts it again after `kill`. */
  async launch(): Promise<void> {
    const child = spawn(...this.#command, { stdio: ['ignore', 'pipe', 'inherit'] });
    this.#child = child;
    process.on('exit', this.#killOnExit);
    let log = '';
    await new Promise((resolve, reject) => {
      child.on('error', reject).on('exit', () => reject(new Error(`The server stopped:\n${log}`)));
      child.stdout.on('data', (text) => {
        log += text;
        if (/Ready to accept|\+monitor/i.test(log)) resolve(undefined);
      });
    });
    this.admin = new Redis(this.port, HOST);
  }

  signal(signal: 'SIGSTOP' | 'SIGCONT'): void {
    this.#child.kill(signal);
  }

  async kill(): Promise<void> {
    process.off('exit', this.#killOnExit);
    this.admin.disconnect();
    if (this.#child.kill('SIGKILL')) await once(this.#child, 'exit');
  }

  async stop(): Promise<void> {
    await this.kill();
    rmSync(this.#folder, { recursive: true, force: true });
  }
}

export function startSingle(program?: string, config: string[] = []): Promise<Server> {
  return Server.start({ program, config: ['save ""', ...config] });
}

function group(servers: Server[]): Group {
  return { servers, stop: () => Promise.all(servers.map((server) => server.stop())) };
}

/** Masters with equal runs of slots. */
export async function startCluster(size = 3): Promise<Group> {
  const busPorts: number[] = [];
  const servers: Server[] = [];
  // Before version 7, a node's bus is always 10,000 ports above the node.
  const choosesBusPort = !/ v=[56]\./.test(spawnSync(SERVER, ['--version']).stdout.toString());
  while (servers.length < size) {
    const busPort = await freePort();
    const config = ['save ""', 'cluster-enabled yes', 'cluster-require-full-coverage no'];
    const server = await Server.start({
      config: choosesBusPort ? [...config, `cluster-port ${busPort}`] : config,
    });
    servers.push(server);
    busPorts.push(choosesBusPort ? busPort : server.port + 10_000);
  }
  const edge = (index: number): number => Math.round((index * 16_384) / size);
  for (const [index, { admin }] of servers.entries()) {
    const slots = Array.from({ length: edge(index + 1) - edge(index) }, (_, slot) => edge(index) + slot);
    await admin.call('CLUSTER', ['ADDSLOTS', ...slots]);
    await admin.call('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
    for (let other = 0; other < index; other++) {
      await admin.call('CLUSTER', 'MEET', HOST, servers[other].port, busPorts[other]);
    }
  }
  for (const { admin } of servers) {
    await until(async () => /state:ok[\s\S]*slots_ok:16384/.test(await admin.cluster('INFO')));
  }
  return group(servers);
}

function isListening(port: number): Promise<boolean> {
  const socket = connect(port, HOST);
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** Three servers behind twemproxy, which spreads keys over them and shows one address. */
export async function startTwemproxy(): Promise<Group & { port: number }> {
  const servers = [await startSingle(), await startSingle(), await startSingle()];
  const [port, statsPort] = [await freePort(), await freePort()];
  const folder = mkdtempSync(join(tmpdir(), 'atomic-bucket-'));
  const file = join(folder, 'proxy.yml');
  const pool = ['pool:', `  listen: ${HOST}:${port}`, '  redis: true', '  hash: murmur', '  servers:'];
  writeFileSync(file, [...pool, ...servers.map((server) => `   - ${HOST}:${server.port}:1`), ''].join('\n'));
  const child = spawn('nutcracker', ['-c', file, '-a', HOST, '-s', `${statsPort}`], { stdio: 'ignore' });
  const kill = (): boolean => child.kill('SIGKILL');
  process.on('exit', kill);
  await until(() => isListening(port));
  const stop = (): Promise<unknown> => {
    process.off('exit', kill);
    kill();
    rmSync(folder, { recursive: true });
    return group(servers).stop();
  };
  return { port, servers, stop };
}

/** A master, its replica, and a sentinel that knows both as `main`. */
export async function startSentinel(): Promise<Group & Record<'master' | 'replica' | 'sentinel', Server>> {
  const master = await Server.start({ config: ['save ""', 'repl-diskless-sync-delay 0'] });
  const replica = await Server.start({ config: ['save ""', `replicaof ${HOST} ${master.port}`] });
  await until(async () => (await replica.admin.info('replication')).includes('master_link_status:up'));
  const sentinel = await Server.start({
    flags: ['--sentinel'],
    config: [`sentinel monitor main ${HOST} ${master.port} 1`, 'sentinel down-after-milliseconds main 1000'],
  });
  await until(async () =>
    /master-link-status\W+ok/.test(JSON.stringify(await sentinel.admin.call('SENTINEL', 'REPLICAS', 'main'))),
  );
  return { master, replica, sentinel, ...group([sentinel, replica, master]) };
}
