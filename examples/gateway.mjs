// An API gateway: a reverse proxy with limits by route, by plan and by customer.
//
//   node examples/gateway.mjs
//   curl -i -H 'x-api-key: key-free' localhost:8080/api/orders
//   curl -i -H 'x-api-key: key-pro' localhost:8080/reports/sales
//   curl -i -d 'wrong' localhost:8080/login
//
// Settings: HOST, PORT, TRUST_PROXY if a proxy is in front, and UPSTREAM. Without UPSTREAM it starts a
// stand-in service, whose password is "open sesame".
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import proxy from '@fastify/http-proxy';
import { allOf, KeyedTokenBucket, TokenBucket } from 'atomic-bucket';
import { rateLimit } from 'atomic-bucket/fastify';
import Fastify from 'fastify';

const { HOST = '127.0.0.1', PORT = 8080, TRUST_PROXY, UPSTREAM } = process.env;

/** @typedef {import('atomic-bucket').LimitOptions[]} Limits */

/** @type {Record<string, Limits>} */
const plans = {
  free: [
    { name: 'burst', capacity: 5, rate: 60, per: 'hour' },
    { name: 'daily', quota: 1000, per: 'day' },
  ],
  pro: [
    { name: 'burst', capacity: 50, rate: 600, per: 'hour' },
    { name: 'daily', quota: 10_000, per: 'day' },
  ],
};

/** @type {Map<string, { id: string, limits: Limits }>} By API key. The last has agreed a limit of its own. */
const customers = new Map([
  ['key-free', { id: 'hobbyist', limits: plans.free }],
  ['key-pro', { id: 'startup', limits: plans.pro }],
  ['key-acme', { id: 'acme', limits: [{ name: 'burst', capacity: 200, rate: 6000, per: 'hour' }] }],
]);

/** Holds every customer's buckets, for all routes. Customers bring their own limits, so this one is not used. */
const usage = new KeyedTokenBucket({ capacity: 1, rate: 1 });

/** Reports are costly, so all customers together get only so many. */
const reportService = new TokenBucket({ name: 'reports', capacity: 3, rate: 30, per: 'hour' });

/** @param {import('fastify').FastifyRequest} request */
function customerOf(request) {
  const customer = customers.get(request.headers['x-api-key']);
  if (customer === undefined) throw Object.assign(new Error('Unknown API key'), { statusCode: 401 });
  return customer;
}

/** @returns {Promise<string>} The stand-in service's URL. */
async function startStandIn() {
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => undefined);
    response.statusCode = request.url === '/login' && body !== 'open sesame' ? 401 : 200;
    response.end(`${request.method} ${request.url}\n`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

/** @type {Record<string, import('atomic-bucket/fastify').RateLimitOptions>} */
const limitsByRoute = {
  '/api': {
    limiter: usage,
    key: (request) => customerOf(request).id,
    limit: (request) => customerOf(request).limits,
  },
  // A report costs the customer five tokens, and nothing if the service has no room for it.
  '/reports': {
    limiter(request) {
      const { id, limits } = customerOf(request);
      return allOf(usage.forKey(id, limits), reportService);
    },
    cost: [5, 1],
  },
  // Each attempt is paid for first, so guesses sent all at once are limited too.
  '/login': {
    name: 'login',
    quota: 5,
    per: 'hour',
    rolling: true,
    refundWhen: (_request, reply) => reply.statusCode < 400,
  },
};

const upstream = UPSTREAM ?? (await startStandIn());
const app = Fastify({ trustProxy: TRUST_PROXY });
// Every address has a limit too, which also slows the guessing of API keys.
await app.register(rateLimit, { name: 'address', capacity: 1000, rate: 100 });
for (const [prefix, limit] of Object.entries(limitsByRoute)) {
  await app.register(proxy, { upstream, prefix, rewritePrefix: prefix, config: { rateLimit: limit } });
}
console.log(`gateway listens on ${await app.listen({ host: HOST, port: Number(PORT) })}`);
