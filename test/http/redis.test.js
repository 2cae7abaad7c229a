import { allOf, TokenBucket } from 'atomic-bucket';
import { collectMetrics } from 'atomic-bucket/metrics';
import { throttlerStorage } from 'atomic-bucket/nest';
import { RedisTokenBucket } from 'atomic-bucket/redis';
import { Redis } from 'ioredis';
import { Registry } from 'prom-client';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { isInstalled, startSingle } from '../../bench/lib/redis-servers.ts';
import { eventually, send, standings, statuses } from './support/client.js';
import { frameworks, oneFramework } from './support/frameworks.js';
import { HOUR, MINUTE, slow } from './support/limiters.js';

describe.skipIf(!isInstalled('redis-server') && !process.env.CI)('with Redis', () => {
  let server;
  beforeAll(async () => {
    server = await startSingle();
  });
  afterAll(() => server.stop());

  let names = 0;
  async function open(options) {
    const client = new Redis(server.url);
    onTestFinished(() => client.disconnect());
    await client.ping();
    const settings = { name: `api${names++}`, whenUnavailable: 'throw', timeoutMs: 20_000, onError() {} };
    return { client, limiter: new RedisTokenBucket({ client, ...settings, ...slow(2), ...options }) };
  }

  test.each(frameworks)(
    '$name charges plans, and resets a key after a success',
    async ({ serve, status }) => {
      const limit = [
        { ...slow(3), name: 'burst' },
        { quota: 2, per: HOUR, rolling: true, name: 'hourly' },
      ];
      const resetWhen = (...args) => status(...args) < 400;
      const { target, limiter } = await serve({
        limiter: (await open()).limiter,
        limit,
        key: 'ann',
        resetWhen,
      });
      const failure = { headers: { 'x-status': 401 } };
      await statuses(target, [failure, {}]);
      await eventually(async () => expect((await limiter.peek('ann')).remaining).toBe(2));
      expect(await statuses(target, [failure, failure])).toEqual([401, 401]);
      expect(standings((await send(target)).headers)).toMatchObject({ burst: { r: 1 }, hourly: { r: 0 } });
      expect(await limiter.reset('ann')).toBe(true);
      expect(await statuses(target, 1)).toEqual([200]);
    },
  );

  test("a Redis limiter's name is in the headers only beside other limits", async () => {
    const { limiter } = await open({ name: 'internal' });
    const labels = async (options) =>
      Object.keys(standings((await send((await oneFramework.serve(options)).target)).headers));
    expect(await labels({ limiter })).toEqual(['default']);
    const site = new TokenBucket({ ...slow(9), name: 'site' });
    expect(await labels({ limiter: allOf(limiter.forKey(1), site) })).toEqual(['internal', 'site']);
  });

  test.each([1500, Infinity])(
    "with Redis away under 'deny', maxWaitMs %d refuses at once",
    async (maxWaitMs) => {
      const { client, limiter } = await open({ whenUnavailable: 'deny' });
      await limiter.peek(1);
      await client.quit();
      const registry = new Registry();
      collectMetrics(registry, { api: limiter });
      const { target } = await oneFramework.serve({
        limiter: allOf(limiter.forKey(1), new TokenBucket(slow(9))),
        maxWaitMs,
        onLimited: (_req, res, { degraded }) => res.json([degraded, limiter.stats().waiting]),
      });
      expect(await send(target)).toMatchObject({
        status: 429,
        headers: { 'retry-after': '1' },
        body: '[true,0]',
      });
      const metrics = await registry.metrics();
      expect(metrics).toContain('atomic_bucket_degraded_total{limiter="api"} 1\n');
      expect(metrics).toContain('atomic_bucket_redis_up{limiter="api"} 0\n');
    },
  );

  test("NestJS's storages share a window and a block, whose end refills the key", async () => {
    const opened = [await open({ name: 'nest' }), await open({ name: 'nest' })];
    const storages = opened.map(({ limiter }) => throttlerStorage(limiter));
    const hit = (index, blockMs) => storages[index].increment(`key ${blockMs}`, HOUR, 2, blockMs, 'default');
    const seen = [await hit(0, MINUTE), await hit(1, MINUTE), await hit(0, MINUTE)];
    expect(seen).toMatchObject([
      { totalHits: 1 },
      { totalHits: 2 },
      { isBlocked: true, timeToBlockExpire: 60 },
    ]);
    expect((await hit(1, MINUTE)).isBlocked).toBe(true);
    for (const index of [0, 1, 0]) await hit(index, 100);
    await eventually(async () => expect(await hit(1, 100)).toMatchObject({ isBlocked: false, totalHits: 1 }));
  });
});
