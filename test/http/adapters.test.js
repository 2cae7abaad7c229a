import { createHook } from 'node:async_hooks';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect, createServer as createHttp2Server } from 'node:http2';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { createAdaptorServer } from '@hono/node-server';
import { allOf, KeyedTokenBucket, TokenBucket } from 'atomic-bucket';
import { rateLimit as forExpress } from 'atomic-bucket/express';
import { rateLimit as forFastify } from 'atomic-bucket/fastify';
import { rateLimit as forHono } from 'atomic-bucket/hono';
import { rateLimit as forHttp } from 'atomic-bucket/http';
import { rateLimit as forKoa } from 'atomic-bucket/koa';
import express from 'express';
import fc from 'fast-check';
import Fastify from 'fastify';
import { Hono } from 'hono';
import Koa from 'koa';
import proxyAddr from 'proxy-addr';
import { describe, expect, onTestFinished, test } from 'vitest';
import { clientFinder } from '../../src/adapters/http/trust-proxy.ts';
import { captureWarnings, eventually, fields, listen, send, standings, statuses } from './support/client.js';
import { slow } from './support/limiters.js';

const echoKey = (request, response) => response.end(request.rateLimit.key);

/** Gives its text only after `onLimited`'s time to begin a reply has passed. */
async function* slowly(text) {
  yield await sleep(300, text);
}

describe('with synchronous callbacks, a request makes no promise', () => {
  // Each app calls `begin` just before the limiter, and `end` as the first thing after it.
  const apps = {
    Express: (options, begin, end) =>
      createServer(
        express().use(
          (_req, _res, next) => begin(next),
          forExpress(options),
          (_req, res) => res.end(end()),
        ),
      ),
    async Fastify(options, begin, end) {
      const app = Fastify().addHook('onRequest', (_request, _reply, done) => begin(done));
      await app.register(forFastify, options).get('/', end).ready();
      return app.server;
    },
    Hono(options, begin, end) {
      const middleware = forHono(options);
      return createAdaptorServer(new Hono().use((c) => begin(() => middleware(c, () => c.text(end())))));
    },
    Koa(options, begin, end) {
      const middleware = forKoa(options);
      const app = new Koa().use((ctx) =>
        begin(() => middleware(ctx, () => Object.assign(ctx, { body: end() }))),
      );
      return createServer(app.callback());
    },
    'node:http'(options, begin, end) {
      const handler = forHttp(options, (_req, res) => res.end(end()));
      return createServer((req, res) => begin(() => handler(req, res)));
    },
  };

  const cases = Object.keys(apps).flatMap((name) => [
    [name, 'allOf'],
    [name, 'maxWaitMs'],
  ]);

  test.each(cases)('%s, with %s', async (name, feature) => {
    let promises;
    const hook = createHook({ init: (_id, type) => type === 'PROMISE' && promises++ }).enable();
    onTestFinished(() => hook.disable());
    const begin = (next) => {
      promises = 0;
      return next();
    };
    const table = new KeyedTokenBucket(slow(9));
    const site = new TokenBucket(slow(9));
    const limiter = (_, address) => allOf(table.forKey(address), site);
    const options = {
      ...(feature === 'allOf' ? { limiter } : { limiter: table, maxWaitMs: 5 }),
      key: () => 1,
      cost: () => 1,
      skip: () => false,
      deny: ['192.0.2.1'],
    };
    const server = await apps[name](options, begin, () => `${promises} promises`);
    expect((await send(await listen(server))).body).toBe('0 promises');
  });
});

