import { once } from 'node:events';
import * as ioredis from 'ioredis';
import * as ioredis5 from 'ioredis5';
import * as iovalkey from 'iovalkey';
import * as nodeRedis from 'redis';
import { HOST } from '../../../bench/lib/redis-servers.ts';

const ignore = () => {};
const address = (port) => ({ host: HOST, port });
/** Quicker than the clients' own back-off, so that tests do not wait on it. */
const RECONNECT_MS = 20;

export function ioredisLike(name, Single, Cluster) {
  const options = { retryStrategy: () => RECONNECT_MS };
  const ready = async (client) => {
    await once(client, 'ready');
    return client;
  };
  const create = (port, more) => new Single({ ...address(port), ...options, ...more }).on('error', ignore);
  return {
    name,
    create,
    single: (port, more) => ready(create(port, more)),
    cluster: (port, more) => ready(new Cluster([address(port)], more).on('error', ignore)),
    sentinel: (port) =>
      ready(new Single({ sentinels: [address(port)], name: 'main', ...options }).on('error', ignore)),
    isReady: (client) => client.status === 'ready',
    close: (client) => client.disconnect(),
  };
}

export function nodeRedisLike(name, { createClient, createCluster, createSentinel }) {
  const socket = { reconnectStrategy: () => RECONNECT_MS };
  const make = (port, more) =>
    createClient({ socket: { ...address(port), ...socket }, ...more }).on('error', ignore);
  const connect = async (client) => {
    await client.connect();
    return client;
  };
  return {
    name,
    create(port, more) {
      const client = make(port, more);
      client.connect().catch(ignore);
      return client;
    },
    single: (port, more) => connect(make(port, more)),
    cluster: (port, more) =>
      connect(
        createCluster({ rootNodes: [{ socket: address(port) }], defaults: { socket }, ...more }).on(
          'error',
          ignore,
        ),
      ),
    sentinel: (port) =>
      connect(createSentinel({ name: 'main', sentinelRootNodes: [address(port)] }).on('error', ignore)),
    isReady: (client) => client.isReady,
    close: (client) => client.isOpen && (client.destroy ? client.destroy() : client.disconnect()),
  };
}

/** Each library behind one face. `create` does not wait for the connection; the others do. */
export const LIBRARIES = [
  ioredisLike('ioredis', ioredis.Redis, ioredis.Cluster),
  ioredisLike('iovalkey', iovalkey.Redis, iovalkey.Cluster),
  nodeRedisLike('node-redis', nodeRedis),
];
export const [IOREDIS, IOVALKEY, NODE_REDIS] = LIBRARIES;
export const IOREDIS_5 = ioredisLike('ioredis 5.10', ioredis5.Redis, ioredis5.Cluster);
