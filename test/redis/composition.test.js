import { randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { allOf, TokenBucket } from 'atomic-bucket';
import { throttle } from 'atomic-bucket/stream';
import { describe, expect, test } from 'vitest';
import { IOREDIS } from './support/clients.js';
import {
  connect,
  countAllowed,
  describeRedis,
  hourly,
  limiterOn,
  times,
  useServers,
} from './support/setup.js';

describeRedis('a key in Redis, as a part', () => {
  const server = useServers();

  describe.each([
    ['without a lease', undefined],
    ['with a lease', { tokens: 3, maxAgeMs: 60_000 }],
  ])('%s', (_, lease) => {
    const open = async (limit) => limiterOn(await connect(IOREDIS, server.current.port), { ...limit, lease });

    test('allOf charges none of its members when one refuses', async () => {
      const api = await open(hourly(10));
      const local = new TokenBucket(hourly(4));
      const both = allOf(api.forKey('a'), local);
      expect(await both.consume([6, 1])).toMatchObject({ allowed: true, remaining: 3 });
      expect((await both.consume([5, 1])).allowed).toBe(false);
      expect((await both.consume([1, 4])).allowed).toBe(false);
      expect([await api.getAvailableTokens('a'), local.getAvailableTokens()]).toEqual([4, 3]);
      expect(api.stats()).toMatchObject({ allowed: 1, denied: 1 });
    });

    test('allOf of two keys charges both or neither', async () => {
      const api = await open(hourly(100));
      const both = allOf(api.forKey('site'), api.forKey('user', hourly(7)));
      expect(countAllowed(await times(50, () => both.consume()))).toBe(7);
      expect(await api.getAvailableTokens('site')).toBe(93);
    });

    test('allOfs made for each call are judged together, keep their order, and follow a new rate', async () => {
      const api = await open({ capacity: 1, rate: 1, per: 100_000 });
      await api.consume('a');
      const [granted, refused] = [[], []];
      const waits = [0, 1, 2, 3, 4].map((call) =>
        allOf(api.forKey('a'))
          .acquire(1, { timeoutMs: 350_000 })
          .then(
            () => granted.push(call),
            () => refused.push(call),
          ),
      );
      await Promise.all(waits.slice(3));
      api.reconfigure({ per: 100 });
      await Promise.all(waits);
      expect([granted, refused]).toEqual([
        [0, 1, 2],
        [3, 4],
      ]);
    });

    test('allOf knows one key by any number of objects', async () => {
      const api = await open(hourly(1));
      expect((await allOf(api.forKey(1), api.forKey('1')).consume()).retryAfterMs).toBe(Infinity);
    });

    test('allOf waits for the key', async () => {
      const api = await open({ capacity: 5, rate: 100 });
      const both = allOf(api.forKey('a'), new TokenBucket(1000, 1000));
      const start = performance.now();
      await times(15, () => both.acquire());
      expect(performance.now() - start).toBeGreaterThanOrEqual(99);
    });

    test('throttle passes every byte, no faster than the key allows', async () => {
      const api = await open({ capacity: 10_000, rate: 1_000_000 });
      const bytes = randomBytes(160_000);
      const start = performance.now();
      const passed = await buffer(Readable.from([bytes]).pipe(throttle(api.forKey('download'))));
      expect(performance.now() - start).toBeGreaterThanOrEqual(149);
      expect(passed.equals(bytes)).toBe(true);
    });
  });
});
