// Mistakes in how a middleware is put into an app, and requests that end before it has answered.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import { createAdaptorServer } from '@hono/node-server';
import { ManualClock, TokenBucket } from 'atomic-bucket';
import { rateLimit as forExpress } from 'atomic-bucket/express';
import { rateLimit as forFastify } from 'atomic-bucket/fastify';
import { rateLimit as forHono } from 'atomic-bucket/hono';
import { rateLimit as forHttp } from 'atomic-bucket/http';
import { rateLimit as forKoa } from 'atomic-bucket/koa';
import { rateLimit as forWeb } from 'atomic-bucket/web';
import express from 'express';
import Fastify from 'fastify';
import { Hono } from 'hono';
import { timeout } from 'hono/timeout';
import Koa from 'koa';
import { describe, expect, test, vi } from 'vitest';
import { captureWarnings, eventually, listen, send, standings, statuses } from './support/client.js';
import { frameworksBut, oneFramework } from './support/frameworks.js';
import { slow } from './support/limiters.js';

describe('rateLimit called inside a handler', () => {
  const servers = {
    Express: () => createServer(express().use((req, res, next) => forExpress(slow(1))(req, res, next))),
    async Fastify() {
      const app = await Fastify().register(forFastify);
      await app.get('/', (request, reply) => app.rateLimitCheck(slow(1))(request, reply)).ready();
      return app.server;
    },
    Hono: () => createAdaptorServer(new Hono().use((c, next) => forHono(slow(1))(c, next))),
    Koa: () => createServer(new Koa().use((ctx, next) => forKoa(slow(1))(ctx, next)).callback()),
    'node:http': () => createServer((req, res) => forHttp(slow(1), () => res.end())(req, res)),
    web: () =>
      createAdaptorServer({
        fetch: (request) => forWeb({ ...slow(1), key: 1 }, () => new Response())(request),
      }),
  };

  test.each(Object.keys(servers))('gives one warning in %s', async (name) => {
    const warnings = captureWarnings();
    await statuses(await listen(await servers[name]()), 4);
    expect(warnings).toEqual([expect.stringContaining('called inside a request handler')]);
  });

  test('gives none for the limits of Fastify routes, which may be made by their first request', async () => {
    const warnings = captureWarnings();
    const app = Fastify().register(forFastify);
    for (const url of ['/a', '/b']) app.get(url, { config: { rateLimit: slow(1) } }, () => 'ok');
    for (const url of ['/a', '/b']) expect((await app.inject(url)).statusCode).toBe(200);
    expect(warnings).toEqual([]);
  });

  test('gives none if its limiter lasts, or if it is kept for later requests', async () => {
    const warnings = captureWarnings();
    const limiter = new TokenBucket(slow(9));
    const kept = {};
    const app = express()
      .use((req, res, next) => forExpress({ limiter })(req, res, next))
      .use((req, res, next) => {
        kept[req.path] ??= forExpress({ ...slow(1), key: req.path });
        kept[req.path](req, res, next);
      });
    const requests = ['/a', '/b', '/a'].map((path) => ({ path }));
    expect([await statuses(await listen(createServer(app)), requests), warnings]).toEqual([
      [404, 404, 429],
      [],
    ]);
  });
});

// A wrapper is made for one handler, so it cannot be mounted twice.
describe.each(frameworksBut('node:http', 'web'))('$name', ({ serve }) => {
  test('a middleware that is mounted twice counts a request once', async () => {
    const twice = { limiter: new TokenBucket(slow(2)), name: 'twice' };
    const { target } = await serve([twice, { ...slow(9), name: 'between' }, twice]);
    expect(Object.keys(standings((await send(target)).headers))).toEqual(['twice', 'between']);
    expect(await statuses(target, 2)).toEqual([200, 429]);
  });
});

test("Hono's timeout may answer while the key is sought", async () => {
  let findKey;
  const key = () =>
    new Promise((resolve) => {
      findKey = resolve;
    });
  const [handler, onError] = [vi.fn(), vi.fn((error) => error.getResponse())];
  const app = new Hono().use(timeout(1), forHono({ ...slow(1), key }), handler).onError(onError);
  expect(await statuses(await listen(createAdaptorServer(app)), 1)).toEqual([504]);
  await setImmediate(findKey('ann'));
  expect([handler.mock.calls.length, onError.mock.calls.length]).toEqual([0, 1]);
});

// Hono's apps and web handlers answer by returning a response, and never write to Node's own.
describe.each(frameworksBut('Hono', 'web'))('$name', ({ serve }) => {
  /** Answers 503 to the server's next request, as a timeout would. */
  function timeOutNext(server) {
    const arrived = once(server, 'request');
    return async () => {
      const [, response] = await arrived;
      response.writeHead(503).end();
    };
  }

  test.each([1, 2])('a timeout that answers while the key is sought is no error (cost %i)', async (cost) => {
    const limiter = new TokenBucket(slow(1));
    const key = vi.fn(() => timeOut().then(() => 'ann'));
    const { target, server, errors, handled } = await serve({ limiter, key, cost });
    const timeOut = timeOutNext(server);
    expect(await statuses(target, 1)).toEqual([503]);
    expect([errors, handled, limiter.getAvailableTokens()]).toEqual([[], [], 1]);
  });

  test('a timeout that answers while the tokens are on their way is no error', async () => {
    const clock = new ManualClock();
    const limiter = new TokenBucket({ capacity: 1, rate: 1, initialTokens: 0, clock });
    const { target, server, errors, handled } = await serve({ limiter, maxWaitMs: 1000 });
    const arrived = once(server, 'request');
    const reply = send(target);
    const [, response] = await arrived;
    await eventually(() => expect(limiter.stats().waiting).toBe(1));
    clock.advance(1000);
    response.writeHead(503).end();
    expect([(await reply).status, errors, handled]).toEqual([503, [], []]);
  });
});

// The server of a web handler owns the socket.
describe.each(frameworksBut('web'))('$name', ({ serve }) => {
  test.each([{}, { key: (_, address) => address }, { deny: ['192.0.2.1'] }])(
    'a client that sends and resets is dropped quietly (%j)',
    async (options) => {
      const warnings = captureWarnings();
      const { target, server, errors, handled } = await serve({ ...slow(9), ...options });
      const accepted = once(server, 'connection');
      const client = connect(target);
      const [[socket]] = await Promise.all([accepted, once(client, 'connect')]);
      const arrived = once(server, 'request');
      client.write('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n');
      client.resetAndDestroy();
      await arrived;
      await eventually(() => expect(socket.destroyed).toBe(true));
      await setImmediate();
      expect([errors, warnings, handled]).toEqual([[], [], []]);
    },
  );
});

test('a reply whose headers have been sent goes on if admitted, and is cut off if refused', async () => {
  const flush = (_req, res, next) => next(res.flushHeaders());
  const app = express().use(flush, forExpress(slow(1)), (_req, res) => res.end('events'));
  const target = await listen(createServer(app));
  expect((await send(target)).body).toBe('events');
  await expect(send(target)).rejects.toMatchObject({ code: 'ECONNRESET' });
});

test('resetWhen says so if the limiter has no bucket for the key', async () => {
  const limiter = new TokenBucket(slow(2));
  const { target, errors } = await oneFramework.serve({ limiter, key: 'ann', resetWhen: () => true });
  await send(target);
  await eventually(() =>
    expect(errors).toMatchObject([{ message: expect.stringContaining('nothing to refill') }]),
  );
  expect(limiter.getAvailableTokens()).toBe(1);
});
