import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { inspect } from 'node:util';
import { KeyedTokenBucket, ManualClock } from 'atomic-bucket';
import { RedisTokenBucket } from 'atomic-bucket/redis';
import fc from 'fast-check';
import { createClient, createClientPool, RESP_TYPES } from 'redis';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { IOREDIS, LIBRARIES, NODE_REDIS } from './support/clients.js';
import {
  connect,
  countAllowed,
  describeRedis,
  hourly,
  limiterOn,
  times,
  useServers,
} from './support/setup.js';
import { manualServerTime, START_US, stopTime, withServerTime } from './support/time.js';

describe('options', () => {
  // Never connected.
  const good = { client: createClient(), name: 'api', capacity: 5, rate: 1, whenUnavailable: 'deny' };

  test.each([
    [
      { client: undefined },
      TypeError,
      /^client must be an ioredis, iovalkey or node-redis client; got undefined/,
    ],
    [{ client: Promise.resolve() }, TypeError, /^client .*got Promise/],
    [{ name: undefined }, TypeError, /^name must be a string/],
    [{ name: '' }, RangeError, /^name /],
    [{ whenUnavailable: undefined }, TypeError, /^whenUnavailable must be \{ instances: n \}, 'allow'/],
    [{ whenUnavailable: 'open' }, RangeError, /^whenUnavailable .*'open'/],
    [{ whenUnavailable: null }, TypeError, /^whenUnavailable /],
    [{ whenUnavailable: { instances: 0 } }, RangeError, /^whenUnavailable.instances /],
    [{ whenUnavailable: { instances: '3' } }, TypeError, /^whenUnavailable.instances /],
    [{ whenUnavailable: { nodes: 3 } }, TypeError, /'nodes'/],
    [{ timeoutMs: 0 }, RangeError, /^timeoutMs /],
    [{ timeoutMs: Infinity }, RangeError, /^timeoutMs /],
    [{ onError: 'log' }, TypeError, /^onError /],
    [{ onRecover: 'log' }, TypeError, /^onRecover /],
    [{ quota: 5 }, TypeError, /^quota cannot be set beside/],
    [{ lease: true }, TypeError, /^lease /],
    [{ lease: { tokens: 2 } }, TypeError, /^lease.maxAgeMs /],
    [{ lease: { tokens: NaN, maxAgeMs: 1 } }, RangeError, /^lease.tokens /],
    [{ maxQueue: 1.5 }, RangeError, /^maxQueue /],
    [{ rate: 0 }, RangeError, /^rate /],
    [{ rate: '10' }, TypeError, /^rate /],
    [{ initialTokens: 1 }, TypeError, /'initialTokens'/],
  ])('%o is refused', (bad, kind, message) => {
    const make = () => new RedisTokenBucket({ ...good, ...bad });
    expect(make).toThrow(kind);
    expect(make).toThrow(message);
  });

  test('a URL given as the client is not repeated, since it may hold a password', () => {
    const make = () => new RedisTokenBucket({ ...good, client: 'redis://user:secret@cache.invalid' });
    expect(make).toThrow(/got 'string'$/);
  });

  test('there is no tryAcquire', () => {
    const api = new RedisTokenBucket(good);
    expect(['tryAcquire' in api, 'tryAcquire' in api.forKey('a')]).toEqual([false, false]);
  });

  test('console.log shows the limit, and nothing of the client', () => {
    expect(inspect(new RedisTokenBucket(good))).toBe(
      "RedisTokenBucket 'api' { capacity: 5, rate: 1 per 1000 ms }",
    );
  });

  test('reconfigure moves the getters and is published; a bad one changes nothing', () => {
    const api = new RedisTokenBucket(good);
    const key = api.forKey('a');
    const listener = vi.fn();
    subscribe('atomic-bucket:reconfigure', listener);
    onTestFinished(() => void unsubscribe('atomic-bucket:reconfigure', listener));
    api.reconfigure({ capacity: 9, per: 'minute' });
    expect(() => api.reconfigure({ capacity: 1, rate: -1 })).toThrow(RangeError);

    const after = { capacity: 9, rate: 1, per: 60_000 };
    for (const { capacity, rate, per } of [api, key]) expect({ capacity, rate, per }).toEqual(after);
    expect(listener.mock.calls.map(([message]) => message)).toEqual([
      { limiter: api, before: { capacity: 5, rate: 1, per: 1000 }, after },
    ]);
  });
});

