import { existsSync } from 'node:fs';
import { KeyedTokenBucket, ManualClock, TokenBucket } from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';
import { rateLimit } from 'atomic-bucket/web';
import { describe, expect, test } from 'vitest';
import { runScript } from '../support/process.js';
import { send, standings, statuses } from './support/client.js';
import { frameworks } from './support/frameworks.js';
import { DAY, HOUR, slow } from './support/limiters.js';
import { temporaryPath } from './support/programs.js';

const as = (...users) => users.map((user) => ({ headers: { 'x-user': user } }));
const infoOf = async (...request) => JSON.parse((await send(...request)).body);

describe.each(frameworks)('$name', ({ serve, header }) => {
  const key = (request) => header(request, 'x-user');

  test("the limit's fields may be a quota with blockMs", async () => {
    const clock = new ManualClock();
    const { target } = await serve({ quota: 2, per: 'minute', rolling: true, blockMs: HOUR, clock });
    await statuses(target, 2);
    expect(await send(target)).toMatchObject({ status: 429, headers: { 'retry-after': '3600' } });
    clock.advance(HOUR - 1);
    expect(await statuses(target, 1)).toEqual([429]);
    clock.advance(1);
    expect(await statuses(target, 1)).toEqual([200]);
  });

  test('a dry run starts no block', async () => {
    const clock = new ManualClock();
    const { target } = await serve({ capacity: 1, rate: 1, blockMs: HOUR, clock, dryRun: true });
    await statuses(target, 2);
    clock.advance(1000);
    expect((await infoOf(target)).allowed).toBe(true);
  });

  test.each([
    ["the middleware's own table", () => ({})],
    ['a keyed limiter', () => ({ limiter: new KeyedTokenBucket(slow(1)) })],
  ])('limit applies to the key, in %s, so that Bob is not refused for Alice', async (_, where) => {
    const limit = async (request) => slow(key(request) === 'alice' ? 2 : 3);
    const { target } = await serve({ ...where(), key, limit });
    expect(await statuses(target, as('alice', 'alice', 'alice'))).toEqual([200, 200, 429]);
    expect(await infoOf(target, ...as('bob'))).toMatchObject({ key: 'bob', limit: 3, used: 1 });
  });

  test('the decision names the key that was charged', async () => {
    const table = new KeyedTokenBucket(slow(1));
    const { target } = await serve({ key, limiter: (_, address) => table.forKey(address) });
    expect((await infoOf(target, ...as('bob'))).key).toBe('127.0.0.1');
  });

  test('limit beside a shared limiter charges all or none, and reports each', async () => {
    const clock = new ManualClock();
    const site = new TokenBucket({ ...slow(3), name: 'site', clock });
    const limit = [
      { capacity: 5, rate: 1, name: 'burst' },
      { quota: 2, per: 'day', name: 'daily' },
    ];
    const { target } = await serve({ key, limit, limiter: site, clock });
    expect(await infoOf(target, ...as('ann'))).toMatchObject({
      limit: 2,
      used: 1,
      limits: [
        { name: 'burst', remaining: 4 },
        { name: 'daily', remaining: 1, resetAfterMs: DAY },
        { name: 'site', remaining: 2 },
      ],
    });
    expect(await statuses(target, as('ann', 'ann', 'bob'))).toEqual([200, 429, 200]);
    const { status, headers } = await send(target, ...as('bob'));
    expect([status, standings(headers)]).toMatchObject([429, { daily: { r: 1 }, site: { r: 0 } }]);
  });

  test.each([
    ["the limit's fields", () => slow(1)],
    ['a constant limit', () => ({ limit: [slow(1), { quota: 5, per: 'day' }] })],
    ['a constant limit in a limiter', () => ({ limit: slow(1), limiter: new KeyedTokenBucket(slow(9)) })],
  ])("the middleware's limiter peeks, resets and blocks a key under %s", async (_, options) => {
    const { target, limiter } = await serve({ key, ...options() });
    expect(limiter).toBeInstanceOf(KeyedTokenBucket);
    await statuses(target, as('ann', 'bob'));
    expect(limiter.peek('ann').allowed).toBe(false);
    limiter.reset('ann');
    limiter.block('cat', Infinity);
    expect(await statuses(target, as('ann', 'bob', 'cat'))).toEqual([200, 429, 429]);
    limiter.reset('cat');
    expect(await statuses(target, as('cat'))).toEqual([200]);
  });
});

describe('with a store', () => {
  const make = (path, options) => rateLimit({ key: 1, store: sharedFile(path), ...options }, () => {});

  test('two middlewares with different limits cannot share a file', () => {
    const path = temporaryPath('api.limits');
    make(path, { limit: slow(1) });
    expect(() => make(path, { limit: slow(2) })).toThrow(path);
  });

  test('bad options leave the file alone', () => {
    const path = temporaryPath('api.limits');
    for (const bad of [
      { cost: -1 },
      { cost: [1, 2] },
      { headers: 1 },
      { maxWaitMs: -1 },
      { trustProxy: 1 },
    ]) {
      expect(() => make(path, { ...slow(1), ...bad })).toThrow('must be');
    }
    expect(existsSync(path)).toBe(false);
  });

  test('a deploy that adds a limit keeps what was spent under the first', async () => {
    const path = temporaryPath('api.limits');
    const hourly = { name: 'hourly', quota: 5, per: 'hour', rolling: true };
    const leftAfterRequest = async (limit) => {
      const { stdout } = await runScript(`
        import { sharedFile } from 'atomic-bucket/file';
        import { rateLimit } from 'atomic-bucket/web';
        const options = { key: 1, limit: ${JSON.stringify(limit)}, store: sharedFile(${JSON.stringify(path)}) };
        await rateLimit(options, ({ rateLimit }) => console.log(rateLimit.remaining))(new Request('http://a'));`);
      return Number(stdout);
    };
    expect([await leftAfterRequest(hourly), await leftAfterRequest([slow(9), hourly])]).toEqual([4, 3]);
  });
});

test.runIf(process.platform === 'linux')(
  '100 middlewares reserve under 1 GB of writable memory',
  async () => {
    const { stdout } = await runScript(`
    import { readFileSync } from 'node:fs';
    import { rateLimit } from 'atomic-bucket/express';
    const writable = () => /VmData:\\s*(\\d+) kB/.exec(readFileSync('/proc/self/status', 'utf8'))[1];
    const before = writable();
    globalThis.kept = Array.from({ length: 100 }, () => rateLimit({ capacity: 10, rate: 1 }));
    console.log(String(writable() - before));`);
    expect(Number(stdout) * 1024).toBeLessThan(1e9);
  },
);
