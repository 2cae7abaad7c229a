import { once } from 'node:events';
import { connect, constants } from 'node:http2';
import { setImmediate } from 'node:timers/promises';
import peerRateLimit from '@fastify/rate-limit';
import { KeyedTokenBucket, ManualClock, TokenBucket } from 'atomic-bucket';
import { rateLimit } from 'atomic-bucket/fastify';
import Fastify from 'fastify';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { captureWarnings, eventually, listen, send, standings, statuses } from './support/client.js';
import { slow } from './support/limiters.js';

const ok = () => 'ok';
const limitedBy = (limits) => ({ config: { rateLimit: limits } });
const paths = (...list) => list.map((path) => ({ path }));

async function start(app) {
  await app.ready();
  return listen(app.server);
}

test.each([true, false])('routes add limits or opt out (registration awaited: %s)', async (awaited) => {
  const app = Fastify();
  const registered = app.register(rateLimit, {
    capacity: 4,
    rate: 1,
    name: 'site',
    clock: new ManualClock(),
  });
  if (awaited) await registered;
  app.get('/plain', ok);
  app.get('/free', limitedBy(false), ok);
  app.get(
    '/two',
    limitedBy([
      { capacity: 3, rate: 1, name: 'a' },
      { capacity: 1, rate: 1, name: 'b' },
    ]),
    ok,
  );
  const target = await start(app);
  const { headers } = await send(target, { path: '/two' });
  expect(standings(headers)).toEqual({ site: { r: 3, t: 1 }, a: { r: 2, t: 1 }, b: { r: 0, t: 1 } });
  const requests = paths('/two', '/free', '/plain', '/missing', '/plain', '/missing', '/free');
  expect(await statuses(target, requests)).toEqual([429, 200, 200, 404, 429, 429, 200]);
});

test('each route has its own buckets, which HEAD and a trailing slash share', async () => {
  const app = Fastify();
  await app.register(rateLimit);
  const shared = limitedBy(slow(1));
  app.get('/a', shared, ok).get('/free', ok);
  app.register(async (child) => child.get('/', shared, ok), { prefix: '/b' });
  const requests = [{ path: '/a' }, { path: '/a', method: 'HEAD' }, ...paths('/b', '/b/', '/free', '/free')];
  expect(await statuses(await start(app), requests)).toEqual([200, 429, 200, 429, 200, 200]);
});

test('HEAD shares the buckets of a route that takes GET and POST', async () => {
  const app = await Fastify().register(rateLimit);
  app.route({ method: ['GET', 'POST'], url: '/', ...limitedBy(slow(2)), handler: ok });
  const requests = ['GET', 'HEAD', 'GET', 'HEAD'].map((method) => ({ method }));
  expect(await statuses(await start(app), requests)).toEqual([200, 200, 429, 429]);
});

test.each(['onRequest', 'preValidation', 'preHandler'])(
  'a limit in %s holds on the not-found handler',
  async (hook) => {
    const app = await Fastify().register(rateLimit);
    app.setNotFoundHandler(limitedBy({ ...slow(2), hook }), (_request, reply) => reply.code(404).send());
    app.get('/', ok).get('/gone', (_request, reply) => reply.callNotFound());
    const requests = paths('/a', '/gone', '/b', '/gone', '/');
    expect(await statuses(await start(app), requests)).toEqual([404, 404, 429, 429, 200]);
  },
);

test.each([
  [true, 1],
  ['loopback', 0],
  [(_address, hop) => hop < 2, 0],
])('trustProxy %s gives %i warnings', async (trustProxy, count) => {
  const warnings = captureWarnings();
  const app = Fastify({ trustProxy })
    .register(rateLimit, slow(9))
    .get('/', limitedBy(slow(9)), ok);
  await statuses(await start(app), Array(2).fill({ from: '192.0.2.1' }));
  expect(warnings).toEqual(Array(count).fill(expect.stringContaining('can choose its own rate limit key')));
});

