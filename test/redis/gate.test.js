import { describe, expect, test } from 'vitest';
import { CHARGE, PEEK, TAKE } from '../../src/core/gate.ts';
import { IOREDIS } from './support/clients.js';
import { connect, countAllowed, describeRedis, limiterOn, times, useServers } from './support/setup.js';
import { manualServerTime } from './support/time.js';

describeRedis('a gate in Redis', () => {
  const server = useServers();

  async function start(table, own) {
    const time = manualServerTime(
      await connect(IOREDIS, server.current.port),
      Date.parse('2024-01-01T00:00Z'),
    );
    const api = limiterOn(time.client, table);
    const key = api.forKey('k', own);
    const [gate] = key[CHARGE](1).gates;
    return { time, api, key, gate, take: (cost) => gate.decide(cost, TAKE) };
  }

  const BUCKET = { capacity: 10, rate: 1 };

  describe.each([
    ["the table's bucket", undefined],
    ['an own bucket', BUCKET],
  ])('on %s', (_, own) => {
    test('lets a late waiter take what overflowed while it was late, once, and nobody else', async () => {
      const { gate, take, time } = await start(BUCKET, own);
      const claim = (cost, lateMs, needs) =>
        gate.decide(cost, { takes: true, blocks: false, claim: { waitedMs: 0, lateMs, needs } });
      const claimAll = async (lateMs) => countAllowed(await times(20, () => claim(1, lateMs)));
      expect(await claimAll(500_000)).toBe(10);
      time.advance(10_900);
      expect((await claim(10, 900)).allowed).toBe(true);
      time.advance(100);
      expect(await claimAll(900)).toBe(1);
      time.advance(10_900);
      await take(10);
      time.advance(100);
      expect(await claimAll(900)).toBe(0);
    });

    test('keeps a small cost from passing a large one that was refused', async () => {
      const { gate, take } = await start(BUCKET, own);
      await take(8);
      const claim = { waitedMs: 0, lateMs: 0, needs: [5] };
      expect(await gate.decide(1, { takes: true, blocks: false, claim })).toMatchObject({
        reason: 'short',
        waitMs: 0,
        remaining: 2,
      });
    });

    test('is undone once, in full if nothing else was taken', async () => {
      const { key, take, time } = await start(BUCKET, own);
      await take(5);
      const verdict = await take(3);
      time.advance(1000);
      await Promise.all([verdict.undo(), verdict.undo()]);
      expect(await key.getAvailableTokens()).toBe(6);
    });

    test.each([false, true])(
      'gives nothing back after the refill has made up for it, late: %s',
      async (late) => {
        const { key, take, time } = await start(BUCKET, own);
        const verdict = await take(5);
        time.advance(5000);
        await take(10);
        await verdict.undo(late);
        expect(await key.getAvailableTokens()).toBe(0);
      },
    );

    test.each([
      [false, 4],
      [true, 5],
    ])('gives back less for a lost race than for a late undo, late: %s', async (late, tokens) => {
      const { key, take, time } = await start(BUCKET, own);
      await take(5);
      const verdict = await take(3);
      time.advance(1000);
      await take(1);
      await verdict.undo(late);
      expect(await key.getAvailableTokens()).toBe(tokens);
    });
  });

  test('is undone under the limit now in force', async () => {
    const { api, key, take, time } = await start(BUCKET);
    await take(6);
    const verdict = await take(4);
    api.reconfigure({ rate: 1, per: 'hour' });
    await verdict.undo(true);
    time.advance(5000);
    expect((await key.peek(5)).retryAfterMs).toBeGreaterThan(3_000_000);
    expect((await key.peek(4)).allowed).toBe(true);
  });

  test.each([false, true])(
    'on a quota is undone only until it has come back, rolling: %s',
    async (rolling) => {
      const { key, take, time } = await start({ quota: 10, per: 'minute', rolling });
      const [first, second] = [await take(1), await take(2)];
      await first.undo(true);
      expect(await key.getAvailableTokens()).toBe(8);
      time.advance(60_000);
      await take(4);
      await second.undo(true);
      expect(await key.getAvailableTokens()).toBe(6);
    },
  );

  test("on a rolling window comes off the take's own slice", async () => {
    const { key, take, time } = await start({ quota: 10, per: 'minute', rolling: true });
    await take(1);
    time.advance(30_000);
    await (await take(1)).undo(true);
    expect((await key.peek()).resetAfterMs).toBe(30_000);
  });

  test.each([
    [{ capacity: 10, rate: 2 }, 400],
    [{ quota: 10, per: 'minute' }, 59_900],
    [{ quota: 10, per: 'minute', rolling: true }, 59_900],
  ])('says when there is more to spend under %o', async (limit, ms) => {
    const { gate, take, time } = await start(limit);
    expect((await gate.decide(1, PEEK)).moreAfterMs).toBe(0);
    await take(2);
    time.advance(100);
    expect((await gate.decide(3, PEEK)).moreAfterMs).toBe(ms);
  });

  test('refill fills a bucket, and lifts neither a block nor a pause', async () => {
    const { key, gate, take } = await start(BUCKET);
    await take(10);
    await key.block(1000);
    await gate.adjust('refill', 0);
    expect(await key.peek()).toMatchObject({ remaining: 10, retryAfterMs: 1000 });
    await key.pause(2000);
    await gate.adjust('refill', 0);
    expect(await key.peek()).toMatchObject({ remaining: 0, retryAfterMs: 3000 });
  });
});
