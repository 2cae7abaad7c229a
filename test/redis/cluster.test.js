import { describe, expect, onTestFinished, test } from 'vitest';
import { startCluster, until } from '../../bench/lib/redis-servers.ts';
import { LIBRARIES } from './support/clients.js';
import { startLoad } from './support/load.js';
import {
  connect,
  countAllowed,
  describeRedis,
  hourly,
  limiterOn,
  times,
  useServers,
} from './support/setup.js';

describeRedis('on Cluster', () => {
  const clusters = useServers(async () => {
    const [three, one] = await Promise.all([startCluster(3), startCluster(1)]);
    return {
      nodes: three.servers,
      lone: one.servers[0],
      stop: () => Promise.all([three.stop(), one.stop()]),
    };
  });
  const open = (library, options) => connect(library, clusters.current.nodes[0].port, 'cluster', options);
  const onEachNode = (ask) => Promise.all(clusters.current.nodes.map(({ admin }) => ask(admin)));

  describe.each(LIBRARIES)('with $name', (library) => {
    test.each([undefined, 'app:'])('cluster slots, with key prefix %s', async (keyPrefix) => {
      const api = limiterOn(await open(library, { keyPrefix }), { name: `{${library.name}}`, ...hourly(1) });
      const keys = ['a', 'b', '{}x', '{a}b', '}', '{'];
      const decisions = await Promise.all([...keys, ...keys].map((key) => api.consume(key)));
      expect(decisions.map(({ allowed }) => allowed)).toEqual([
        ...keys.map(() => true),
        ...keys.map(() => false),
      ]);
    });

    test('calls are grouped by slot, and keys spread evenly over the nodes', async () => {
      const api = limiterOn(await open(library), hourly(1));
      await times(500, (key) => api.getAvailableTokens(key));
      await onEachNode((admin) => admin.flushall().then(() => admin.config('RESETSTAT')));
      expect(countAllowed(await times(2000, (key) => api.consume(`user:${key}`)))).toBe(2000);
      const stats = await onEachNode((admin) => admin.info('commandstats'));
      expect(stats.map((text) => Number(/evalsha:calls=(\d+)/.exec(text)[1]))).toEqual([21, 22, 21]);
      for (const keys of await onEachNode((admin) => admin.dbsize())) expect(keys).toBeGreaterThan(600);
    });

    test('a frozen node degrades only its own keys, and is used again when it thaws', async () => {
      const client = await open(library);
      const api = limiterOn(client, { ...hourly(1), whenUnavailable: 'deny', timeoutMs: 150 });
      const degradedShare = async () =>
        (await times(600, (key) => api.consume(key))).filter(({ degraded }) => degraded).length / 600;
      const load = startLoad(client);
      await load.usesRedis();
      const [, frozen] = clusters.current.nodes;
      onTestFinished(() => frozen.signal('SIGCONT'));
      frozen.signal('SIGSTOP');
      await load.degrades();
      await until(async () => Math.abs((await degradedShare()) - 1 / 3) < 0.1);
      frozen.signal('SIGCONT');
      await load.usesRedis();
      await load.stop();
    });

    test('a cluster behind a plain client is found out, and no call is lost', async () => {
      const api = limiterOn(await connect(library, clusters.current.lone.port), hourly(2));
      expect(countAllowed(await times(600, (index) => api.consume(index % 200)))).toBe(400);
    });
  });

  test('a bucket keeps its tokens when its slot moves to another node', async () => {
    const { nodes } = clusters.current;
    const limiters = await times(LIBRARIES.length, async (index) =>
      limiterOn(await open(LIBRARIES[index]), { name: 'moving', ...hourly(10) }),
    );
    for (const api of limiters) await api.consume('a');
    const found = await onEachNode((admin) => admin.keys('ab:moving:*'));
    const at = found.findIndex((keys) => keys.length > 0);
    const [from, to] = [nodes[at].admin, nodes[(at + 1) % 3].admin];
    const slot = await from.cluster('KEYSLOT', found[at][0]);
    const [fromId, toId] = await Promise.all([from.cluster('MYID'), to.cluster('MYID')]);
    await to.cluster('SETSLOT', slot, 'IMPORTING', fromId);
    await from.cluster('SETSLOT', slot, 'MIGRATING', toId);
    const keys = await from.cluster('GETKEYSINSLOT', slot, 10_000);
    await from.call('MIGRATE', to.options.host, to.options.port, '', 0, 10_000, 'KEYS', ...keys);
    for (const admin of [to, from, nodes[(at + 2) % 3].admin])
      await admin.cluster('SETSLOT', slot, 'NODE', toId);
    for (const [index, api] of limiters.entries()) expect((await api.consume('a')).remaining).toBe(6 - index);
  });
});
