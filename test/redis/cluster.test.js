import { allOf } from 'atomic-bucket';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { startCluster, until } from '../../bench/lib/redis-servers.ts';
import { IOREDIS, IOREDIS_5, IOVALKEY, LIBRARIES } from './support/clients.js';
import { startLoad } from './support/load.js';
import { startProxy } from './support/proxy.js';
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

    test('a plan is one atomic script run', async () => {
      const api = limiterOn(await open(library), hourly(1));
      const plan = api.forKey('k', [
        hourly(20),
        { quota: 7, per: 1e12 },
        { quota: 9, per: 'day', rolling: true },
      ]);
      await plan.peek();
      await onEachNode((admin) => admin.config('RESETSTAT'));
      expect(countAllowed(await times(30, () => plan.consume()))).toBe(7);
      const stats = await onEachNode((admin) => admin.info('commandstats'));
      expect(stats.join().match(/evalsha:calls=\d+/g)).toEqual(['evalsha:calls=1']);
      expect((await plan.peek()).limits.map(({ remaining }) => remaining)).toEqual([13, 0, 2]);
    });

    test('an allOf of keys in different slots charges all or none', async () => {
      const api = limiterOn(await open(library), { name: `slots ${library.name}`, quota: 100, per: 1e12 });
      const both = allOf(api.forKey('site'), api.forKey('user', { quota: 7, per: 1e12 }));
      expect(countAllowed(await times(50, () => both.consume()))).toBe(7);
      expect(await api.getAvailableTokens('site')).toBe(93);
    });

    test('a cluster behind a plain client is found out, and no call is lost', async () => {
      const api = limiterOn(await connect(library, clusters.current.lone.port), hourly(2));
      expect(countAllowed(await times(600, (index) => api.consume(index % 200)))).toBe(400);
    });
  });

  test.each([IOREDIS, IOREDIS_5, IOVALKEY])(
    'auto-pipelining in $name does not bypass Redis',
    async (library) => {
      const api = limiterOn(await open(library, { enableAutoPipelining: true }), hourly(30));
      const decisions = [];
      for (let round = 0; round < 30; round++) {
        const answers = await times(20, (call) => api.consume(call % 2 ? 'k' : `other${round}${call}`));
        decisions.push(...answers.filter((_, call) => call % 2));
      }
      expect(countAllowed(decisions)).toBe(30);
    },
  );

  test.each([
    'ERR CROSSSLOT Keys in request do not hash alike',
    'ERR eval/evalsha command keys must be in same slot',
  ])('a cluster behind one address is known by "%s"', async (wording) => {
    const reword = (text) => text.replace(/^-CROSSSLOT[^\r]*/gm, `-${wording}`);
    const { port } = await startProxy(clusters.current.lone.port, { reword });
    const api = limiterOn(await connect(IOREDIS, port), hourly(2));
    const both = allOf(api.forKey('site'), api.forKey('user')).consume();
    expect(countAllowed(await times(600, (index) => api.consume(index % 200)))).toBe(400);
    expect((await both).allowed).toBe(true);
  });

  test('a plain client on one node of several is told to use a Cluster client', async () => {
    const onError = vi.fn();
    const client = await connect(IOREDIS, clusters.current.nodes[0].port);
    const api = limiterOn(client, { ...hourly(1), whenUnavailable: 'deny', onError });
    await times(100, (key) => api.consume(key));
    expect(onError.mock.calls[0][0].message).toMatch(/Use a Cluster client/);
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
