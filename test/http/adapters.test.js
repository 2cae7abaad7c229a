import { createHook } from 'node:async_hooks';
import { createServer } from 'node:http';
import { createAdaptorServer } from '@hono/node-server';
import { allOf, KeyedTokenBucket, TokenBucket } from 'atomic-bucket';
import { rateLimit as forExpress } from 'atomic-bucket/express';
import { rateLimit as forFastify } from 'atomic-bucket/fastify';
import { rateLimit as forHono } from 'atomic-bucket/hono';
import { rateLimit as forHttp } from 'atomic-bucket/http';
import { rateLimit as forKoa } from 'atomic-bucket/koa';
import express from 'express';
import Fastify from 'fastify';
import { Hono } from 'hono';
import Koa from 'koa';
import { describe, expect, onTestFinished, test } from 'vitest';
import { captureWarnings, eventually, fields, listen, send, statuses } from './support/client.js';
import { slow } from './support/limiters.js';

const echoKey = (request, response) => response.end(request.rateLimit.key);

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

  test("an app's own req.ip is used", async () => {
    const app = express().use(forExpress(slow(9)), echoKey);
    Object.defineProperty(app.request, 'ip', { get: () => '192.0.2.7' });
    expect((await send(await listen(createServer(app)))).body).toBe('192.0.2.7');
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

describe('Hono', () => {
  test('under app.request(), with a key, it limits, reports and refunds', async () => {
    const app = new Hono().use(forHono({ ...slow(1), key: 'test', refundWhen: (c) => c.res.ok }));
    app.get('/', () => new Response('ok'));
    const replies = [];
    for (const path of ['/', '/', '/missing', '/']) replies.push(await app.request(path));
    expect(replies.map(({ status }) => status)).toEqual([200, 200, 404, 429]);
    for (const { headers } of replies) expect(fields(headers.get('ratelimit')).default.r).toBe(0);
    expect(replies[3].headers.has('retry-after')).toBe(true);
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
