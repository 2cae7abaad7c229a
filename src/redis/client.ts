import { wrongType } from '../core/checks.js';
import { SCRIPT, SCRIPT_SHA } from './script.js';

/** What is used of an ioredis or iovalkey client. */
interface IoredisClient {
  readonly status: string;
  readonly isCluster?: boolean;
  eval(script: string, keyCount: number, ...rest: string[]): Promise<unknown>;
  evalsha(sha: string, keyCount: number, ...rest: string[]): Promise<unknown>;
}

/** What is used of a node-redis client. */
interface NodeRedisClient {
  readonly isReady?: boolean;
  eval(script: string, options: { keys: string[]; arguments: string[] }): Promise<unknown>;
  evalSha(sha: string, options: { keys: string[]; arguments: string[] }): Promise<unknown>;
}

/** An ioredis, iovalkey or node-redis client: single, Sentinel or Cluster. */
export type RedisClient = IoredisClient | NodeRedisClient;

/** The user's client, whichever library it is from. */
export interface Connection {
  readonly isCluster: boolean;
  isReady(): boolean;
  /** Runs the script by its hash, or by its text for a server that does not have it yet. */
  run(byText: boolean, keys: string[], args: string[]): Promise<unknown>;
}

export function connectionOf(client: RedisClient): Connection {
  if (typeof (client as NodeRedisClient | undefined)?.evalSha === 'function') {
    const nodeRedis = client as NodeRedisClient;
    return {
      isCluster: 'masters' in nodeRedis,
      // Pools, and clusters before version 6, do not say.
      isReady: () => nodeRedis.isReady !== false,
      run: (byText, keys, args) =>
        byText
          ? nodeRedis.eval(SCRIPT, { keys, arguments: args })
          : nodeRedis.evalSha(SCRIPT_SHA, { keys, arguments: args }),
    };
  }
  const ioredis = client as IoredisClient;
  if (typeof ioredis?.evalsha === 'function' && typeof ioredis.status === 'string') {
    return {
      isCluster: ioredis.isCluster === true,
      isReady: () => ioredis.status === 'ready',
      run: (byText, keys, args) =>
        byText
          ? ioredis.eval(SCRIPT, keys.length, ...keys, ...args)
          : ioredis.evalsha(SCRIPT_SHA, keys.length, ...keys, ...args),
    };
  }
  // A misplaced URL or set of connection options may hold a password, so only its type is shown.
  const shown = client instanceof Promise || !client ? client : typeof client;
  throw wrongType('client', 'an ioredis, iovalkey or node-redis client', shown);
}

/** The code that starts an error sent by the server, such as `NOSCRIPT`; none for a failure of the link. */
export function replyCode(error: Error): string | undefined {
  return /^[A-Z]{3,}(?= )/.exec(error.message)?.[0];
}