describe('Express', () => {
  test("'trust proxy' set to true gives a warning", async () => {
    const warnings = captureWarnings();
    const app = express()
      .set('trust proxy', true)
      .use(forExpress(slow(9)), echoKey);
    await send(await listen(createServer(app)), { from: '192.0.2.1' });
    expect(warnings).toEqual([expect.stringContaining('can choose its own rate limit key')]);
  });

  test('a request gains rateLimit, and is otherwise as it was', async () => {
    const own = (req) => Object.fromEntries(Object.keys(req).map((name) => [name, typeof req[name]]));
    const middleware = forExpress(slow(9));
    const app = express().use((req, res) => {
      const before = own(req);
      middleware(req, res, () => res.json([before, own(req), req.statusMessage]));
    });
    const [before, after, statusMessage] = JSON.parse((await send(await listen(createServer(app)))).body);
    expect([after, statusMessage]).toEqual([{ ...before, rateLimit: 'object' }, null]);
  });

  test("an app's own req.ip is used", async () => {
    const app = express().use(forExpress(slow(9)), echoKey);
    Object.defineProperty(app.request, 'ip', { get: () => '192.0.2.7' });
    expect((await send(await listen(createServer(app)))).body).toBe('192.0.2.7');
  });

  test.each([
    ['from a timer', (res) => setTimeout(() => res.send('own'), 5)],
    ['from a slow stream', (res) => Readable.from(slowly('own')).pipe(res)],
  ])('onLimited may reply %s', async (_, reply) => {
    const app = express().use(forExpress({ ...slow(1), cost: 2, onLimited: (_req, res) => void reply(res) }));
    expect(await send(await listen(createServer(app)))).toMatchObject({ status: 429, body: 'own' });
  });

  test('an onLimited that replies after the default refusal gets a warning, and does not throw', async () => {
    const warnings = captureWarnings();
    let late;
    const onLimited = (_req, res) => {
      late = res;
    };
    const app = express().use(forExpress({ ...slow(1), cost: 2, onLimited }));
    expect((await send(await listen(createServer(app)))).body).toBe('Too Many Requests');
    late.status(429).json({ own: true });
    expect(warnings).toEqual([expect.stringContaining('return a promise')]);
  });

  test('an error in refundWhen after a 404 is not lost', async () => {
    const warnings = captureWarnings();
    const app = express().use(
      forExpress({ ...slow(9), refundWhen: () => Promise.reject(new Error('too late')) }),
    );
    expect(await statuses(await listen(createServer(app)), 1)).toEqual([404]);
    await eventually(() => expect(warnings).toEqual([expect.stringContaining('too late')]));
  });
});

test("Koa's proxy setting without maxIpsCount gives a warning", async () => {
  const warnings = captureWarnings();
  const app = new Koa({ proxy: true }).use(forKoa(slow(9)));
  await send(await listen(createServer(app.callback())), { from: '192.0.2.1' });
  expect(warnings).toEqual([expect.stringContaining('Set maxIpsCount')]);
});

test("Koa keeps the headers when the handler throws, and leaves the app's error as it was", async () => {
  const error = Object.assign(new Error('no'), { status: 401, expose: true, headers: { 'x-own': 'kept' } });
  const app = new Koa().use(forKoa({ ...slow(9), headers: 'both' })).use(() => Promise.reject(error));
  const target = await listen(createServer(app.callback()));
  await send(target);
  const { status, headers } = await send(target);
  expect([status, headers['x-own'], headers['x-ratelimit-remaining']]).toEqual([401, 'kept', '7']);
  expect(standings(headers).default.r).toBe(7);
  expect(error.headers).toEqual({ 'x-own': 'kept' });
});

describe('Hono', () => {
  test.each([
    ['the address option', { address: (c) => c.env.client }, (client) => ({ client })],
    ["Bun's server", {}, (address) => ({ requestIP: () => ({ address }) })],
    ["Deno's connection", {}, (hostname) => ({ remoteAddr: { hostname } })],
  ])('finds the client through %s', async (_, options, env) => {
    const app = new Hono().use(forHono({ ...slow(1), ...options })).get('/', (c) => c.text('ok'));
    const seen = [];
    for (const client of ['192.0.2.1', '192.0.2.2', '::ffff:192.0.2.1']) {
      seen.push((await app.request('/', {}, env(client))).status);
    }
    expect(seen).toEqual([200, 200, 429]);
  });

  test('under app.request(), with a key, it limits, reports and refunds', async () => {
    const app = new Hono().use(forHono({ ...slow(1), key: 'test', refundWhen: (c) => c.res.ok }));
    app.get('/', () => new Response('ok'));
    const replies = [];
    for (const path of ['/', '/', '/missing', '/']) replies.push(await app.request(path));
    expect(replies.map(({ status }) => status)).toEqual([200, 200, 404, 429]);
    for (const { headers } of replies) expect(fields(headers.get('ratelimit')).default.a).toBe(0);
    expect(replies[3].headers.has('retry-after')).toBe(true);
  });

  test('under app.request(), the headers of stacked limiters reach any kind of response', async () => {
    const empty = new Response(null, { status: 204 });
    const app = new Hono().use(forHono({ ...slow(9), key: 1 }), forHono({ ...slow(6), key: 1 }));
    app.get('/shared', () => empty).get('/moved', () => Response.redirect('http://localhost/'));
    app.get('/broken', () => Promise.reject(new Error('broken'))).onError((_, c) => c.body(null, 500));
    const seen = [];
    for (const path of ['/shared', '/shared', '/moved', '/broken']) {
      const { status, headers } = await app.request(path);
      seen.push([status, ...Object.values(fields(headers.get('ratelimit'))).map(({ r }) => r)].join(' '));
    }
    expect(seen).toEqual(['204 8 5', '204 7 4', '302 6 3', '500 5 2']);
  });

  test('under app.request(), a limiter that skips does not repeat the refund of another', async () => {
    const limiter = new TokenBucket({ ...slow(5), initialTokens: 2 });
    const refunding = (skip) => forHono({ limiter, skip, refundWhen: () => true });
    await new Hono().use(refunding(false), refunding(true)).request('/');
    expect(limiter.getAvailableTokens()).toBe(2);
  });

  test('a path with no route is refused too, and keeps the headers of earlier middleware', async () => {
    const bare = new Hono().use(forHono(slow(1)));
    expect(await statuses(await listen(createAdaptorServer(bare)), 2)).toEqual([404, 429]);
    const app = new Hono().use(
      (c, next) => c.header('x-earlier', 'kept') ?? next(),
      forHono({ ...slow(1), cost: 2 }),
    );
    expect(await send(await listen(createAdaptorServer(app)))).toMatchObject({
      status: 429,
      headers: { 'x-earlier': 'kept' },
    });
  });
});