test("a route inherits none of the plugin's limit, nor its resetWhen", async () => {
  const limit = { quota: 9, per: 'day', rolling: true, blockMs: Infinity };
  for (const options of [limit, { limit }]) {
    const clock = new ManualClock();
    const app = Fastify().register(rateLimit, { ...options, clock, key: 'ann', resetWhen: () => true });
    const target = await start(app.get('/', limitedBy({ capacity: 1, rate: 1 }), ok));
    expect(await statuses(target, 2)).toEqual([200, 429]);
    clock.advance(1000);
    expect(await statuses(target, 1)).toEqual([200]);
  }
});

test("a child's registration has an app.rateLimiter of its own", async () => {
  const app = await Fastify().register(rateLimit, slow(9));
  let inner;
  await app.register(async (child) => {
    await child.register(rateLimit, slow(3));
    inner = child.rateLimiter;
  });
  expect([app.rateLimiter.capacity, inner.capacity]).toEqual([9, 3]);
});

test('a handler applies a limit with rateLimitCheck, and a refusal is its only reply', async () => {
  const app = await Fastify().register(rateLimit, { key: (request) => request.query.user });
  const check = app.rateLimitCheck({ ...slow(1), name: 'export' });
  const sent = [];
  app.addHook('onSend', async (_request, _reply, payload) => void sent.push(await setImmediate(payload)));
  app.get('/', async (request, reply) => {
    if (request.query.cached) return 'cached';
    return (await check(request, reply)) ? 'made' : undefined;
  });
  const target = await start(app);
  const requests = paths('/?user=ann', '/?user=ann', '/?user=ann&cached=1', '/?user=bob');
  expect(await statuses(target, requests)).toEqual([200, 429, 200, 200]);
  expect(sent).toEqual(['made', expect.stringContaining('Too Many'), 'cached', 'made']);
  check.limiter.reset('ann');
  expect(standings((await send(target, requests[0])).headers).export.r).toBe(0);
});

test.each(['before', 'after'])(
  'a dry run stands %s @fastify/rate-limit, and changes nothing',
  async (place) => {
    const refusals = [];
    const onDecision = ({ url }, { allowed }) => allowed || refusals.push(url);
    const plugins = [
      [rateLimit, { ...slow(5), dryRun: true, onDecision }],
      [peerRateLimit, { max: 100, timeWindow: '1 day' }],
    ];
    const app = Fastify();
    for (const plugin of place === 'before' ? plugins : plugins.toReversed()) await app.register(...plugin);
    app.get('/theirs', limitedBy({ max: 1, timeWindow: '1 day', keyGenerator: () => 'all' }), ok);
    app.get('/both', limitedBy({ max: 2, timeWindow: '1 day', ...slow(1) }), ok).get('/', ok);
    expect(() => app.get('/misspelt', limitedBy({ max: 1, qouta: 1 }), ok)).toThrow("Unknown option 'qouta'");
    const requests = paths('/theirs', '/theirs', '/both', '/both', '/both', '/');
    expect(await statuses(await start(app), requests)).toEqual([200, 429, 200, 200, 429, 200]);
    expect(refusals).toEqual(['/both', '/both', '/']);
  },
);

test("a route's limit takes the plugin's key and reply, but not its cost or refunds", async () => {
  const table = new KeyedTokenBucket(slow(2));
  const options = { key: () => 'ann', statusCode: 503, cost: 2, refundWhen: () => true };
  const app = Fastify().register(rateLimit, { ...slow(9), clock: new ManualClock(), ...options });
  app.get('/', limitedBy({ limiter: table }), ok);
  expect(await statuses(await start(app), 3)).toEqual([200, 200, 503]);
  expect(table.getAvailableTokens('ann')).toBe(0);
});

test("a second registration does not charge a route's own limit twice", async () => {
  const limiter = new TokenBucket(slow(5));
  const app = Fastify().register(rateLimit, slow(9)).register(rateLimit, slow(9));
  app.get('/', limitedBy({ limiter }), ok);
  await statuses(await start(app), 2);
  expect(limiter.getAvailableTokens()).toBe(3);
});

