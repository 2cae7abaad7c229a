import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { IOREDIS } from './support/clients.js';
import { connect, describeRedis, limiterOn, useServers } from './support/setup.js';
import { manualServerTime } from './support/time.js';

// What release 0.1.0 really wrote and sent. fixtures/capture.mjs recorded it, and says what each key did.
const RELEASED = JSON.parse(readFileSync(new URL('fixtures/0.1.0.json', import.meta.url)));
const TABLE = { capacity: 10, rate: 10, per: 'hour' };
const DAILY = { capacity: 1000, rate: 1000, per: 'day' };
const HOUR = 3_600_000;

/** Release 0.1.0 as far as these tests use it: its own script, called as it called it, for the key `spent`. */
function recordedRelease(client) {
  const key = Object.keys(RELEASED.values).find((name) => name.endsWith(':spent'));
  const limit = `9,1e10,${((10 / 3600) * 1e9 * (1 + 2 ** -50)) / 1e6},1e15`;
  let serial = 0;
  const run = async (verb, tokens, bound = 0) => {
    const plan = `[1e18,1,${verb},${tokens * 1e9},${bound},${limit}]`;
    const [, granted, steps] = await client.eval(RELEASED.script, 2, key, `${key}!`, ++serial, plan, 1000);
    expect(granted).not.toBe(-2);
    return { allowed: granted >= 0, remaining: Math.max(Math.floor(steps / 1e9), 0) };
  };
  return {
    consume: (cost) => run(0, cost),
    refund: (cost) => run(4, cost),
    penalize: (cost) => run(0, cost, 1e300),
  };
}

/** The whole release, where RELEASE_0_1 names a folder in which it is built. */
async function builtRelease(client, own) {
  const { RedisTokenBucket } = await import(pathToFileURL(resolve(process.env.RELEASE_0_1, 'dist/redis.js')));
  const options = { client, name: 'api', ...TABLE, whenUnavailable: 'throw', timeoutMs: 30_000 };
  return new RedisTokenBucket(options).forKey('spent', own);
}

describeRedis('after an upgrade from 0.1.0', () => {
  const server = useServers();

  async function upgraded(table = TABLE) {
    const { admin, port } = server.current;
    await admin.flushall();
    for (const [key, hex] of Object.entries(RELEASED.values)) await admin.set(key, Buffer.from(hex, 'hex'));
    const time = manualServerTime(await connect(IOREDIS, port), RELEASED.atMs);
    return { time, api: limiterOn(time.client, { name: 'api', ...table }) };
  }

  test.each([
    ['spent', undefined, 6, 0],
    ['owing', undefined, 0, 0.3],
    ['paused', undefined, 0, 1.1],
    ['own', DAILY, 600, 0],
    ['ownOwing', DAILY, 0, 12.024],
    ['ownPaused', DAILY, 0, 1.024],
    ['ownAsTable', TABLE, 3, 0],
    ['ownHuge', { ...DAILY, capacity: 1e12 }, 5e11, 0],
    ['ownLowered', { capacity: 100, rate: 100, per: 'day' }, 60, 0],
    ['own', { ...DAILY, capacity: 5000, rate: 5000 }, 4600, 0],
  ])('what the key %s had spent still counts, under %o', async (key, limit, remaining, waitHours) => {
    const bucket = (await upgraded()).api.forKey(key, limit);
    const before = await bucket.peek();
    expect(before.remaining).toBe(remaining);
    expect(before.retryAfterMs / HOUR).toBeCloseTo(waitHours, 3);
    await bucket.consume();
    expect(await bucket.getAvailableTokens()).toBe(Math.max(remaining - 1, 0));
  });

  test("what was spent under an own limit outlasts a call under the table's", async () => {
    const { api } = await upgraded();
    await api.consume('own');
    await api.reset('own');
    expect(await api.forKey('own', DAILY).getAvailableTokens()).toBe(600);
  });

  test('it counts when the table has become a quota, and in a plan', async () => {
    const { api } = await upgraded({ quota: 5, per: 'day' });
    const { limits } = await api.forKey('own', [DAILY, { quota: 50, per: 'minute' }]).consume();
    expect(limits.map(({ remaining }) => remaining)).toEqual([599, 49]);
  });

  test('it counts only once: a reset stays, and the bucket fills on time', async () => {
    const { api, time } = await upgraded();
    const own = api.forKey('own', DAILY);
    await own.reset();
    time.advance(HOUR);
    expect(await own.getAvailableTokens()).toBe(1000);
    const owing = api.forKey('ownOwing', DAILY);
    await owing.refund(1000);
    time.advance(11 * HOUR);
    expect(await owing.getAvailableTokens()).toBe(1000);
  });

  test("what was spent under the table's limit does not count against an own one", async () => {
    const { api } = await upgraded();
    expect(await api.forKey('spent', DAILY).getAvailableTokens()).toBe(1000);
    await api.consume('new', 4);
    expect(await api.forKey('new', TABLE).getAvailableTokens()).toBe(10);
  });

  const releases = [['its recorded script', recordedRelease]];
  if (process.env.RELEASE_0_1) releases.push(['its build', builtRelease]);

  describe.each(releases)('beside 0.1.0, as %s', (_, start) => {
    test('the two releases share a token bucket as two instances of one would', async () => {
      const { api, time } = await upgraded();
      const [old, fresh, alone] = [await start(time.client), api.forKey('spent'), api.forKey('alone')];
      const step = fc.tuple(
        fc.constantFrom(old, fresh),
        fc.constantFrom('consume', 'consume', 'consume', 'refund', 'penalize'),
        fc.constantFrom(0, 0.5, 1, 3, 8),
        fc.constantFrom(0, 0, 1000, 360_000, HOUR),
      );
      await Promise.all([fresh.reset(), alone.reset()]);
      for (const [instance, verb, cost, afterMs] of fc.sample(step, { seed: 5, numRuns: 400 })) {
        time.advance(afterMs);
        const [answer, expected] = [await instance[verb](cost), await alone[verb](cost)];
        if (verb === 'consume')
          expect(answer).toMatchObject({ allowed: expected.allowed, remaining: expected.remaining });
      }
    });

    test('0.1 sees a pause, ignores a block, and is not troubled by own limits or turns', async () => {
      const { api, time } = await upgraded();
      const old = await start(time.client);
      await api.forKey('spent', [DAILY, { quota: 5, per: 'day' }]).consume();
      await api.block('spent', HOUR);
      expect(await old.consume(1)).toMatchObject({ allowed: true, remaining: 5 });
      expect((await api.consume('spent')).allowed).toBe(false);
      await api.pause('spent', HOUR);
      time.advance(HOUR / 2);
      expect(await old.consume(1)).toMatchObject({ allowed: false, remaining: 0 });
    });
  });
});
