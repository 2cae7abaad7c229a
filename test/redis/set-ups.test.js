import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { SERVER, startSingle, startTwemproxy, until } from '../../bench/lib/redis-servers.ts';
import { IOREDIS, IOVALKEY, LIBRARIES, NODE_REDIS } from './support/clients.js';
import { startProxy } from './support/proxy.js';
import {
  connect,
  countAllowed,
  describeRedis,
  hourly,
  limiterOn,
  ownServers,
  times,
  useServers,
} from './support/setup.js';

describeRedis('behind twemproxy', () => {
  const proxy = useServers(startTwemproxy);

  // twemproxy closes the connection on HELLO, INFO and CLIENT.
  test.each([
    { ...IOREDIS, options: { protocol: 2, enableReadyCheck: false, disableClientInfo: true } },
    { ...IOVALKEY, options: { enableReadyCheck: false, disableClientInfo: true } },
    { ...NODE_REDIS, options: { RESP: 2, disableClientInfo: true } },
  ])(
    'a key gets its limit once, whatever keys share its batch, with $name',
    async ({ options, ...library }) => {
      const client = await connect(library, proxy.current.port, 'single', options);
      const instances = await times(10, () => limiterOn(client, { name: library.name, ...hourly(10) }));
      const decisions = [];
      for (let round = 0; round < 200; round++) {
        const api = instances[round % 10];
        decisions.push((await Promise.all([api.consume(`other${round}`), api.consume('alice')]))[1]);
      }
      expect(countAllowed(decisions)).toBe(10);
    },
  );
}, [SERVER, 'nutcracker']);

