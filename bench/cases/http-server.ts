import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { caseInput } from '../lib/isolate.js';
import type { Family } from './http-clients.js';

/** One server to time. Each loads only its own framework and limiter. */
export interface ServerCase {
  framework: 'Express' | 'Fastify' | 'Hono' | 'Koa' | 'node:http';
  /** `floor` only sets the headers. `peer` is the framework's usual limiter. */
  middleware: 'bare' | 'floor' | 'ours' | 'peer';
  headers?: 'legacy' | 'standard';
  /** Refuses every request but the first. */
  refusing?: boolean;
  /** Puts each Express request in V8's dictionary mode first, as our middleware does before Node 24. */
  dictionaryMode?: boolean;
  /** Has 10,000 clients of this family behind a proxy, instead of one on the socket. */
  clients?: Family;
}

const {
  framework,
  middleware,
  headers = 'legacy',
  refusing,
  clients,
  dictionaryMode,
} = caseInput<ServerCase>();

const BODY = 'ok';
const WINDOW_MS = 3_600_000;
const limit = refusing ? 1 : 1e9;
const options = { capacity: limit, rate: limit, per: WINDOW_MS, headers };

let served = 0;

/** Sets headers of the same names and lengths as a limiter's, with a count that changes as its does. */
function setHeaders(set: (name: string, value: string) => unknown): void {
  if (headers === 'standard') {
    set('ratelimit-policy', '"default";q=1000000000;w=3600');
    set('ratelimit', `"default";r=${limit - ++served};t=1;a=${limit - served};w=1`);
  } else {
    set('x-ratelimit-limit', '1000000000');
    set('x-ratelimit-remaining', `${limit - ++served}`);
    set('x-ratelimit-reset', '1800000000');
  }
}

const servers: Record<ServerCase['framework'], () => Promise<Server>> = {
  async Express() {
    const app = (await import('express')).default();
    if (dictionaryMode) {
      app.use((request, _response, next) => {
        delete request.statusMessage;
        request.statusMessage = '';
        next();
      });
    }
    if (middleware === 'ours') app.use((await import('atomic-bucket/express')).rateLimit(options));
    if (middleware === 'peer') {
      const style =
        headers === 'standard' ? ({ legacyHeaders: false, standardHeaders: 'draft-8' } as const) : {};
      app.use((await import('express-rate-limit')).rateLimit({ limit, windowMs: WINDOW_MS, ...style }));
    }
    if (middleware === 'floor') {
      app.use((_request, response, next) => {
        setHeaders((name, value) => response.setHeader(name, value));
        if (!refusing) return next();
        response.statusCode = 429;
        response
          .setHeader('retry-after', '3600')
          .setHeader('content-type', 'text/plain; charset=utf-8')
          .end('Too Many Requests');
      });
    }
    return createServer(app.get('/', (_request, response) => response.send(BODY)));
  },

  async Fastify() {
    const app = (await import('fastify')).default({ trustProxy: clients && 'loopback' });
    if (middleware === 'ours') await app.register((await import('atomic-bucket/fastify')).rateLimit, options);
    if (middleware === 'peer') {
      await app.register((await import('@fastify/rate-limit')).default, {
        max: limit,
        timeWindow: WINDOW_MS,
      });
    }
    if (middleware === 'floor') {
      app.addHook('onRequest', (_request, reply, done) => {
        setHeaders((name, value) => reply.header(name, value));
        if (!refusing) return done();
        reply.code(429).header('retry-after', '3600').send('Too Many Requests');
      });
    }
    await app.get('/', () => BODY).ready();
    return app.server;
  },

  async Hono() {
    const app = new (await import('hono')).Hono();
    if (middleware === 'ours') app.use((await import('atomic-bucket/hono')).rateLimit(options));
    if (middleware === 'floor') {
      app.use((c, next) => {
        setHeaders((name, value) => c.header(name, value));
        return next();
      });
    }
    app.get('/', (c) => c.text(BODY));
    return createServer((await import('@hono/node-server')).getRequestListener(app.fetch));
  },

  async Koa() {
    const app = new (await import('koa')).default();
    if (middleware === 'ours') app.use((await import('atomic-bucket/koa')).rateLimit(options));
    if (middleware === 'floor') {
      app.use((ctx, next) => {
        setHeaders((name, value) => ctx.set(name, value));
        return next();
      });
    }
    app.use((ctx) => {
      ctx.body = BODY;
    });
    return createServer(app.callback());
  },

  async 'node:http'() {
    const handler: RequestListener = (_request, response) => response.end(BODY);
    if (middleware === 'ours')
      return createServer((await import('atomic-bucket/http')).rateLimit(options, handler));
    if (middleware === 'bare') return createServer(handler);
    return createServer((request, response) => {
      setHeaders((name, value) => response.setHeader(name, value));
      handler(request, response);
    });
  },
};

const server = await servers[framework]();
await once(server.listen(0, '127.0.0.1'), 'listening');
process.send?.((server.address() as AddressInfo).port);
// Each message asks for the microseconds of CPU time used so far, by all threads, in user and system mode.
process.on('message', () => {
  const { user, system } = process.cpuUsage();
  process.send?.(user + system);
});
process.on('disconnect', () => process.exit());
