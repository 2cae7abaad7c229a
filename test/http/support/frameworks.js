import { createServer } from 'node:http';
import { createAdaptorServer } from '@hono/node-server';
import { rateLimit as forExpress } from 'atomic-bucket/express';
import { rateLimit as forFastify } from 'atomic-bucket/fastify';
import { rateLimit as forHono } from 'atomic-bucket/hono';
import { rateLimit as forHttp } from 'atomic-bucket/http';
import { rateLimit as forKoa } from 'atomic-bucket/koa';
import { rateLimit as forWeb } from 'atomic-bucket/web';
import express5 from 'express';
import express4 from 'express4';
import Fastify from 'fastify';
import { Hono } from 'hono';
import Koa3 from 'koa';
import Koa2 from 'koa2';
import { listen } from './client.js';

// Each `build` makes the same app: the limits in order, then `handle(nodeRequest, rateLimit)`, which gives
// `{ status, body }`. Its error handler records the error and answers 500. It passes each middleware that it
// makes through `made`.

function expressFramework(name, express) {
  return {
    name,
    build(limits, { behindProxy, handle, errors, made }) {
      const app = express();
      if (behindProxy) app.set('trust proxy', 'loopback');
      for (const options of limits) app.use(made(options, forExpress));
      app.use(async (req, res) => {
        const { status, body } = await handle(req, req.rateLimit);
        res.status(status).end(body);
      });
      app.use((error, _req, res, _next) => {
        errors.push(error);
        if (!res.headersSent) res.status(500).end();
      });
      return createServer(app);
    },
    header: (req, header) => req.headers[header],
    status: (_req, res) => res.statusCode,
    answer: (text, status) => (_req, res) => (status ? res.status(status) : res).send(text),
  };
}

const fastify = {
  name: 'Fastify',
  async build(limits, { behindProxy, handle, errors, made }) {
    const stream = { write: (line) => errors.push(JSON.parse(line).err) };
    const app = Fastify({ trustProxy: behindProxy ? 'loopback' : false, logger: { level: 'error', stream } });
    for (const options of limits) app.register(forFastify, options);
    app.addContentTypeParser('application/octet-stream', (_request, _body, done) => done());
    app.all('/*', async (request, reply) => {
      const { status, body } = await handle(request.raw, request.rateLimit);
      return reply.code(status).send(body);
    });
    app.setErrorHandler((error, _request, reply) => {
      errors.push(error);
      reply.code(500).send();
    });
    await app.ready();
    made(limits[0], () => ({ limiter: app.rateLimiter }));
    return app.server;
  },
  header: (request, header) => request.headers[header],
  status: (_request, reply) => reply.statusCode,
  answer: (text, status) => (_request, reply) => (status ? reply.code(status) : reply).send(text),
  refusal: (statusCode, message) => JSON.stringify({ statusCode, error: message, message }),
};

const hono = {
  name: 'Hono',
  build(limits, { behindProxy, handle, errors, made }) {
    const app = new Hono();
    for (const options of limits)
      app.use(made(options, () => forHono(behindProxy ? { trustProxy: 'loopback', ...options } : options)));
    app.all('*', async (c) => {
      const { status, body } = await handle(c.env.incoming, c.get('rateLimit'));
      return new Response(body, { status });
    });
    app.onError((error, c) => {
      errors.push(error);
      return c.body(null, 500);
    });
    return createAdaptorServer({ fetch: app.fetch });
  },
  header: (c, header) => c.req.header(header),
  status: (c) => c.res.status,
  answer: (text, status) => (c) => c.text(text, status),
};

const koaFramework = (name, Koa) => ({
  name,
  build(limits, { behindProxy, handle, errors, made }) {
    const app = new Koa(behindProxy ? { proxy: true, maxIpsCount: 1 } : {});
    for (const options of limits) app.use(made(options, forKoa));
    app.use(async (ctx) => Object.assign(ctx, await handle(ctx.req, ctx.state.rateLimit)));
    app.on('error', (error) => errors.push(error));
    return createServer(app.callback());
  },
  header: (ctx, header) => ctx.headers[header],
  status: (ctx) => ctx.status,
  answer: (body, status) => (ctx) => Object.assign(ctx, status ? { status, body } : { body }),
});

const http = {
  name: 'node:http',
  build(limits, { behindProxy, handle, errors, made }) {
    const shared = {
      trustProxy: behindProxy ? 'loopback' : undefined,
      onError(error, _req, res) {
        errors.push(error);
        res.writeHead(500).end();
      },
    };
    async function handler(req, res) {
      const { status, body } = await handle(req, req.rateLimit);
      res.writeHead(status).end(body);
    }
    return createServer(
      limits.reduceRight(
        (inner, options) => made(options, () => forHttp({ ...shared, ...options }, inner)),
        handler,
      ),
    );
  },
  header: (req, header) => req.headers[header],
  status: (_req, res) => res.statusCode,
  answer: (text, status) => (_req, res) => res.writeHead(status ?? res.statusCode).end(text),
};

const web = {
  name: 'web',
  build(limits, { behindProxy, handle, errors, made }) {
    const shared = {
      address: (_request, { incoming }) => incoming.socket.remoteAddress,
      trustProxy: behindProxy ? 'loopback' : undefined,
    };
    async function handler(request, { incoming }) {
      const { status, body } = await handle(incoming, request.rateLimit);
      return new Response(body, { status });
    }
    const limited = limits.reduceRight(
      (inner, options) => made(options, () => forWeb({ ...shared, ...options }, inner)),
      handler,
    );
    const fetch = (...args) =>
      limited(...args).catch((error) => {
        errors.push(error);
        return new Response(null, { status: 500 });
      });
    return createAdaptorServer({ fetch });
  },
  header: (request, header) => request.headers.get(header) ?? undefined,
  status: (_request, response) => response.status,
  answer: (text, status) => () => new Response(text, { status: status ?? 429 }),
};

/** Answers with the status asked for in `x-status`, and the request's `rateLimit` as JSON. */
function echo(request, info) {
  return { status: Number(request.headers['x-status'] ?? 200), body: JSON.stringify(info ?? null) };
}

export const frameworks = [
  expressFramework('Express 5', express5),
  expressFramework('Express 4', express4),
  fastify,
  hono,
  koaFramework('Koa 3', Koa3),
  koaFramework('Koa 2', Koa2),
  http,
  web,
].map((framework) => ({
  refusal: (_status, message) => message,
  ...framework,
  /** Serves one limit, or a stack of them. `handled` lists the URLs that reached the handler. */
  async serve(limits, { behindProxy = false, handler = echo, path } = {}) {
    const errors = [];
    const handled = [];
    const handle = (request, info) => {
      handled.push(request.url);
      return handler(request, info);
    };
    // An options object that is given twice stands for one middleware that is mounted twice.
    const stack = [limits].flat();
    const middlewares = new Map();
    const made = (options, make) =>
      middlewares.get(options) ?? middlewares.set(options, make(options)).get(options);
    const server = await framework.build(stack, { behindProxy, handle, errors, made });
    const { limiter } = middlewares.get(stack[0]);
    return { target: await listen(server, path), server, errors, handled, limiter };
  },
}));

/** All but the named ones. */
export const frameworksBut = (...names) => frameworks.filter(({ name }) => !names.includes(name));

/** For the policy that every adapter shares, and that has nothing to do with any framework. */
export const [oneFramework] = frameworks;
