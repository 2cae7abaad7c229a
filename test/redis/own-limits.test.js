import { allOf } from 'atomic-bucket';
import { describe, expect, test, vi } from 'vitest';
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
import { manualServerTime } from './support/time.js';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const FORMS = [
  ['a token bucket', (amount, per, more) => ({ capacity: amount, rate: amount, per, ...more })],
  ['a fixed window', (quota, per, more) => ({ quota, per, ...more })],
  ['a rolling window', (quota, per, more) => ({ quota, per, rolling: true, ...more })],
];

describeRedis('own limits and blocks', () => {
  const server = useServers();

  async function start(table = hourly(10)) {
    const client = await connect(IOREDIS, server.current.port);
    const time = manualServerTime(client, Date.parse('2024-01-01T00:00Z'));
    return { client, time, api: limiterOn(time.client, table) };
  }

  describe.each(FORMS)('as %s', (_, limit) => {
    test('5 a minute and 50 a day admit 5, in either order', async () => {
      const { api } = await start();
      const both = [limit(5, 'minute'), limit(50, 'day')];
      for (const [key, limits] of [both, both.toReversed()].entries()) {
        const plan = allOf(...limits.map((each) => api.forKey(key, each)));
        expect(countAllowed(await times(10, () => plan.consume()))).toBe(5);
        expect(await api.forKey(key, both[1]).getAvailableTokens()).toBe(45);
      }
    });

    test("limits with other periods or names, and the table's, are other buckets", async () => {
      const { api } = await start(limit(10, 'hour'));
      await api.forKey('k', limit(100, 'minute')).consume();
      for (const own of [limit(10, 'hour'), limit(10, 'hour', { name: 'search' }), undefined]) {
        expect(await api.forKey('k', own).consume()).toMatchObject({ allowed: true, remaining: 9 });
      }
    });

    test('new amounts keep what was spent, and moving down and up makes no tokens', async () => {
      const { api } = await start();
      await api.forKey('k', limit(1000, 'day')).consume(400);
      for (const [amount, left] of [
        [5000, 4600],
        [100, 0],
        [1e6, 999_600],
        [1e12, 1e12 - 400],
        [1000, 600],
      ]) {
        expect((await api.forKey('k', limit(amount, 'day')).consume(0)).remaining).toBe(left);
      }
    });

    test('a move down leaves no debt', async () => {
      const { api } = await start();
      await api.forKey('k', limit(1000, 'day')).consume(400);
      expect((await api.forKey('k', limit(100, 'day')).consume()).resetAfterMs).toBe(DAY);
    });

    test('a plan is one script run, and says which limit refused', async () => {
      const { api, client } = await start();
      const plan = api.forKey('k', [
        limit(2, 'second', { name: 'burst' }),
        limit(9, 'day', { name: 'daily' }),
      ]);
      await plan.consume(2);
      const runs = vi.spyOn(client, 'evalsha');
      expect((await plan.consume()).limits).toMatchObject([
        { name: 'burst', allowed: false, remaining: 0 },
        { name: 'daily', allowed: true, remaining: 7 },
      ]);
      expect(runs).toHaveBeenCalledTimes(1);
    });

    test('blockMs: the first refusal blocks, later ones do not extend it, and no other verb starts one', async () => {
      const { api, time } = await start(limit(5, 'minute', { blockMs: HOUR }));
      expect((await api.consume('k', 6)).retryAfterMs).toBe(Infinity);
      expect(countAllowed(await times(5, () => api.consume('k')))).toBe(5);
      expect((await api.peek('k')).retryAfterMs).toBeLessThanOrEqual(MINUTE);
      await expect(api.acquire('k', 1, { timeoutMs: 0 })).rejects.toMatchObject({
        code: 'ERR_LIMIT_TIMEOUT',
      });
      expect((await api.peek('k')).retryAfterMs).toBeLessThanOrEqual(MINUTE);
      expect((await api.consume('k')).retryAfterMs).toBe(HOUR);
      time.advance(HOUR - 1);
      expect((await api.consume('k')).retryAfterMs).toBe(1);
      time.advance(1);
      expect((await api.consume('k')).remaining).toBe(4);
    });

    test("a block holds under all of a key's limits, leaves its tokens alone, and any reset lifts it", async () => {
      const { api } = await start();
      const own = api.forKey('k', limit(5, 'day'));
      await own.consume();
      expect(await Promise.all([api.block('k', HOUR), own.block(MINUTE)])).toEqual([true, true]);
      for (const bucket of [own, api.forKey('k')]) expect((await bucket.consume()).retryAfterMs).toBe(HOUR);
      expect([(await own.consume(0)).allowed, (await api.consume('other')).allowed]).toEqual([true, true]);
      await api.reset('k');
      expect((await own.consume()).remaining).toBe(3);
    });
  });

  test("a plain call now and then does not refill a key's own limit", async () => {
    const { api, time } = await start({ capacity: 10, rate: 10 });
    const own = api.forKey('k', { capacity: 1000, rate: 1000, per: 'day' });
    let admitted = 0;
    for (let round = 0; round < 10; round++) {
      admitted += countAllowed(await times(11, () => own.consume(100))) * 100;
      await api.consume('k');
      time.advance(5 * MINUTE);
    }
    expect(admitted).toBe(1000);
  });

  test('an own bucket refills at its old rate until a call that is not a peek brings the new one', async () => {
    const { api, time } = await start();
    const [slow, fast] = [1, 10].map((rate) => api.forKey('k', { capacity: 100, rate }));
    await slow.consume(100);
    await fast.peek();
    time.advance(2000);
    expect((await fast.consume(50)).remaining).toBe(2);
    time.advance(2000);
    expect(await fast.getAvailableTokens()).toBe(22);
  });

  test('a block for ever refuses for ever', async () => {
    const { api, time } = await start();
    await api.block('k', Infinity);
    time.advance(10_000 * DAY);
    expect((await api.consume('k')).retryAfterMs).toBe(Infinity);
    await expect(api.acquire('k')).rejects.toMatchObject({ code: 'ERR_LIMIT_BLOCKED' });
  });

  test('a block counts for the calls that follow it in the same batch', async () => {
    const { api } = await start();
    const [before, , after] = await Promise.all([api.consume('k'), api.block('k', 1000), api.consume('k')]);
    expect([before.allowed, after.allowed]).toEqual([true, false]);
  });

  test('in a plan, only a limit that refused starts its block', async () => {
    const { api } = await start();
    const plan = api.forKey('k', [
      { quota: 1, per: 'second', blockMs: MINUTE },
      { quota: 9, per: 'day', blockMs: DAY },
    ]);
    await plan.consume();
    expect((await plan.consume()).retryAfterMs).toBe(MINUTE);
  });

  describe.each([
    ["the table's bucket", undefined, { capacity: 3, rate: 3 }],
    ['an own bucket', { capacity: 10, rate: 1 }, undefined],
  ])('a pause of %s', (_, pausedLimit, otherLimit) => {
    async function paused() {
      const { api, time } = await start({ capacity: 10, rate: 1 });
      const bucket = api.forKey('k', pausedLimit);
      await bucket.penalize(12);
      await bucket.pause(5000);
      return { time, bucket, other: api.forKey('k', otherLimit) };
    }

    test('keeps its debt, holds under other limits, and is not shortened by a refund', async () => {
      const { bucket, other, time } = await paused();
      expect([(await bucket.peek()).retryAfterMs, (await other.peek()).retryAfterMs]).toEqual([8000, 5000]);
      await bucket.refund(100);
      time.advance(5000);
      expect([(await bucket.peek()).retryAfterMs, (await other.peek()).allowed]).toEqual([1000, true]);
    });

    test('is ended by a reset through another limit', async () => {
      const { bucket, other } = await paused();
      await other.reset();
      expect((await bucket.consume()).remaining).toBe(9);
    });
  });

  test('limits that cannot be told apart, and gaps in a plan, are refused', async () => {
    const { api } = await start();
    expect(() => api.forKey('k', [hourly(1), hourly(2)])).toThrow(/name/);
    expect(() => api.forKey('k', [])).toThrow(/at least one limit/);
    expect(() => api.forKey('k', [hourly(1), undefined])).toThrow(/^limit must be an object/);
  });
});
