import { allOf, TokenBucket } from 'atomic-bucket';
import { describe, expect, test } from 'vitest';
import { eventually, fields, send, statuses } from '../http/support/client.js';
import { frameworks } from '../http/support/frameworks.js';
import { IOREDIS } from './support/clients.js';
import { connect, describeRedis, hourly, limiterOn, useServers } from './support/setup.js';

describeRedis('as the limiter of an HTTP adapter', () => {
  const server = useServers();
  const open = async (options) => limiterOn(await connect(IOREDIS, server.current.port), options);

  describe.each(frameworks)('$name', ({ name, serve, status }) => {
    test('two servers share one limit for each client, and say when to retry', async () => {
      const start = async () =>
        (await serve({ limiter: await open({ name, ...hourly(3) }) }, { behindProxy: true })).target;
      const [first, second] = [await start(), await start()];
      expect([...(await statuses(first, 2)), ...(await statuses(second, 2))]).toEqual([200, 200, 200, 429]);
      const { headers } = await send(first);
      expect(headers['retry-after'] / 3600).toBeCloseTo(1, 1);
      expect(Object.values(fields(headers['ratelimit-policy']))).toEqual([{ q: 3, w: 10_800 }]);
      expect((await send(first, { from: '192.0.2.1' })).status).toBe(200);
    });

    test('refundWhen reaches Redis, through allOf too', async () => {
      const [api, site] = [await open(hourly(5)), new TokenBucket(hourly(5))];
      const limiter = (_, address) => allOf(api.forKey(address), site);
      const { target } = await serve({ limiter, refundWhen: (...args) => status(...args) < 400 });
      await statuses(target, [{ headers: { 'x-status': 401 } }, {}]);
      await eventually(async () => expect(await api.getAvailableTokens('127.0.0.1')).toBe(4));
    });

    test('maxWaitMs queues a request, and a client that hangs up gives its place back', async () => {
      const api = await open(hourly(1));
      const { target } = await serve({ limiter: api, key: () => 'k', maxWaitMs: 1e7 });
      await send(target);
      const caller = new AbortController();
      const queued = send(target, { signal: caller.signal });
      await eventually(async () => expect(api.stats().waiting).toBe(1));
      caller.abort();
      await expect(queued).rejects.toThrow(/aborted/);
      await eventually(async () => expect(api.stats().waiting).toBe(0));
      expect(Math.round((await api.peek('k')).retryAfterMs / 3_600_000)).toBe(1);
    });

    test.each([
      ['allow', { status: 200, body: expect.stringContaining('"degraded":true') }, []],
      ['deny', { status: 429, headers: { 'retry-after': '1' } }, []],
      ['throw', { status: 500 }, ['ERR_REDIS_UNAVAILABLE']],
    ])("without Redis, '%s' answers", async (whenUnavailable, reply, codes) => {
      const client = await connect(IOREDIS, server.current.port);
      await client.quit();
      const { target, errors } = await serve({
        limiter: limiterOn(client, { ...hourly(1), whenUnavailable }),
      });
      expect(await send(target)).toMatchObject(reply);
      expect(errors.map(({ code }) => code)).toEqual(codes);
    });
  });
});
