import { allOf, TokenBucket } from 'atomic-bucket';
import { limitCalls, limitFetch } from 'atomic-bucket/calls';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test, vi } from 'vitest';
import { describeRedis, hourly, limiterOn, times, useServers } from '../redis/support/setup.js';
import { heldWork } from './support.js';

describeRedis('calls under a limit in Redis', () => {
  const server = useServers();

  function connect() {
    const client = new Redis(server.current.url);
    onTestFinished(() => client.disconnect());
    return client;
  }

  const refusingOnce = (sentAt) => async () =>
    sentAt.push(performance.now()) === 1
      ? new Response(null, { status: 429, headers: { 'retry-after': '0.2' } })
      : new Response();

  test('only running calls have paid, and a late urgent call goes first', async () => {
    const limiter = limiterOn(connect(), hourly(10)).forKey('k');
    await limiter.consume(10);
    const { work, started, end } = heldWork();
    const call = limitCalls(work, {
      limiter,
      concurrency: 2,
      priority: (name) => (name === 'urgent' ? 1 : 0),
    });
    const calls = [...'abc'].map(call);
    await limiter.peek();
    calls.push(call('urgent'));
    await limiter.refund(10);
    await vi.waitFor(() => expect(started).toEqual(['urgent', 'a']), 10_000);
    expect(await limiter.getAvailableTokens()).toBe(8);
    for (const name of ['urgent', ...'abc']) {
      await vi.waitFor(() => expect(started).toContain(name), { timeout: 10_000, interval: 2 });
      await end(name);
    }
    expect(await Promise.all(calls)).toEqual([...'abc', 'urgent']);
  });

  test.each([hourly(1000), { quota: 1000, per: 'hour', rolling: true }, { quota: 1000, per: 1e11 }])(
    'trueCost settles %o, beside a limit in memory',
    async (limit) => {
      const tokens = limiterOn(connect(), limit).forKey('k');
      const limiter = allOf(new TokenBucket(100, 100), tokens);
      const call = limitCalls((used) => used, {
        limiter,
        concurrency: 3,
        cost: [1, 50],
        trueCost: (used) => [1, used],
      });
      await times(10, (index) => call(index * 10));
      expect(await tokens.getAvailableTokens()).toBe(550);
    },
  );

  test("one instance's Retry-After holds back another", async () => {
    const sentAt = [];
    const fetch = refusingOnce(sentAt);
    const [one, other] = [connect(), connect()].map((client) =>
      limitFetch({
        limiter: limiterOn(client, { name: 'shared', quota: 99, per: 'day' }).forKey('k'),
        retries: 0,
        fetch,
      }),
    );
    await one('a');
    await other('b');
    expect(sentAt[1] - sentAt[0]).toBeGreaterThanOrEqual(199);
  });

  test('a retry still waits when Redis is away and the policy allows all', async () => {
    const client = connect();
    const limiter = limiterOn(client, { ...hourly(10), whenUnavailable: 'allow' }).forKey('k');
    await limiter.peek();
    await client.quit();
    const sentAt = [];
    expect((await limitFetch({ limiter, fetch: refusingOnce(sentAt) })('a')).status).toBe(200);
    expect(sentAt[1] - sentAt[0]).toBeGreaterThanOrEqual(199);
  });
});
