import { RedisTokenBucket } from 'atomic-bucket/redis';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { IOREDIS, LIBRARIES } from './support/clients.js';
import { connect, countAllowed, describeRedis, limiterOn, times, useServers } from './support/setup.js';
import { manualServerTime } from './support/time.js';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];

describeRedis('quotas', () => {
  const server = useServers();

  async function at(date, limit, library = IOREDIS) {
    const time = manualServerTime(await connect(library, server.current.port), Date.parse(date));
    const api = limiterOn(time.client, limit);
    return { time, api, key: api.forKey('k') };
  }

  describe('a fixed window', () => {
    test.each(LIBRARIES)("ends at midnight by the server's clock, with $name", async (library) => {
      const { key, time } = await at('2024-03-01T23:00Z', { quota: 3, per: 'day' }, library);
      expect(await key.consume(2)).toEqual({
        allowed: true,
        remaining: 1,
        retryAfterMs: 0,
        resetAfterMs: HOUR,
      });
      time.advance(HOUR - 1);
      expect(await key.consume(2)).toEqual({
        allowed: false,
        remaining: 1,
        retryAfterMs: 1,
        resetAfterMs: 1,
      });
      time.advance(1);
      expect(await key.consume(3)).toEqual({
        allowed: true,
        remaining: 0,
        retryAfterMs: 0,
        resetAfterMs: DAY,
      });
    });

    test.each([
      ['the short day of spring', 'day', 'Europe/Paris', '2024-03-30T23:00Z', 23 * HOUR],
      ['the long day of autumn', 'day', 'America/New_York', '2024-11-03T04:00Z', 25 * HOUR],
      ['February in a leap year', 'month', undefined, '2024-02-01T00:00Z', 29 * DAY],
      ['a month far ahead of this process', 'month', 'Asia/Kolkata', '2041-01-31T18:30Z', 28 * DAY],
    ])('follows the calendar through %s', async (_, per, timeZone, start, length) => {
      const { key, time } = await at(start, { quota: 1, per, timeZone });
      expect((await key.consume()).resetAfterMs).toBe(length);
      time.advance(length - 1);
      expect((await key.consume()).retryAfterMs).toBe(1);
      time.advance(1);
      expect((await key.consume()).allowed).toBe(true);
    });

    test.each([undefined, 'Asia/Tokyo'])(
      'is never refilled by a clock that steps back, in %s',
      async (timeZone) => {
        const midnight = timeZone ? '2024-05-09T15:00Z' : '2024-05-10T00:00Z';
        const { key, time } = await at(midnight, { quota: 2, per: 'day', timeZone });
        await key.consume(2);
        time.advance(-HOUR);
        expect((await key.consume()).retryAfterMs).toBe(25 * HOUR);
        time.advance(-10 * DAY);
        expect((await key.consume()).retryAfterMs).toBe(HOUR);
        time.advance(HOUR);
        expect((await key.consume()).remaining).toBe(1);
      },
    );

    test('carries a penalty into later months, and a refund pays the carry first', async () => {
      const { key, time } = await at('2024-01-01T00:00Z', { quota: 10, per: 'month' });
      await key.penalize(28);
      await key.refund(3);
      const decision = await key.peek(5);
      expect(decision).toMatchObject({ retryAfterMs: 60 * DAY, resetAfterMs: 91 * DAY });
      time.advance(decision.retryAfterMs);
      expect(await key.getAvailableTokens()).toBe(5);
    });

    test('keeps what was spent through reconfigure, with no debt from a lower quota', async () => {
      const { api, key, time } = await at('2024-01-01T00:00Z', { quota: 1000, per: 'day' });
      await key.consume(400);
      for (const [quota, left] of [
        [5000, 4600],
        [1e12, 1e12 - 400],
        [100, 0],
      ]) {
        api.reconfigure({ quota });
        expect((await key.consume(0)).remaining).toBe(left);
      }
      time.advance(DAY);
      expect(await key.getAvailableTokens()).toBe(100);
    });
  });

  describe('a rolling window', () => {
    const rolling = (quota) => ({ quota, per: 'minute', rolling: true });

    test('gives each take back a window later, and a refund comes off the oldest', async () => {
      const { key, time } = await at('2024-01-01T00:00:30Z', rolling(10));
      await key.consume(4);
      time.advance(20_000);
      await key.consume(6);
      expect(await key.consume(4)).toEqual({
        allowed: false,
        remaining: 0,
        retryAfterMs: 40_000,
        resetAfterMs: MINUTE,
      });
      expect((await key.consume(5)).retryAfterMs).toBe(MINUTE);
      await key.refund(5);
      time.advance(40_000);
      expect(await key.getAvailableTokens()).toBe(5);
    });

    test('is never over in any span, admits 97% under steady demand, and takes under 1 KB', async () => {
      const { key, time } = await at('2024-01-01T00:00Z', { name: 'steady', ...rolling(1000) });
      const takes = [];
      const start = time.ms;
      let mostBytes = 0;
      for (const [gapMs, cost] of fc.sample(fc.tuple(fc.nat(600), fc.nat(14)), { seed: 2, numRuns: 2000 })) {
        time.advance(gapMs);
        if ((await key.consume(cost)).allowed) takes.push([time.ms, cost]);
        if (takes.length % 100 > 0) continue;
        const [record] = await server.current.admin.keys('ab:steady:*+*');
        mostBytes = Math.max(mostBytes, await server.current.admin.strlen(record));
      }
      const takenIn = (from, to) =>
        takes.reduce((sum, [ms, cost]) => sum + (ms >= from && ms < to ? cost : 0), 0);
      expect(Math.max(...takes.map(([ms]) => takenIn(ms, ms + MINUTE)))).toBe(1000);
      expect(takenIn(start, start + 9 * MINUTE)).toBeGreaterThan(0.97 * 9000);
      expect(mostBytes).toBeGreaterThan(500);
      expect(mostBytes).toBeLessThan(1000);
    });

    test('gives nothing back early when the clock steps back', async () => {
      const { key, time } = await at('2024-01-01T00:00Z', rolling(2));
      await key.consume();
      time.advance(-10_000);
      await key.consume();
      expect((await key.consume()).retryAfterMs).toBe(70_000);
    });
  });

  describe.each([false, true])('with rolling at %s', (rolling) => {
    test('a quota of 0 refuses every cost above 0 for ever', async () => {
      const { key } = await at('2024-01-01T00:00Z', { quota: 0, per: 'hour', rolling });
      expect(await key.consume(1e-9)).toMatchObject({ allowed: false, retryAfterMs: Infinity });
      expect(await key.consume(0)).toEqual({ allowed: true, remaining: 0, retryAfterMs: 0, resetAfterMs: 0 });
    });

    test('costs add exactly, at the smallest and the largest quota', async () => {
      const { key, api } = await at('2024-01-01T00:00Z', { quota: 1, per: 'hour', rolling });
      expect(countAllowed(await times(11, () => key.consume(0.1)))).toBe(10);
      const huge = api.forKey('k', { quota: 1e12, per: 'hour', rolling });
      await huge.consume(1e12 - 3);
      expect(countAllowed(await times(5, () => huge.consume()))).toBe(3);
    });

    test('a pause spends nothing, and acts as a block', async () => {
      const { key, time } = await at('2024-01-01T00:00Z', { quota: 5, per: 'hour', rolling });
      await key.pause(1000);
      expect((await key.consume()).retryAfterMs).toBe(1000);
      time.advance(1000);
      expect((await key.consume()).remaining).toBe(4);
    });

    test('a lease is refused by name', async () => {
      const client = await connect(IOREDIS, server.current.port);
      const options = { client, name: 'a', whenUnavailable: 'deny', lease: { tokens: 1, maxAgeMs: 1 } };
      expect(() => new RedisTokenBucket({ ...options, quota: 5, per: 'day', rolling })).toThrow(
        /quota cannot have a lease/,
      );
    });
  });
});
