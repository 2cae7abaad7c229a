import { once } from 'node:events';
import { connect, constants } from 'node:http2';
import { KeyedTokenBucket, ManualClock, TokenBucket } from 'atomic-bucket';
import { rateLimit } from 'atomic-bucket/fastify';
import Fastify from 'fastify';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { eventually, fields, listen, send, statuses } from './support/client.js';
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
  expect(fields(headers.ratelimit)).toEqual({ site: { r: 3, t: 1 }, a: { r: 2, t: 1 }, b: { r: 0, t: 1 } });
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
