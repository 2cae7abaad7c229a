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

const plans = {
  free: new KeyedTokenBucket({ capacity: 5, rate: 60, per: 'hour' }),
  pro: new KeyedTokenBucket({ capacity: 50, rate: 600, per: 'hour' }),
};

/** @typedef {{ id: string, plan: keyof typeof plans, limit?: import('atomic-bucket').LimitOptions }} Customer */

/** @type {Map<string, Customer>} By API key. A `limit` is one agreed with that customer, in place of the plan's. */
const customers = new Map([
  ['key-free', { id: 'hobbyist', plan: 'free' }],
  ['key-pro', { id: 'startup', plan: 'pro' }],
  ['key-acme', { id: 'acme', plan: 'pro', limit: { capacity: 200, rate: 6000, per: 'hour' } }],
]);

/** Reports are costly, so all customers together get only so many. */
const reportService = new TokenBucket({ capacity: 3, rate: 30, per: 'hour' });

/**
 * @param {import('fastify').FastifyRequest} request
 * @returns {import('atomic-bucket').Limiter} The bucket of the request's customer.
 */
function customerBucket(request) {
  const customer = customers.get(request.headers['x-api-key']);
  if (customer === undefined) throw Object.assign(new Error('Unknown API key'), { statusCode: 401 });
  return plans[customer.plan].forKey(customer.id, customer.limit);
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
  '/api': { name: 'customer', limiter: customerBucket },
  // A report costs the customer five tokens, and nothing if the service has no room for it.
  '/reports': {
    name: 'reports',
    limiter: (request) => allOf(customerBucket(request), reportService),
    cost: [5, 1],
  },
  // Each attempt is paid for first, so guesses sent all at once are limited too.
  '/login': {
    name: 'login',
    capacity: 5,
    rate: 5,
    per: 'hour',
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