test.each([slow(9), {}])('the deny list holds on a route with no limit (%j)', async (limit) => {
  const app = Fastify().register(rateLimit, { ...limit, deny: ['127.0.0.1'] });
  app.get('/free', limitedBy(false), ok).get('/plain', ok);
  expect(await statuses(await start(app), paths('/free', '/plain'))).toEqual([403, 403]);
});

test('the plugin covers only the context that registers it', async () => {
  const app = Fastify().get('/outside', ok);
  app.register(async (child) => child.register(rateLimit, slow(1)).get('/inside', ok));
  const requests = paths('/inside', '/inside', '/outside', '/outside');
  expect(await statuses(await start(app), requests)).toEqual([200, 429, 200, 200]);
});

describe.each(['at once', 'after await', 'in a plugin'])('on a route declared %s', (when) => {
  test.each([
    ['preParsing', undefined],
    ['preValidation', 'ann'],
    ['preHandler', 'ann'],
  ])('a limit in %s sees the user in the body as %s', async (hook, user) => {
    const app = Fastify().register(rateLimit, slow(9));
    const limit = limitedBy({ ...slow(1), hook, key: (request) => String(request.body?.user) });
    const declare = async (scope) =>
      void scope.post('/', limit, (request) => [request.rateLimit.key, request.body]);
    if (when === 'after await') await app;
    if (when === 'in a plugin') app.register(declare);
    else declare(app);
    const login = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{"user":"ann"}' };
    const target = await start(app);
    expect(JSON.parse((await send(target, login)).body)).toEqual([String(user), { user: 'ann' }]);
    expect((await send(target, login)).status).toBe(429);
  });
});

test("the plugin's limit in preHandler can use a route's authentication", async () => {
  const app = await Fastify().register(rateLimit, {
    ...slow(1),
    hook: 'preHandler',
    key: (request) => request.raw.user,
  });
  app.get('/:user', { onRequest: async ({ raw, params }) => Object.assign(raw, params) }, ok);
  expect(await statuses(await start(app), paths('/ann', '/bob', '/ann'))).toEqual([200, 200, 429]);
});

test('onLimited may return its payload', async () => {
  const onLimited = async (_request, _reply, { key }) => ({ limited: key });
  const app = Fastify()
    .register(rateLimit, { ...slow(1), cost: 2, onLimited })
    .get('/', ok);
  const response = await app.inject('/');
  expect([response.statusCode, response.json()]).toEqual([429, { limited: '127.0.0.1' }]);
});

test('bad options are refused at start-up', async () => {
  await expect(
    Fastify()
      .register(rateLimit, { ...slow(1), hook: 'onSend' })
      .ready(),
  ).rejects.toThrow('hook must be');
  await expect(Fastify().register(rateLimit, { max: 5 }).ready()).rejects.toThrow("Unknown option 'max'");
  const app = await Fastify().register(rateLimit);
  expect(() => app.get('/a', limitedBy({ max: 5 }), ok)).toThrow("Unknown option 'max'");
  expect(() => app.get('/b', limitedBy(true), ok)).toThrow('must be an object');
});

test('over HTTP/2, a finished reply is refunded and a reset stream is not', async () => {
  const limiter = new TokenBucket(slow(5));
  const refundWhen = vi.fn(() => true);
  const app = Fastify({ http2: true }).register(rateLimit, { limiter, refundWhen });
  let closed;
  app.get('/', ok).get('/hang', (_request, reply) => {
    closed = once(reply.raw, 'close');
  });
  const session = connect(`http://127.0.0.1:${(await start(app)).port}`);
  onTestFinished(() => session.destroy());
  const hanging = session.request({ ':path': '/hang' });
  await eventually(() => expect(closed).toBeDefined());
  hanging.close(constants.NGHTTP2_CANCEL);
  await closed;
  expect(refundWhen).not.toHaveBeenCalled();
  session.request({ ':path': '/' }).resume();
  await eventually(() => expect(refundWhen).toHaveBeenCalledOnce());
  expect(limiter.getAvailableTokens()).toBe(4);
});