describeRedis('set-ups', () => {
  const server = useServers();

  test("node-redis's legacy mode is refused by name", async () => {
    const client = await connect(NODE_REDIS, server.current.port);
    expect(() => limiterOn(client.legacy(), hourly(1))).toThrow(/legacy mode.*Pass the client that/);
  });

  describe('the first connection', () => {
    function starting(library, port, options) {
      const client = library.create(port, options);
      onTestFinished(() => library.close(client));
      return client;
    }

    test.each([
      { ...IOREDIS, options: { enableOfflineQueue: false } },
      { ...IOREDIS, options: { enableOfflineQueue: false, lazyConnect: true } },
      { ...IOVALKEY, options: { enableOfflineQueue: false } },
      { ...NODE_REDIS, options: { disableOfflineQueue: true } },
    ])('is waited for by $name with $options', async ({ options, ...library }) => {
      const api = limiterOn(starting(library, server.current.port, options), hourly(5));
      expect((await api.consume('a')).remaining).toBe(4);
    });

    test('and the loading of the script do not use up the timeout of a slow link', async () => {
      const own = await ownServers();
      const { port } = await startProxy(own.port, { delayMs: 360 });
      const limiters = LIBRARIES.map((library) =>
        limiterOn(starting(library, port), { ...hourly(5), timeoutMs: 700 }),
      );
      const decisions = await Promise.all(limiters.map((api) => api.consume('a')));
      expect(decisions.map(({ remaining }) => remaining)).toEqual([4, 4, 4]);
    });
  });

  describe('a fault that cannot heal by itself names its cause and its cure', () => {
    async function failureOn(client) {
      const onError = vi.fn();
      const api = limiterOn(client, { ...hourly(5), whenUnavailable: 'allow', onError });
      expect((await api.consume('a')).degraded).toBe(true);
      expect(api.stats().redisUp).toBe(false);
      expect(onError.mock.calls).toEqual([[expect.objectContaining({ code: 'ERR_REDIS_SETUP' })]]);
      return onError.mock.calls[0][0].message;
    }

    test.each([
      [['+@all', '-time', '~*'], /^Redis refuses TIME in scripts.*Allow TIME/],
      [['+@all', '-set', '~*'], /^The Redis user lacks a permission. Allow it .*SET/],
      [['+@all', '-evalsha', '~*'], /^The Redis user lacks a permission/],
      [['+@all', '~app:*'], /^The Redis user lacks a permission.* ab:\*/],
    ])('an ACL of %j', async (rules, message) => {
      await server.current.admin.acl('SETUSER', 'limiter', 'reset', 'on', '>for-tests', ...rules);
      const login = { username: 'limiter', password: 'for-tests' };
      expect(await failureOn(await connect(IOREDIS, server.current.port, 'single', login))).toMatch(message);
    });

    test.each([
      ['TIME', /^Redis refuses TIME in scripts/],
      ['EVALSHA', /^The server lacks a command/],
    ])('a server without %s', async (command, message) => {
      const own = await ownServers(() => startSingle(SERVER, [`rename-command ${command} ""`]));
      expect(await failureOn(await connect(IOREDIS, own.port))).toMatch(message);
    });

    test.each([[undefined], ['OK'], [[1, 0]], [['x', 'y', 1, 2]]])(
      'a client that replies %j',
      async (reply) => {
        const client = { status: 'ready', evalsha: async () => reply };
        expect(await failureOn(client)).toMatch(/in place of the script's reply. Pass a client/);
      },
    );
  });

  describe('on a slow link', () => {
    async function slow(delayMs, options) {
      const { port } = await startProxy(server.current.port, { delayMs });
      const client = await connect(IOREDIS, port);
      const api = limiterOn(client, { ...hourly(1e6), ...options });
      await api.peek('a');
      return { api, client };
    }

    test('more calls are kept in flight, so that the link does not set the pace', async () => {
      const { api, client } = await slow(150);
      const runs = vi.spyOn(client, 'evalsha');
      const answers = Array.from({ length: 15_000 }, () => api.consume('a'));
      await answers[200];
      expect(runs).toHaveBeenCalledTimes(Math.ceil(15_000 / 64));
      await Promise.all(answers);
    });

    test('calls that keep coming faster than Redis answers go to the policy, and the backlog is bounded', async () => {
      // Time moves only when the test says, and Redis answers 1,024 of the 4,096 calls of each 10 ms.
      const client = await connect(IOREDIS, server.current.port);
      vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
      onTestFinished(() => vi.useRealTimers());
      const onError = vi.fn();
      const api = limiterOn(client, { ...hourly(1e6), whenUnavailable: 'deny', timeoutMs: 100, onError });
      await api.peek('a');
      const send = client.evalsha.bind(client);
      const held = [];
      client.evalsha = (sha, keyCount, ...rest) => {
        // The real deadline would pass on a loaded machine.
        rest[keyCount] = rest[keyCount].replace(/\d+/, '1e18');
        return new Promise((resolve) => held.push(() => resolve(send(sha, keyCount, ...rest))));
      };
      let [pending, mostPending] = [0, 0];
      for (let tick = 0; tick < 50; tick++) {
        for (let call = 0; call < 4096; call++, pending++) api.consume('a').then(() => pending--);
        for (const release of held.splice(0, 16)) release();
        await client.ping();
        await new Promise(setImmediate);
        mostPending = Math.max(mostPending, pending);
        vi.advanceTimersByTime(10);
      }
      expect(mostPending).toBeLessThan(16 * 4096);
      expect(onError.mock.calls[0][0].message).toMatch(/^Calls come faster than Redis answers/);
      expect(api.stats().allowed).toBeGreaterThan(45_000);
    });
  });

  test("no timer keeps a caller's async context", async () => {
    const client = await connect(IOREDIS, server.current.port);
    const api = limiterOn(client, { capacity: 2, rate: 100, lease: { tokens: 2, maxAgeMs: 20 } });
    const request = new AsyncLocalStorage();
    const contexts = [];
    const hook = createHook({
      init: (_, type) => type === 'Timeout' && contexts.push(request.getStore()),
    }).enable();
    onTestFinished(() => hook.disable() && request.disable());
    await request.run('request', () => Promise.all([api.consume('a'), times(4, () => api.acquire('b'))]));
    expect(contexts.length).toBeGreaterThan(2);
    expect(contexts).not.toContain('request');
  });

  test('a link that keeps dropping admits no more than the bound', async () => {
    const proxy = await startProxy(server.current.port);
    const limit = { name: 'flapping', capacity: 10, rate: 200, whenUnavailable: { instances: 2 } };
    const clients = await times(2, () => connect(IOREDIS, proxy.port));
    const instances = clients.map((client) => limiterOn(client, limit));
    const start = performance.now();
    const calls = [];
    const caller = setInterval(
      () => calls.push(...instances.map((api) => times(5, () => api.consume('k')))),
      1,
    );
    onTestFinished(() => clearInterval(caller));
    for (let drop = 0; drop < 15; drop++) {
      await until(() => clients.every(IOREDIS.isReady));
      await sleep(50);
      proxy.cut();
      await sleep(30);
      proxy.restore();
    }
    clearInterval(caller);
    await Promise.all(calls);
    const total = (field) => instances.reduce((sum, api) => sum + api.stats()[field], 0);
    expect(total('degraded')).toBeGreaterThan(0);
    expect(total('allowed')).toBeLessThanOrEqual(
      2 * limit.capacity + (limit.rate * (performance.now() - start)) / 1000,
    );
  });
});