describe('node:http', () => {
  const serve = (options) => listen(createServer(forHttp({ ...slow(9), ...options }, echoKey)));

  test.each([
    ['a list', ['loopback', '10.0.0.0/8'], '192.0.2.1'],
    ['a list in one string', 'loopback, uniquelocal', '192.0.2.1'],
    ['a function', (_address, hop) => hop < 1, '10.0.0.1'],
    ['another proxy', '10.0.0.0/8', '127.0.0.1'],
    ['false', false, '127.0.0.1'],
  ])('trustProxy as %s', async (_, trustProxy, client) => {
    const warnings = captureWarnings();
    const { body } = await send(await serve({ trustProxy }), {
      from: '198.51.100.1, 192.0.2.1:80, 10.0.0.1:5000',
    });
    expect([body, warnings]).toEqual([client, []]);
  });

  test("trustProxy finds the same client as Express's proxy-addr", () => {
    const address = fc.constantFrom(
      ...['127.0.0.2', '::1', '10.1.2.3', '::ffff:10.1.2.3', '172.32.0.1', 'fd00::1', 'fe80::1', '192.0.2.1'],
      ...['2002:7f00:1::', '64:ff9b::a01:203', 'unknown'],
    );
    const entry = fc.constantFrom('loopback', 'linklocal', 'uniquelocal', '10.0.0.0/255.0.0.0', '192.0.2.1');
    const forwarded = fc.array(fc.oneof(address, fc.constant(' '))).map((hops) => hops.join(', '));
    fc.assert(
      fc.property(fc.array(entry, { minLength: 1 }), address, forwarded, (trust, peer, header) => {
        const { address } = clientFinder(trust, { peer: () => peer, header: () => header });
        const request = { socket: { remoteAddress: peer }, headers: { 'x-forwarded-for': header } };
        expect(address()).toBe(proxyAddr(request, trust));
      }),
      { seed: 5, numRuns: 1000 },
    );
  });

  test('over HTTP/2, requests are limited', async () => {
    const { port } = await listen(createHttp2Server(forHttp(slow(1), echoKey)));
    const session = connect(`http://127.0.0.1:${port}`);
    onTestFinished(() => session.destroy());
    const status = async () => (await once(session.request().resume(), 'response'))[0][':status'];
    expect([await status(), await status()]).toEqual([200, 429]);
  });

  test('without onError, an error gives 500 and a warning', async () => {
    const warnings = captureWarnings();
    const target = await serve({ key: () => undefined });
    expect(await send(target)).toMatchObject({ status: 500, body: 'Internal Server Error' });
    expect(warnings).toEqual([expect.stringContaining('key must be')]);
  });

  test('a reply that onLimited left half written is cut off', async () => {
    captureWarnings();
    const onLimited = (_request, response) => {
      response.write('half');
      throw new Error('broken');
    };
    await expect(send(await serve({ cost: 10, onLimited }))).rejects.toMatchObject({ code: 'ECONNRESET' });
  });
});
