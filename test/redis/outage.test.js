import { setImmediate as nextTurn } from 'node:timers/promises';
import { RateLimitError } from 'atomic-bucket';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { until } from '../../bench/lib/redis-servers.ts';
import { IOREDIS, LIBRARIES, NODE_REDIS } from './support/clients.js';
import { startLoad } from './support/load.js';
import { startProxy } from './support/proxy.js';
import {
  catchWarnings,
  connect,
  countAllowed,
  describeRedis,
  hourly,
  limiterOn,
  ownServers,
  times,
  useServers,
} from './support/setup.js';
import { START_US, withServerTime } from './support/time.js';

function blockEventLoop(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

/** Waits until Redis answers again, and gives the tokens that it holds for the key. */
async function recovered(api, key) {
  const { remaining } = await until(async () => {
    const decision = await api.consume(key, 0);
    return !decision.degraded && decision;
  });
  return remaining;
}

describeRedis('outages', () => {
  const server = useServers();

  async function behindProxy(library, options, clientOptions) {
    const proxy = await startProxy(server.current.port);
    const client = await connect(library, proxy.port, 'single', clientOptions);
    const api = limiterOn(client, { ...hourly(5), whenUnavailable: 'allow', ...options });
    await recovered(api, 'a');
    const cut = async () => {
      proxy.cut();
      await until(() => !library.isReady(client));
    };
    const restore = async () => {
      proxy.restore();
      await until(() => library.isReady(client));
    };
    return { proxy, api, cut, restore };
  }

  describe.each(LIBRARIES)('with $name', (library) => {
    test('reply lost', async () => {
      const { proxy, api } = await behindProxy(library);
      proxy.loseNextReply();
      expect((await api.consume('a')).degraded).toBe(true);
      expect(await recovered(api, 'a')).toBe(4);
    });

    test('outage: what was answered without Redis is not sent later', async () => {
      const { proxy, api, restore } = await behindProxy(library, { timeoutMs: 150 });
      await until(async () => !(await api.consume('a')).degraded);
      proxy.cut();
      for (let call = 0; call < 3; call++) expect((await api.consume('a')).degraded).toBe(true);
      await restore();
      expect(await recovered(api, 'a')).toBe(4);
    });

    test('calls do not wait while the client is offline, and use Redis as soon as it is back', async () => {
      const { api, cut, restore } = await behindProxy(library);
      await cut();
      const answer = api.consume('a');
      expect(await Promise.race([answer, nextTurn().then(nextTurn)])).toMatchObject({ degraded: true });
      await restore();
      expect(await api.consume('a')).not.toHaveProperty('degraded');
    });

    test('down at start', async () => {
      const own = await ownServers();
      await own.kill();
      const client = library.create(own.port);
      onTestFinished(() => library.close(client));
      const api = limiterOn(client, { ...hourly(5), whenUnavailable: 'deny', timeoutMs: 100 });
      expect(await api.consume('a')).toMatchObject({ allowed: false, degraded: true });
      await own.launch();
      expect(await recovered(api, 'a')).toBe(5);
    });

    test('a call made while the client first connects waits for it', async () => {
      const client = library.create(server.current.port);
      onTestFinished(() => library.close(client));
      expect((await limiterOn(client, hourly(5)).consume('a')).remaining).toBe(4);
    });

    test('frozen: one call waits, the rest do not, nothing piles up and nothing runs late', async () => {
      const own = await ownServers();
      const api = limiterOn(await connect(library, own.port), {
        ...hourly(5),
        whenUnavailable: 'allow',
        timeoutMs: 100,
      });
      await recovered(api, 'a');
      await own.admin.config('RESETSTAT');
      own.signal('SIGSTOP');
      expect((await api.consume('a')).degraded).toBe(true);
      for (let call = 0; call < 2000; call++) {
        expect(await Promise.race([api.consume('a'), nextTurn().then(nextTurn)])).toBeDefined();
      }
      own.signal('SIGCONT');
      expect(await recovered(api, 'a')).toBe(5);
      expect(Number(/evalsha:calls=(\d+)/.exec(await own.admin.info('commandstats'))[1])).toBeLessThan(30);
    });

    test('killed, restarted, frozen and flushed under load', async () => {
      const own = await ownServers();
      const load = startLoad(await connect(library, own.port));
      await load.usesRedis();
      await own.kill();
      await load.degrades();
      await own.launch();
      await load.usesRedis();
      own.signal('SIGSTOP');
      await load.degrades();
      own.signal('SIGCONT');
      await load.usesRedis();
      await own.admin.flushall();
      await own.admin.script('FLUSH');
      await load.usesRedis();
      await load.stop();
    });
  });

  test.each([IOREDIS, NODE_REDIS])('a busy event loop is not an outage, with $name', async (library) => {
    const api = limiterOn(await connect(library, server.current.port), { ...hourly(5), timeoutMs: 200 });
    await server.current.admin.script('FLUSH');
    // The first block falls between a refusal of the script's hash and its text, or before the first write.
    for (const remaining of [4, 3]) {
      const answer = api.consume('a');
      await (remaining === 4 ? nextTurn() : new Promise(process.nextTick));
      blockEventLoop(250);
      expect((await answer).remaining).toBe(remaining);
    }
  });

  test('a lazy ioredis client is connected by the first call', async () => {
    const client = IOREDIS.create(server.current.port, { lazyConnect: true });
    onTestFinished(() => client.disconnect());
    expect((await limiterOn(client, hourly(5)).consume('a')).remaining).toBe(4);
  });

  test('a command that the client drops for good does not keep Redis out of use', async () => {
    const { proxy, api } = await behindProxy(
      IOREDIS,
      { timeoutMs: 150 },
      { autoResendUnfulfilledCommands: false },
    );
    proxy.loseNextReply();
    expect((await api.consume('a')).degraded).toBe(true);
    expect(await recovered(api, 'a')).toBe(4);
  });

  test('memory does not grow while Redis is frozen', async () => {
    const own = await ownServers();
    const options = { ...hourly(5), whenUnavailable: { instances: 2 }, timeoutMs: 50 };
    const api = limiterOn(await connect(IOREDIS, own.port), options);
    own.signal('SIGSTOP');
    const heapAfter = async (rounds) => {
      for (let round = 0; round < rounds; round++) await times(100, (key) => api.consume(key));
      gc();
      return process.memoryUsage().heapUsed;
    };
    const before = await heapAfter(200);
    expect((await heapAfter(2000)) - before).toBeLessThan(1e6);
  });

  describe('whenUnavailable', () => {
    async function offline(options) {
      const { api, cut } = await behindProxy(IOREDIS, options);
      await cut();
      return api;
    }

    test("'allow' admits all that could ever fit", async () => {
      const api = await offline({ whenUnavailable: 'allow' });
      expect(countAllowed(await times(20, () => api.consume('a', 5)))).toBe(20);
      expect(await api.consume('a', 6)).toMatchObject({
        allowed: false,
        retryAfterMs: Infinity,
        degraded: true,
      });
      await api.acquire('a');
      expect(await api.getAvailableTokens('a')).toBe(5);
    });

    test.each(['allow', 'deny', { instances: 2 }])(
      'under %j a change says whether Redis applied it',
      async (policy) => {
        const { api, cut } = await behindProxy(IOREDIS, { whenUnavailable: policy });
        const changeAll = () =>
          Promise.all(['penalize', 'refund', 'pause', 'block', 'reset'].map((verb) => api[verb]('a', 1)));
        expect(await changeAll()).toEqual(Array(5).fill(true));
        await cut();
        expect(await changeAll()).toEqual(Array(5).fill(false));
      },
    );

    test("'deny' refuses, with a time to ask again", async () => {
      const api = await offline({ whenUnavailable: 'deny' });
      const before = api.stats();
      expect(await api.consume('a')).toEqual({
        allowed: false,
        remaining: 0,
        retryAfterMs: 1000,
        resetAfterMs: 1000,
        degraded: true,
      });
      await expect(api.acquire('a')).rejects.toBeInstanceOf(RateLimitError);
      expect(await api.getAvailableTokens('a')).toBe(0);
      expect(api.stats()).toEqual({ ...before, denied: 2, degraded: 2 });
    });

    test.each([
      'consume',
      'peek',
      'acquire',
      'getAvailableTokens',
      'refund',
      'penalize',
      'pause',
      'block',
      'reset',
    ])("'throw' rejects %s, with the cause", async (verb) => {
      const api = await offline({ whenUnavailable: 'throw' });
      const cause = { message: 'The Redis client is not connected' };
      await expect(api[verb]('a', 1)).rejects.toMatchObject({ code: 'ERR_REDIS_UNAVAILABLE', cause });
    });

    test('{ instances } keeps a share of each limit, and follows reconfigure', async () => {
      const api = await offline({ ...hourly(40), whenUnavailable: { instances: 4 } });
      const admitted = async (limiter) => countAllowed(await times(200, () => limiter.consume()));
      expect(await admitted(api.forKey('a'))).toBe(10);
      expect((await api.consume('a')).retryAfterMs / 3_600_000).toBeCloseTo(4, 1);
      expect(await admitted(api.forKey('own', hourly(400)))).toBe(100);
      api.reconfigure({ capacity: 8 });
      expect(await admitted(api.forKey('b'))).toBe(2);
    });

    test('{ instances } applies every verb to the share', async () => {
      const key = (await offline({ ...hourly(40), whenUnavailable: { instances: 4 } })).forKey('a');
      await key.acquire(4);
      await key.penalize(3);
      await key.refund(2);
      expect(await key.getAvailableTokens()).toBe(5);
      await expect(key.acquire(6, { timeoutMs: 10 })).rejects.toBeInstanceOf(RateLimitError);
      await key.reset();
      expect(await key.getAvailableTokens()).toBe(10);
    });

    test.each(['consume', 'acquire'])(
      'a share is never too little for one %s, and the excess is owed',
      async (verb) => {
        const api = await offline({ ...hourly(5), whenUnavailable: { instances: 100 } });
        await api[verb]('a', 5);
        expect((await api.consume('a')).retryAfterMs / 3_600_000).toBeCloseTo(500, 1);
        expect((await api.consume('b', 6)).retryAfterMs).toBe(Infinity);
      },
    );

    test('a pause made before the outage holds in the share', async () => {
      const { api, cut } = await behindProxy(IOREDIS, {
        capacity: 10,
        rate: 1000,
        per: 'second',
        whenUnavailable: { instances: 2 },
      });
      await api.pause('a', 60_000);
      await cut();
      expect((await api.consume('a')).retryAfterMs).toBeGreaterThan(30_000);
    });

    test('a block made before the outage holds in the share', async () => {
      const { api, cut } = await behindProxy(IOREDIS, { whenUnavailable: { instances: 2 } });
      await api.block('a', Infinity);
      await cut();
      expect((await api.forKey('a', hourly(9)).consume()).retryAfterMs).toBe(Infinity);
    });

    test.each([
      ['a token bucket', hourly(40)],
      ['a fixed window', { quota: 40, per: 1e12 }],
      ['a rolling window', { quota: 40, per: 'day', rolling: true }],
    ])('what a share of %s admitted is charged to Redis afterwards, once', async (_, limit) => {
      const none = { capacity: undefined, rate: undefined };
      const { api, cut, restore } = await behindProxy(IOREDIS, {
        ...none,
        ...limit,
        whenUnavailable: { instances: 4 },
      });
      const own = api.forKey('a', limit);
      await cut();
      expect(countAllowed(await times(30, () => api.consume('a')))).toBe(10);
      await own.consume(3);
      await restore();
      for (let look = 0; look < 3; look++) await recovered(api, 'a');
      expect([await api.getAvailableTokens('a'), await own.getAvailableTokens()]).toEqual([30, 37]);
    });

    test('a long outage leaves no debt for a key that kept within its limit', async () => {
      vi.useFakeTimers({ toFake: ['performance', 'hrtime'] });
      onTestFinished(() => vi.useRealTimers());
      const proxy = await startProxy(server.current.port);
      const client = await connect(IOREDIS, proxy.port);
      const api = limiterOn(
        withServerTime(client, () => START_US),
        { capacity: 10, rate: 10, whenUnavailable: { instances: 2 } },
      );
      await api.peek('a');
      proxy.cut();
      await until(() => !IOREDIS.isReady(client));
      for (let second = 0; second < 100; second++) {
        vi.advanceTimersByTime(1000);
        expect((await api.consume('a', 2)).allowed).toBe(true);
      }
      proxy.restore();
      await recovered(api, 'a');
      expect(await api.getAvailableTokens('a')).toBe(8);
    });

    test('leased tokens are spent first', async () => {
      const { api, cut } = await behindProxy(IOREDIS, {
        whenUnavailable: 'deny',
        lease: { tokens: 3, maxAgeMs: 60_000 },
      });
      await cut();
      const decisions = await times(5, () => api.consume('a'));
      expect(decisions.map(({ allowed, degraded }) => (allowed ? 'leased' : degraded))).toEqual([
        'leased',
        'leased',
        'leased',
        true,
        true,
      ]);
    });
  });

  describe('reports', () => {
    test('without onError, each outage warns once', async () => {
      const warnings = catchWarnings();
      const { api, cut, restore } = await behindProxy(IOREDIS, { name: 'api', onError: undefined });
      for (const count of [1, 2]) {
        await cut();
        for (let call = 0; call < 5; call++) await api.consume('a');
        await restore();
        await recovered(api, 'a');
        expect(warnings()).toHaveLength(count);
      }
      expect(warnings()[0]).toBe(
        "Limiter 'api': whenUnavailable is answering in place of Redis: The Redis client is not connected",
      );
    });

    test('stats and onRecover follow an outage', async () => {
      const onRecover = vi.fn();
      const { api, cut, restore } = await behindProxy(IOREDIS, { onRecover });
      expect(api.stats()).toMatchObject({ degraded: 0, redisUp: true });
      await cut();
      expect(api.stats().redisUp).toBe(false);
      await times(3, () => api.consume('a'));
      expect(onRecover).not.toHaveBeenCalled();
      await restore();
      for (let call = 0; call < 3; call++) await api.consume('a');
      expect(api.stats()).toMatchObject({ degraded: 3, redisUp: true });
      expect(onRecover).toHaveBeenCalledTimes(1);
    });

    test('a frozen server is down, and is found again with no further call', async () => {
      const own = await ownServers();
      const onRecover = vi.fn();
      const api = limiterOn(await connect(IOREDIS, own.port), { ...hourly(5), timeoutMs: 50, onRecover });
      own.signal('SIGSTOP');
      await expect(api.consume('a')).rejects.toThrow(/did not answer/);
      expect(api.stats()).toMatchObject({ degraded: 1, redisUp: false });
      own.signal('SIGCONT');
      await until(() => onRecover.mock.calls.length === 1);
      expect(api.stats().redisUp).toBe(true);
    });

    test('a server that refuses writes is reported as it put it, and warns once', async () => {
      const warnings = catchWarnings();
      const own = await ownServers();
      const client = await connect(IOREDIS, own.port);
      const onError = vi.fn();
      const [told, untold] = [onError, undefined].map((onError) =>
        limiterOn(client, { ...hourly(5), whenUnavailable: 'allow', onError }),
      );
      await own.admin.config('SET', 'maxmemory', '1');
      for (const api of [told, untold, told, untold]) {
        expect((await api.consume('a')).degraded).toBe(true);
        expect(await api.getAvailableTokens('a')).toBe(5);
      }
      expect(onError.mock.calls).toMatchObject(Array(2).fill([{ message: expect.stringContaining('OOM') }]));
      expect(warnings()).toEqual([expect.stringContaining('OOM')]);
      expect(told.stats().redisUp).toBe(false);
      await own.admin.config('SET', 'maxmemory', '0');
      await told.consume('a');
      expect(told.stats().redisUp).toBe(true);
    });

    test('an onError that throws costs no call its answer', async () => {
      const warnings = catchWarnings();
      const onError = () => {
        throw new Error('no logger');
      };
      const { api, cut } = await behindProxy(IOREDIS, { onError });
      await cut();
      expect((await api.consume('a')).degraded).toBe(true);
      await until(() => warnings().length > 0);
      expect(warnings()).toEqual([expect.stringContaining("onError threw 'no logger'")]);
    });
  });
});
