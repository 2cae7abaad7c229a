import { allOf, KeyedTokenBucket, ManualClock, Pacer, TokenBucket } from 'atomic-bucket';
import { rateLimit } from 'atomic-bucket/web';
import fc from 'fast-check';
import { beforeEach, expect, test } from 'vitest';
import { policyOf } from '../../src/adapters/http/policy.ts';
import { parseLimit } from '../../src/core/limit.ts';
import { captureWarnings, fields, standings } from './support/client.js';
import { DAY, HOUR } from './support/limiters.js';

// Many of these tests make a middleware for one request, which is what the package warns of.
beforeEach(() => void captureWarnings());

const seeded = { seed: 5, numRuns: 300 };
const between = (min, max) => fc.double({ min, max, noNaN: true });

/** The headers of the last of `count` requests. */
async function headersAfter(count, options, handler = () => new Response('ok')) {
  const clock = options.limiter ? undefined : new ManualClock();
  const limited = rateLimit({ key: 'ann', clock, ...options }, handler);
  let response;
  for (let index = 0; index < count; index++) response = await limited(new Request('http://localhost'));
  return Object.fromEntries(response.headers);
}

test.each([
  [{ capacity: 100, rate: 10 }, 100, 10],
  [{ capacity: 300, rate: 1500 }, 1500, 1],
  [{ capacity: 1, rate: 1.5 }, 3, 2],
  [{ capacity: 21, rate: 0.7 }, 21, 30],
  [{ quota: 1000, per: 'day' }, 1000, 86_400],
  [{ quota: 5, per: 100, rolling: true }, 50, 1],
  [{ quota: 1e6, per: 'month' }, 1e6, 31 * 86_400],
  [{ quota: 0, per: 'hour' }, 0, 3600],
])('the policy of %j is %i in %i s', async (limit, q, w) => {
  expect((await headersAfter(1, limit))['ratelimit-policy']).toBe(`"default";q=${q};w=${w}`);
});

test('q / w is between nine tenths of the rate and all of it', () => {
  const capacity = fc.oneof(between(1e-3, 1e12), fc.integer({ min: 1, max: 30 }));
  const rate = fc.oneof(between(3.2e-8, 1e10), between(0.5, 20), fc.integer({ min: 1, max: 2000 }));
  fc.assert(
    fc.property(capacity, rate, (capacity, rate) => {
      const { q, w } = policyOf(parseLimit({ capacity, rate }));
      expect([q, w].every((value) => Number.isInteger(value) && value > 0 && value < 1e15)).toBe(true);
      expect(q / w / rate).toBeGreaterThan(0.9 - 1e-12);
      expect(q / w / rate).toBeLessThan(1 + 1e-12);
    }),
    { ...seeded, numRuns: 3000 },
  );
});

test.each([
  ['a token bucket', { capacity: 100, rate: 100, per: 'hour' }, 36],
  ['a fixed window', { quota: 100, per: 'hour' }, 3600],
])('for %s, t is the time until there is more to spend', async (_, limit, t) => {
  expect((await headersAfter(100, limit)).ratelimit).toBe(`"default";r=0;t=${t};a=0;w=${t}`);
});

test('several limits get an item each, which shows the one that refused', async () => {
  const clock = new ManualClock();
  clock.advance(DAY - HOUR);
  const burst = new TokenBucket({ capacity: 10, rate: 10, name: 'burst', clock });
  const daily = new TokenBucket({ quota: 1000, per: 'day', clock });
  const headers = await headersAfter(11, { limiter: allOf(burst, daily), headers: 'both' });
  expect(headers['ratelimit-policy']).toBe('"burst";q=10;w=1, "default-2";q=1000;w=86400');
  expect(standings(headers)).toEqual({ burst: { r: 0, t: 1 }, 'default-2': { r: 990, t: 3600 } });
  expect(headers).toMatchObject({ 'retry-after': '1', 'x-ratelimit-limit': '10' });
});

test.each([
  ["the limiter's", { limiter: new TokenBucket({ capacity: 1, rate: 1, name: 'site' }) }, 'site'],
  ["the limit's", { limit: { capacity: 1, rate: 1, name: 'free' } }, 'free'],
  ["the middleware's", { limit: { capacity: 1, rate: 1, name: 'free' }, name: 'api' }, 'api'],
  ['an encoded', { limit: { capacity: 1, rate: 1, name: 'café\r\n' } }, 'caf%C3%A9%0D%0A'],
])('a lone limit goes by %s name', async (_, options, name) => {
  expect(Object.keys(standings(await headersAfter(1, options)))).toEqual([name]);
});

test('any names give fields that parse, with no two alike but for case', async () => {
  const name = fc.oneof(
    fc.constantFrom('daily', 'DAILY', 'daily-2', 'default', 'default-2', 'a", "daily', '\ud800', undefined),
    fc.string({ minLength: 1, unit: 'binary' }),
  );
  const earlier = { headers: { ratelimit: 'Daily;r=1;pk="x, y"', 'ratelimit-policy': 'Daily;q=1' } };
  await fc.assert(
    fc.asyncProperty(fc.array(name, { minLength: 1, maxLength: 5 }), async (names) => {
      const limiter = allOf(...names.map((name) => new TokenBucket({ capacity: 1, rate: 1, name })));
      const headers = await headersAfter(1, { limiter }, () => new Response('ok', earlier));
      const labels = Object.keys(fields(headers.ratelimit));
      expect(new Set(labels.map((label) => label.toLowerCase())).size).toBe(names.length + 1);
      expect(Object.keys(fields(headers['ratelimit-policy']))).toEqual(labels);
    }),
    seeded,
  );
});

test.each([
  [60_000, '"default";r=0;t=60;a=0;w=60', '60'],
  [Infinity, '"default";r=0;a=0', undefined],
])('a key that is blocked for %d ms has nothing to spend', async (ms, standing, retryAfter) => {
  const limiter = new KeyedTokenBucket({ capacity: 5, rate: 1, clock: new ManualClock() });
  limiter.block('ann', ms);
  const headers = await headersAfter(1, { limiter, headers: 'both' });
  expect([headers.ratelimit, headers['retry-after']]).toEqual([standing, retryAfter]);
  expect(headers['x-ratelimit-remaining']).toBe('0');
});

test('a pacer has headers in whole numbers', async () => {
  const limiter = new Pacer({ rate: 5, clock: new ManualClock() });
  const headers = await headersAfter(2, { limiter });
  expect([headers['ratelimit-policy'], standings(headers)]).toEqual([
    '"default";q=5;w=1',
    { default: { r: 0, t: 1 } },
  ]);
});

test('the limiter that refuses takes the legacy headers, though it has more left', async () => {
  const options = { key: 'ann', capacity: 9, rate: 1, per: 'day', cost: 5, headers: 'legacy' };
  const refusing = rateLimit(options, () => new Response('ok'));
  await refusing(new Request('http://localhost'));
  expect(await headersAfter(1, { capacity: 1, rate: 1, headers: 'legacy' }, refusing)).toMatchObject({
    'x-ratelimit-limit': '9',
    'x-ratelimit-remaining': '4',
  });
});
