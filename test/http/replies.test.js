import { allOf, KeyedTokenBucket, ManualClock, TokenBucket } from 'atomic-bucket';
import { describe, expect, test } from 'vitest';
import { captureWarnings, fields, send, standings, statuses } from './support/client.js';
import { frameworks } from './support/frameworks.js';
import { slow } from './support/limiters.js';

describe.each(frameworks)('$name', ({ serve, header, answer, refusal }) => {
  test('an admitted request has the headers, and its handler the decision', async () => {
    const { target } = await serve({ capacity: 100, rate: 10, cost: 58, clock: new ManualClock() });
    const { status, headers, body } = await send(target);
    expect(status).toBe(200);
    expect(fields(headers['ratelimit-policy'])).toEqual({ default: { q: 100, w: 10 } });
    expect(standings(headers)).toEqual({ default: { r: 42, t: 1 } });
    expect(Object.keys(headers).join()).not.toMatch(/retry-after|x-ratelimit/);
    expect(JSON.parse(body)).toEqual({
      key: '127.0.0.1',
      allowed: true,
      limit: 100,
      used: 58,
      remaining: 42,
      retryAfterMs: 0,
      resetAfterMs: 5800,
    });
  });

  test('Retry-After is in seconds, and a client that waits for it is admitted', async () => {
    const clock = new ManualClock();
    const { target, handled } = await serve({ capacity: 5, rate: 5, per: 'minute', clock });
    await statuses(target, 5);
    clock.advance(2000);
    const { status, headers, body } = await send(target);
    expect([status, headers['retry-after'], body]).toEqual([429, '10', refusal(429, 'Too Many Requests')]);
    expect(headers['content-type']).toMatch(body.startsWith('{') ? /^application\/json/ : /^text\/plain/);
    expect(standings(headers)).toEqual({ default: { r: 0, t: 10 } });
    expect(handled).toHaveLength(5);
    clock.advance(9999);
    expect((await send(target)).headers['retry-after']).toBe('1');
    clock.advance(1);
    expect(await statuses(target, 2)).toEqual([200, 429]);
  });

  test('a cost that can never fit has no Retry-After, even with an endless wait allowed', async () => {
    const { target } = await serve({ ...slow(3), cost: 4, maxWaitMs: Infinity });
    const { status, headers } = await send(target);
    expect([status, headers['retry-after']]).toEqual([429, undefined]);
    expect(standings(headers)).toEqual({ default: { r: 3, t: 0 } });
  });

  test.each([
    ['legacy', ['x-ratelimit-limit', 'x-ratelimit-remaining', 'x-ratelimit-reset']],
    [
      'both',
      ['ratelimit', 'ratelimit-policy', 'x-ratelimit-limit', 'x-ratelimit-remaining', 'x-ratelimit-reset'],
    ],
    [false, []],
  ])('headers: %s', async (headers, names) => {
    const { target } = await serve({ ...slow(1), headers });
    const sent = async () =>
      Object.keys((await send(target)).headers)
        .filter((name) => /ratelimit|retry/.test(name))
        .sort();
    expect(await sent()).toEqual(names);
    expect(await sent()).toEqual([...names, 'retry-after'].sort());
  });

  test('X-RateLimit-Reset is the Unix time at which the bucket is full', async () => {
    const { target } = await serve({ capacity: 5, rate: 1, per: 'hour', headers: 'legacy' });
    const before = Date.now() / 1000;
    const { headers } = await send(target);
    expect(headers).toMatchObject({ 'x-ratelimit-limit': '5', 'x-ratelimit-remaining': '4' });
    expect(Number(headers['x-ratelimit-reset'])).toBeGreaterThanOrEqual(before + 3600);
    expect(Number(headers['x-ratelimit-reset'])).toBeLessThanOrEqual(Date.now() / 1000 + 3601);
  });

  test('stacked limiters all report, and the legacy headers show the tightest', async () => {
    const shared = { rate: 1, headers: 'both', clock: new ManualClock() };
    const name = 'say "hi", \\ ;r=9';
    const { target } = await serve([
      { ...shared, capacity: 9 },
      { ...shared, capacity: 1, name },
      { ...shared, capacity: 5 },
    ]);
    const first = (await send(target)).headers;
    const policies = fields(first['ratelimit-policy']);
    expect(Object.keys(policies)).toEqual(['default', name, 'default-3']);
    expect(
      Object.values(policies)
        .map(({ q }) => q)
        .sort(),
    ).toEqual([1, 5, 9]);
    expect(standings(first)).toEqual(
      Object.fromEntries(Object.entries(policies).map(([label, { q }]) => [label, { r: q - 1, t: 1 }])),
    );
    expect(first).toMatchObject({ 'x-ratelimit-limit': '1', 'x-ratelimit-remaining': '0' });
    const second = await send(target);
    expect(second.status).toBe(429);
    expect(
      Object.values(standings(second.headers))
        .map(({ r }) => r)
        .sort(),
    ).toEqual([0, 7]);
  });

  test('the policy header follows a live change of limit', async () => {
    const limiter = new TokenBucket(10, 1);
    const { target } = await serve({ limiter });
    await send(target);
    limiter.reconfigure({ capacity: 60, rate: 20 });
    expect(fields((await send(target)).headers['ratelimit-policy'])).toEqual({ default: { q: 60, w: 3 } });
  });

  test.each([
    ['synchronous', (callback) => callback],
    [
      'asynchronous',
      (callback) =>
        async (...args) =>
          callback(...args),
    ],
  ])('%s callbacks choose the key, the cost, the limiter and what to skip', async (_, wrap) => {
    const table = new KeyedTokenBucket(slow(4));
    const { target } = await serve({
      skip: wrap((request) => header(request, 'x-user') === 'root'),
      key: wrap((request, address) => header(request, 'x-user') ?? address),
      cost: wrap((request) => Number(header(request, 'x-cost') ?? 1)),
      limiter: wrap(() => table),
    });
    const by = (user, cost) => ({ headers: { 'x-user': user, 'x-cost': cost } });
    expect(await statuses(target, [by('ann', 3), by('ann', 2), by('bob', 2), {}])).toEqual([
      200, 429, 200, 200,
    ]);
    expect(['ann', 'bob', '127.0.0.1'].map((key) => table.getAvailableTokens(key))).toEqual([1, 2, 3]);
    const skipped = await send(target, by('root', 9));
    expect([skipped.status, skipped.headers.ratelimit, skipped.body]).toEqual([200, undefined, 'null']);
  });

  test('allOf charges every limit or none, with a cost for each', async () => {
    const perClient = new KeyedTokenBucket(slow(5));
    const site = new TokenBucket(slow(25));
    const { target } = await serve({
      limiter: (_, address) => allOf(perClient.forKey(address), site),
      cost: [1, 10],
    });
    expect(await statuses(target, 3)).toEqual([200, 200, 429]);
    expect([perClient.getAvailableTokens('127.0.0.1'), site.getAvailableTokens()]).toEqual([3, 5]);
  });

  test('statusCode changes the refusal', async () => {
    const { target } = await serve({ ...slow(1), statusCode: 503 });
    await send(target);
    expect(await send(target)).toMatchObject({ status: 503, body: refusal(503, 'Service Unavailable') });
  });

  test.each([
    ['a body of its own', answer('slow down'), 429, 'slow down'],
    ['a degraded answer', answer('cached', 200), 200, 'cached'],
    ['asynchronously', async (...args) => (await Promise.resolve(answer('later')))(...args), 429, 'later'],
  ])('onLimited writes %s', async (_, onLimited, status, body) => {
    const infos = [];
    const { target, handled, errors } = await serve({
      capacity: 1,
      rate: 1,
      clock: new ManualClock(),
      onLimited(...args) {
        infos.push(args.at(-1));
        return onLimited(...args);
      },
    });
    await send(target);
    expect(await send(target)).toMatchObject({ status, body, headers: { 'retry-after': '1' } });
    expect(infos).toMatchObject([{ key: '127.0.0.1', allowed: false, retryAfterMs: 1000 }]);
    expect([handled.length, errors]).toEqual([1, []]);
  });

  test('after an onLimited that only logs, the default refusal is sent', async () => {
    const log = [];
    const { target } = await serve({ ...slow(1), cost: 2, onLimited: () => log.push('limited') });
    expect(await send(target)).toMatchObject({ status: 429, body: refusal(429, 'Too Many Requests') });
    expect(log).toEqual(['limited']);
  });

  test('after stacked limiters, the handler sees the refusal of a dry run', async () => {
    const { target } = await serve([{ ...slow(1), dryRun: true }, slow(9)]);
    const seen = async () => JSON.parse((await send(target)).body);
    expect(await seen()).toMatchObject({ allowed: true, limit: 9 });
    expect(await seen()).toMatchObject({ allowed: false, limit: 1 });
  });

  test('onDecision is told of each counted request, and cannot change the answer', async () => {
    const warnings = captureWarnings();
    const told = [];
    function onDecision(request, decision) {
      told.push([header(request, 'x-user'), decision.allowed]);
      decision.allowed = true;
      throw new Error('broken observer');
    }
    const skip = (request) => header(request, 'x-user') === 'root';
    const { target, errors } = await serve({ ...slow(1), skip, onDecision });
    const requests = ['ann', 'root', 'bob'].map((user) => ({ headers: { 'x-user': user } }));
    expect(await statuses(target, requests)).toEqual([200, 200, 429]);
    expect(told).toEqual([
      ['ann', true],
      ['bob', false],
    ]);
    expect([errors, warnings]).toEqual([[], [expect.stringContaining('broken observer')]]);
  });

  test('dryRun counts, but neither refuses, queues nor blocks', async () => {
    const limiter = new TokenBucket(slow(1));
    const { target } = await serve({ limiter, dryRun: true, maxWaitMs: Infinity, deny: ['127.0.0.1'] });
    await send(target);
    const { status, headers, body } = await send(target);
    expect([status, headers['retry-after'], JSON.parse(body).allowed]).toEqual([200, undefined, false]);
    expect(limiter.stats()).toMatchObject({ allowed: 1, denied: 1 });
  });
});