describeRedis('on one server', () => {
  const server = useServers();
  const open = (library = IOREDIS, options = undefined) =>
    connect(library, server.current.port, 'single', options);

  describe.each(LIBRARIES)('with $name', (library) => {
    test('script cache lost', async () => {
      const api = limiterOn(await open(library), hourly(2));
      const first = await api.consume('a');
      await server.current.admin.script('FLUSH');
      const rest = await times(2, () => api.consume('a'));
      expect([first, ...rest].map(({ allowed }) => allowed)).toEqual([true, true, false]);
    });

    test('the calls of one turn share script runs of at most 64, and are answered in order', async () => {
      const api = limiterOn(await open(library), hourly(150));
      await api.getAvailableTokens('a');
      await server.current.admin.config('RESETSTAT');
      const decisions = await times(200, () => api.consume('a'));
      expect(decisions.map(({ remaining }) => remaining)).toEqual(
        decisions.map((_, at) => Math.max(149 - at, 0)),
      );
      expect(api.stats()).toEqual({ allowed: 150, denied: 50, waiting: 0, degraded: 0, redisUp: true });
      expect(await server.current.admin.info('commandstats')).toMatch(/cmdstat_evalsha:calls=4,/);
    });

    test("the client's key prefix is used", async () => {
      const keyPrefix = `${library.name}:`;
      await limiterOn(await open(library, { keyPrefix }), { name: 'prefixed', ...hourly(2) }).consume('a');
      expect(await server.current.admin.keys(`${keyPrefix}ab:prefixed:*:a`)).toHaveLength(1);
    });
  });

  test.each([
    ['ioredis giving integers as strings', IOREDIS, { stringNumbers: true }],
    ['ioredis with auto-pipelining', IOREDIS, { enableAutoPipelining: true }],
    ['ioredis on RESP2', IOREDIS, { protocol: 2 }],
    ['node-redis on RESP2', NODE_REDIS, { RESP: 2 }],
    [
      'node-redis giving integers as strings',
      NODE_REDIS,
      { commandOptions: { typeMapping: { [RESP_TYPES.NUMBER]: String } } },
    ],
  ])('%s gives the same answers', async (_, library, options) => {
    const api = limiterOn(stopTime(await open(library, options)).client, { capacity: 3, rate: 1 });
    expect(await api.consume('a')).toEqual({
      allowed: true,
      remaining: 2,
      retryAfterMs: 0,
      resetAfterMs: 1000,
    });
    await api.pause('a', 500);
    expect(await api.consume('a')).toEqual({
      allowed: false,
      remaining: 0,
      retryAfterMs: 1500,
      resetAfterMs: 3500,
    });
  });

  test('a node-redis pool works', async () => {
    const pool = createClientPool({ url: server.current.url });
    await pool.connect();
    onTestFinished(() => pool.destroy());
    const api = limiterOn(pool, hourly(100));
    expect(countAllowed(await times(500, () => api.consume('a')))).toBe(100);
  });

  test('different verbs, costs and limits in one turn keep their order', async () => {
    const api = limiterOn(await open(), hourly(10));
    const big = api.forKey('big', hourly(500));
    const [taken, own, , , held, , afterReset] = await Promise.all([
      api.consume('a', 4),
      big.consume(100),
      api.refund('a', 1),
      api.penalize('a', 2),
      api.getAvailableTokens('a'),
      api.reset('a'),
      api.consume('a'),
    ]);
    expect([taken.remaining, own.remaining, held, afterReset.remaining]).toEqual([6, 400, 5, 9]);
    expect([big.capacity, big.rate, big.per]).toEqual([500, 1, 3_600_000]);
  });

  test('a burst is fed to Redis a window at a time, so that it cannot time itself out', async () => {
    const client = await open();
    const api = limiterOn(client, hourly(10));
    // The window grows with the quickest round trip, which on a loaded machine may be slow.
    vi.useFakeTimers({ toFake: ['performance'] });
    onTestFinished(() => vi.useRealTimers());
    await api.getAvailableTokens('a');
    const send = client.evalsha.bind(client);
    let [inFlight, mostInFlight] = [0, 0];
    client.evalsha = (...args) => {
      mostInFlight = Math.max(mostInFlight, ++inFlight);
      return send(...args).finally(() => inFlight--);
    };
    expect(countAllowed(await times(50_000, (index) => api.consume(index % 1000)))).toBe(10_000);
    expect(mostInFlight).toBe(4096 / 64);
  });

  test('bad input is rejected and changes nothing', async () => {
    const api = limiterOn(await open(), hourly(5));
    await expect(api.consume(undefined)).rejects.toThrow(/^key must be a string or a finite number/);
    await expect(api.consume('a', -1)).rejects.toThrow(RangeError);
    await expect(api.consume('a', '1')).rejects.toThrow(TypeError);
    await expect(api.acquire('a', 1, { timeout: 5 })).rejects.toThrow(/'timeout'/);
    await expect(api.refund('a', NaN)).rejects.toThrow(RangeError);
    await expect(api.penalize('a')).rejects.toThrow(TypeError);
    await expect(api.penalize('a', 1e300)).rejects.toThrow(/^cost .* hold the debt/);
    await expect(api.pause('a', 1e300)).rejects.toThrow(/^ms must be at most 1e12/);
    expect(() => api.forKey({})).toThrow(TypeError);
    expect(() => api.forKey('a', { capacity: 1, rate: 1, burst: 2 })).toThrow(/'burst'/);
    expect(await api.getAvailableTokens('a')).toBe(5);
    expect(api.stats()).toMatchObject({ allowed: 0, denied: 0 });
  });

  test.each([
    { capacity: 10, rate: 0.25 },
    { capacity: 10, rate: 7, blockMs: 1500 },
    { quota: 10, per: 2000 },
    { quota: 10, per: 2000, rolling: true, blockMs: 700 },
  ])('any mix of verbs and limits gives the answers of a key in memory, in a table of %o', async (table) => {
    const client = await open();
    const own = fc.constantFrom(
      ...[4, 10, 25].flatMap((amount) => [
        { capacity: amount, rate: amount / 2 },
        { quota: amount, per: 1000 },
        { quota: amount, per: 1000, rolling: true },
      ]),
    );
    const amount = fc.constantFrom(0, 0.5, 1, 3, 8, 20);
    const span = fc.constantFrom(0, 1, 250, 999, 4000);
    const action = fc.oneof(
      {
        weight: 2,
        arbitrary: fc.tuple(
          fc.constantFrom('consume', 'consume', 'peek', 'refund', 'penalize', 'reset'),
          amount,
        ),
      },
      fc.tuple(fc.constantFrom('pause', 'block', 'advance', 'advance'), span),
    );
    const program = fc.array(fc.tuple(fc.oneof(fc.constant(undefined), own), action), {
      maxLength: 50,
      size: 'max',
    });
    const property = fc.asyncProperty(program, async (steps) => {
      const [clock, time] = [new ManualClock(), manualServerTime(client)];
      const inMemory = new KeyedTokenBucket({ ...table, clock, maxKeys: 1000 });
      const inRedis = limiterOn(time.client, table);
      for (const [limit, [verb, argument]] of steps) {
        const [expected, actual] = [inMemory, inRedis].map((limiter) =>
          limiter.forKey('key', verb === 'pause' ? undefined : limit),
        );
        if (verb === 'advance') for (const each of [clock, time]) each.advance(argument);
        else expect(await actual[verb](argument)).toEqual(expected[verb](argument) ?? true);
        expect(await actual.peek(2)).toEqual(expected.peek(2));
      }
    });
    await fc.assert(property, { seed: 11, numRuns: 40 });
  });

  test('time out of order', async () => {
    let second = 0;
    const api = limiterOn(
      withServerTime(await open(), () => START_US + second * 1e6),
      { capacity: 1, rate: 1 },
    );
    const retries = [];
    for (second of [10, 9, 10, 9, 10, 11]) retries.push((await api.consume('a')).retryAfterMs);
    expect(retries).toEqual([0, 2000, 1000, 2000, 1000, 0]);
  });

  test('a clock that steps back takes no tokens away', async () => {
    let nowUs = START_US;
    const api = limiterOn(
      withServerTime(await open(), () => nowUs),
      { capacity: 5, rate: 1 },
    );
    await api.consume('a');
    nowUs -= 60e6;
    expect(await api.consume('a', 4)).toMatchObject({ allowed: true, resetAfterMs: 65_000 });
  });

  test.each([
    ['a thousand small refills', 1000, (index) => index + 1],
    ['one large refill', 1, (index) => (index + 1) * 7_777_777_777],
  ])('a tie is allowed after %s', async (_, refills, rateAt) => {
    const api = limiterOn(stopTime(await open()).client, hourly(1));
    const keys = await times(20, (index) =>
      api.forKey(index, { capacity: 1e12, rate: rateAt(index), per: 'minute' }),
    );
    const each = (call) => Promise.all(keys.map(call));
    await each((key) => key.consume(1e12));
    for (let refill = 0; refill < refills; refill++) {
      vi.advanceTimersByTime(60_000 / refills);
      await each((key) => key.refund(0));
    }
    expect(await each((key) => key.getAvailableTokens())).toEqual(keys.map(({ rate }) => rate));
  });

  test.each([-10_000, 10_000, -86_400_000])('node clocks differ, by %i ms', async (skewMs) => {
    const client = await open();
    const options = { name: `skew${skewMs}`, capacity: 4, rate: 2, per: 'minute', timeoutMs: 5000 };
    const nodeA = limiterOn(client, options);
    const first = await nodeA.consume('a', 4);
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + skewMs });
    onTestFinished(() => vi.useRealTimers());
    const second = await limiterOn(client, options).consume('a');
    expect([first, second, await nodeA.consume('a')].map(({ allowed }) => allowed)).toEqual([
      true,
      false,
      false,
    ]);
  });

  test('a rate too slow to show in one call still adds up', async () => {
    const time = stopTime(await open());
    const api = limiterOn(time.client, { capacity: 1e12, rate: 1, per: 365 * 86_400_000 });
    await api.consume('a', 1000);
    for (let day = 0; day < 365; day++) {
      await api.consume('a');
      vi.advanceTimersByTime(86_400_000);
    }
    expect(await api.getAvailableTokens('a')).toBe(1e12 - 1000 - 365 + 1);
  });

  describe('with limits that differ', () => {
    async function deploy(oldLimit) {
      const time = stopTime(await open());
      const name = expect.getState().currentTestName;
      const start = (limit) => limiterOn(time.client, { name, ...limit });
      return { old: start(oldLimit), start, advance: time.advance };
    }

    test('tokens keep their worth between limits that count in different steps', async () => {
      const { old, start } = await deploy(hourly(10));
      const next = start(hourly(5_000_000));
      await old.consume('a', 3.5);
      await next.consume('a', 1.25);
      await old.consume('a', 0.25);
      expect([await old.getAvailableTokens('a'), await next.getAvailableTokens('a')]).toEqual([5, 5]);
      expect([(await next.consume('a', 5)).allowed, (await old.consume('a', 0.001)).allowed]).toEqual([
        true,
        false,
      ]);
    });

    test('a faster instance does not refill the time before it started', async () => {
      const { old, start, advance } = await deploy(hourly(100));
      await old.consume('a', 100);
      await advance(60_000);
      const next = start({ capacity: 100, rate: 10 });
      expect(await next.getAvailableTokens('a')).toBe(0);
      await advance(1000);
      expect(await next.getAvailableTokens('a')).toBe(10);
    });

    test('a smaller capacity does not let the key expire, which would fill it for the larger', async () => {
      const { old, start, advance } = await deploy({ capacity: 100, rate: 1 });
      await old.consume('a', 100);
      await advance(1000);
      expect((await start({ capacity: 2, rate: 1 }).consume('a')).allowed).toBe(true);
      await advance(10_000);
      expect(await old.getAvailableTokens('a')).toBe(10);
    });

    test('a refusal under a slower limit holds, past the expiry that the faster one set', async () => {
      const { old, start, advance } = await deploy({ capacity: 5, rate: 5 });
      await old.consume('a', 5);
      const next = start(hourly(5));
      expect((await next.consume('a')).retryAfterMs).toBe(3_600_000);
      await advance(3_599_999);
      expect((await next.consume('a')).retryAfterMs).toBe(1);
    });

    test('a look by the smaller does not cut the tokens of the larger', async () => {
      const { old, start } = await deploy(hourly(100));
      await old.consume('a');
      expect(await start(hourly(2)).getAvailableTokens('a')).toBe(2);
      expect(await old.getAvailableTokens('a')).toBe(99);
    });
  });
});
