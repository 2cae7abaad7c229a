import { wrongType } from '../core/checks.js';
import { SCRIPT, SCRIPT_SHA } from './generated/script.js';

/** What is needed of an ioredis or iovalkey client. */
interface IoredisClient {
  readonly status: string;
  readonly isCluster?: boolean;
  eval(script: string, keyCount: number, ...rest: string[]): Promise<unknown>;
  evalsha(sha: string, keyCount: number, ...rest: string[]): Promise<unknown>;
}

/** What is needed of a node-redis client. */
interface NodeRedisClient {
  readonly isReady?: boolean;
  eval(script: string, options: { keys: string[]; arguments: string[] }): Promise<unknown>;
  evalSha(sha: string, options: { keys: string[]; arguments: string[] }): Promise<unknown>;
}

/** An ioredis, iovalkey or node-redis client: single, Sentinel or Cluster. */
export type RedisClient = IoredisClient | NodeRedisClient;

type Pipelined = (script: string, keyCount: number, ...rest: string[]) => Pipeline;

interface Pipeline {
  eval: Pipelined;
  evalsha: Pipelined;
  exec(): Promise<[error: Error | null, reply: unknown][]>;
}

/** What else is used of an ioredis client. It is kept out of `RedisClient`, since versions type it differently. */
interface Ioredis extends IoredisClient {
  readonly options?: { readonly enableAutoPipelining?: boolean };
  connect(): Promise<unknown>;
  pipeline(): Pipeline;
  nodes(role: 'master'): { readonly stream?: { cork(): void; uncork(): void } }[];
}

interface NodeRedis extends NodeRedisClient {
  readonly isOpen?: boolean;
  readonly options?: { readonly legacyMode?: boolean };
  readonly v4: NodeRedis;
  once?(event: 'reconnecting', listener: () => void): unknown;
}

/** The user's client, whichever library it is from. */
export interface Connection {
  readonly isCluster: boolean;
  /** Whether the client may send a command again when the connection drops before the reply. */
  readonly resends: boolean;
  isReady(): boolean;
  /** What a client that is not ready is doing. One that connects on first use starts now. */
  progress(): 'connecting' | 'retrying' | 'closed';
  /** Runs the script by its hash, or by its text for a server that does not have it yet. */
  run(byText: boolean, keys: string[], args: string[]): Promise<unknown>;
  /** Calls `send`, and has the runs that it starts share one write to each server. */
  together(send: () => void): void;
}

function nodeRedisConnection(client: NodeRedis): Connection {
  if (!('isOpen' in client) && 'multi' in client) {
    throw new TypeError(
      "client is node-redis's legacy mode, which answers by callback. Pass the client that legacy() was called on",
    );
  }
  // In version 4, legacy mode keeps the commands that give promises under `v4`.
  const commands = client.options?.legacyMode ? client.v4 : client;
  let hasFailed = false;
  if (client.isReady === false) {
    client.once?.('reconnecting', () => {
      hasFailed = true;
    });
  }
  return {
    isCluster: 'masters' in client,
    // Single and Cluster clients reject a command whose reply is lost. Only those for Sentinel try it again.
    resends: !('masters' in client || 'select' in client) || 'getMasterNode' in client,
    // Pools, and clusters before version 6, do not say.
    isReady: () => client.isReady !== false,
    progress: () => (!client.isOpen ? 'closed' : hasFailed ? 'retrying' : 'connecting'),
    run: (byText, keys, args) =>
      byText
        ? commands.eval(SCRIPT, { keys, arguments: args })
        : commands.evalSha(SCRIPT_SHA, { keys, arguments: args }),
    // It gathers the commands of one turn of the event loop by itself.
    together: (send) => send(),
  };
}

function runOn<Result>(
  target: Record<'eval' | 'evalsha', (script: string, keyCount: number, ...rest: string[]) => Result>,
  byText: boolean,
  keys: string[],
  args: string[],
): Result {
  return byText
    ? target.eval(SCRIPT, keys.length, ...keys, ...args)
    : target.evalsha(SCRIPT_SHA, keys.length, ...keys, ...args);
}

/**
 * On Cluster, ioredis before 5.11 and iovalkey choose a script's auto-pipeline by its hash and not by its keys,
 * and then reject the pipeline. A pipeline of our own, with one command, is left out of auto-pipelining.
 */
async function runInPipeline(
  client: Ioredis,
  byText: boolean,
  keys: string[],
  args: string[],
): Promise<unknown> {
  const [[error, reply]] = await runOn(client.pipeline(), byText, keys, args).exec();
  if (error) throw error;
  return reply;
}

function ioredisConnection(client: Ioredis): Connection {
  const isCluster = client.isCluster === true;
  return {
    isCluster,
    resends: true,
    isReady: () => client.status === 'ready',
    progress() {
      // A failure to connect reaches the client's own error listener, and the calls that wait for it time out.
      if (client.status === 'wait') client.connect().catch(() => {});
      if (client.status === 'end') return 'closed';
      return client.status === 'connecting' || client.status === 'connect' ? 'connecting' : 'retrying';
    },
    run:
      isCluster && client.options?.enableAutoPipelining
        ? (byText, keys, args) => runInPipeline(client, byText, keys, args)
        : (byText, keys, args) => runOn(client, byText, keys, args),
    together(send) {
      const sockets = isCluster ? client.nodes('master').map(({ stream }) => stream) : [];
      for (const socket of sockets) socket?.cork();
      try {
        send();
      } finally {
        for (const socket of sockets) socket?.uncork();
      }
    },
  };
}

function connect(client: RedisClient): Connection {
  if (typeof (client as NodeRedis | undefined)?.evalSha === 'function') {
    return nodeRedisConnection(client as NodeRedis);
  }
  if (typeof (client as Ioredis | undefined)?.evalsha === 'function' && 'status' in client) {
    return ioredisConnection(client as Ioredis);
  }
  // A misplaced URL or set of connection options may hold a password, so only its type is shown.
  const shown = client instanceof Promise || !client ? client : typeof client;
  throw wrongType('client', 'an ioredis, iovalkey or node-redis client', shown);
}

/** Limiters on one client share its connection, so that the client gets no more than one listener. */
const connections = new WeakMap<RedisClient, Connection>();

export function connectionOf(client: RedisClient): Connection {
  const connection = connections.get(client) ?? connect(client);
  connections.set(client, connection);
  return connection;
}
