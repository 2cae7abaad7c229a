import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startCluster, until } from '../../bench/lib/redis-servers.ts';
import { ioredisLike, nodeRedisLike } from './support/clients.js';
import { startProxy } from './support/proxy.js';
import { connect, countAllowed, hourly, limiterOn, times, useServers } from './support/setup.js';

// `npm run test:redis` installs other versions of the clients in a folder, and names it here.
const folder = process.env.REDIS_CLIENTS;

function installedClients() {
  const manifest = join(folder, 'package.json');
  const require = createRequire(manifest);
  return Object.keys(JSON.parse(readFileSync(manifest)).dependencies).map((alias) => {
    const { name, version } = JSON.parse(readFileSync(join(folder, 'node_modules', alias, 'package.json')));
    const loaded = require(alias);
    const title = `${name} ${version}`;
    return name === 'redis' ? nodeRedisLike(title, loaded) : ioredisLike(title, loaded, loaded.Cluster);
  });
}

async function expectExactLimits(client) {
  const api = limiterOn(client, hourly(3));
  expect(countAllowed(await times(500, (index) => api.consume(index % 100)))).toBe(300);
  const plan = api.forKey('k', [hourly(9), { quota: 7, per: 'day', rolling: true }]);
  expect(countAllowed(await times(20, () => plan.consume()))).toBe(7);
  await api.block('k', Infinity);
  expect((await api.consume('k')).retryAfterMs).toBe(Infinity);
  await times(3, () => api.forKey('waits', { capacity: 1, rate: 100 }).acquire());
}

describe.runIf(folder)('other versions of the clients', () => {
  const server = useServers();
  const cluster = useServers(startCluster);

  describe.each(folder ? installedClients() : [])('$name', (library) => {
    test('on one server, from before it has connected', async () => {
      await server.current.admin.script('FLUSH');
      const client = library.create(server.current.port);
      onTestFinished(() => library.close(client));
      await expectExactLimits(client);
    });

    test('a call whose reply is lost is charged once', async () => {
      const proxy = await startProxy(server.current.port);
      const api = limiterOn(await connect(library, proxy.port), { ...hourly(5), whenUnavailable: 'allow' });
      await api.peek('a');
      proxy.loseNextReply();
      expect((await api.consume('a')).degraded).toBe(true);
      await until(async () => !(await api.peek('a')).degraded);
      expect(await api.getAvailableTokens('a')).toBe(4);
    });

    if (library.name.startsWith('redis 4')) {
      test('in legacy mode', async () => {
        await expectExactLimits(await connect(library, server.current.port, 'single', { legacyMode: true }));
      });
    } else {
      test.each([false, true])(
        'on Cluster, with enableAutoPipelining at %s',
        async (enableAutoPipelining) => {
          const { port } = cluster.current.servers[0];
          await expectExactLimits(await connect(library, port, 'cluster', { enableAutoPipelining }));
        },
      );
    }
  });
});
