import { once } from 'node:events';
import { createServer, get as startRequest } from 'node:http';
import theirPlugin from '@fastify/rate-limit';
import { ManualClock } from 'atomic-bucket';
import { rateLimit } from 'atomic-bucket/express';
import { rateLimit as ourPlugin } from 'atomic-bucket/fastify';
import { RedisTokenBucket } from 'atomic-bucket/redis';
import express from 'express';
import { rateLimit as theirRateLimit } from 'express-rate-limit';
import Fastify from 'fastify';
import { expect, onTestFinished, vi } from 'vitest';
import { fields, listen, send } from '../http/support/client.js';
import {
  acrossWindows,
  compare,
  fakeTime,
  onRedis,
  play,
  redisClients,
  rolling,
  testRows,
} from './support.js';

/** A clock for our limiter that keeps step with the fake `Date` that theirs reads. */
function sharedTime() {
  fakeTime(['Date']);
  const clock = new ManualClock();
  const pass = (ms) => {
    clock.advance(ms);
    vi.setSystemTime(Date.now() + ms);
  };
  return { clock, run: (steps) => play(steps, pass) };
}

/** The statuses of some requests, each given by its path, or by its path and its address. */
const statusesOf =
  (...requests) =>
  ({ get, run }) =>
    run(
      requests.map((request) => (typeof request === 'number' ? request : status(get, ...[request].flat()))),
    );
const status = (get, path, from) => async () => (await get(path, from)).status;
const thrice = statusesOf('/', '/', '/');
const overAWindow = ({ get, run }) => run(acrossWindows(status(get, '/')));
const WINDOWS = [
  [200, 200, 429, 200, 200, 429],
  [200, 200, 429, 200, 429, 429],
];
const upgrading = statusesOf('/?n=1', '/?n=1', '/?n=2', '/?n=4');
const byUser = (request) => request.query.user;
const twoUsers = statusesOf('/?user=a', '/?user=a', '/?user=a', '/?user=b');
const isFree = (request) => 'free' in request.query;
const freeBetween = statusesOf('/', '/?free', '/', '/?free', '/');
const neighbours = statusesOf(['/', '2001:db8:0:1::1'], ['/', '2001:db8:0:1::2'], ['/', '2001:db8:0:2::1']);
const third = async ({ get, run }) => (await run([get, get, get]))[2];
const onRedisWith = (client, whenUnavailable) => ({
  limiter: new RedisTokenBucket({ ...rolling(2), ...onRedis(client), whenUnavailable }),
  ...{ quota: undefined, per: undefined, rolling: undefined, clock: undefined },
});

async function expressApp(make) {
  const { clock, run } = sharedTime();
  const middleware = make(clock);
  const app = express().set('trust proxy', 'loopback').set('env', 'test').use(middleware);
  const server = createServer(app);
  app.get('/hang', (_request, response) => server.emit('hung', response));
  app.get('/', (request, response) =>
    response.status(Number(request.query.status ?? 200)).json(request.rateLimit),
  );
  const target = await listen(server);
  return { middleware, server, target, run, get: (path = '/', from) => send(target, { path, from }) };
}

const onExpress = (theirs, ours, scenario) =>
  compare(
    () => expressApp(() => theirRateLimit({ limit: 2, windowMs: 60_000, validate: false, ...theirs })),
    () => expressApp((clock) => rateLimit({ ...(ours.limit ? {} : rolling(2)), clock, ...ours })),
    scenario,
  );

const mixed = statusesOf('/?status=400', '/', '/?status=400', '/?status=400', '/');

testRows('express-rate-limit', {
  async 'limit: n'() {
    await onExpress({}, {}, overAWindow).gives(...WINDOWS);
    const steady = async ({ get, run }) =>
      (
        await run(
          Array(30)
            .fill([status(get, '/'), 1999])
            .flat(),
        )
      ).filter((each) => each === 200).length;
    await onExpress({ limit: 20 }, rolling(20), steady).gives(20);
  },
  'limit as a function': () =>
    onExpress(
      { limit: ({ query }) => +query.n },
      { limit: ({ query }) => rolling(+query.n) },
      upgrading,
    ).gives([200, 429, 429, 200], [200, 429, 200, 200]),
  keyGenerator: () =>
    onExpress({ keyGenerator: byUser }, { key: byUser }, twoUsers).gives([200, 200, 429, 200]),
  skip: () => onExpress({ skip: isFree }, { skip: isFree }, freeBetween).gives([200, 200, 200, 200, 429]),
  async ipv6Subnet() {
    await onExpress({}, {}, neighbours).gives([200, 200, 429]);
    await onExpress({ limit: 1, ipv6Subnet: 64 }, { quota: 1, ipv6Prefix: 64 }, neighbours).gives([
      200, 429, 200,
    ]);
    await onExpress({ limit: 1, ipv6Subnet: false }, { quota: 1, ipv6Prefix: 128 }, neighbours).gives([
      200, 200, 200,
    ]);
  },
  statusCode: () => onExpress({ statusCode: 503 }, { statusCode: 503 }, thrice).gives([200, 200, 503]),
  message: () =>
    onExpress(
      { message: 'Slow down' },
      { onLimited: (_, response) => response.send('Slow down') },
      third,
    ).gives(expect.objectContaining({ status: 429, body: 'Slow down' })),
  skipSuccessfulRequests: () =>
    onExpress(
      { skipSuccessfulRequests: true },
      { refundWhen: (_, { statusCode }) => statusCode < 400 },
      mixed,
    ).gives([400, 200, 400, 429, 429]),
  async skipFailedRequests() {
    const options = [{ skipFailedRequests: true }, { refundWhen: (_, { statusCode }) => statusCode >= 400 }];
    await onExpress(...options, mixed).gives([400, 200, 400, 400, 200]);
    await onExpress(...options, async (app) => {
      const request = startRequest({ ...app.target, path: '/hang' });
      const [response] = await once(app.server, 'hung');
      await Promise.all([once(response, 'close'), once(request.destroy(), 'error')]);
      return thrice(app);
    }).gives([200, 200, 429], [200, 429, 429]);
  },
  legacyHeaders: () =>
    onExpress({}, { headers: 'legacy' }, async ({ get, run }) => {
      vi.setSystemTime(0);
      const replies = await run([get, 10_000, get, get]);
      return replies.map(({ headers }) =>
        ['limit', 'remaining', 'reset'].map((name) => headers[`x-ratelimit-${name}`]).join(),
      );
    }).gives(['2,1,60', '2,0,60', '2,0,60'], ['2,1,60', '2,0,70', '2,0,60']),
  standardHeaders: () =>
    onExpress({ standardHeaders: 'draft-8', identifier: 'api' }, { name: 'api' }, async ({ get }) => {
      const { headers } = await get();
      const { q, w, pk } = fields(headers['ratelimit-policy']).api;
      const { r, t } = fields(headers.ratelimit).api;
      return [q, w, r, t, pk !== undefined];
    }).gives([2, 60, 1, 60, true], [2, 60, 1, 60, false]),
  'req.rateLimit'() {
    const tell = ({ rateLimit: { limit, used, remaining, key } }, response) =>
      response.json([limit, used, remaining, key]);
    return onExpress({ handler: tell }, { onLimited: tell }, async (app) =>
      JSON.parse((await third(app)).body),
    ).gives([2, 3, 0, '127.0.0.1'], [2, 2, 0, '127.0.0.1']);
  },
  resetKey: () =>
    onExpress({}, {}, async (app) => {
      const { limiter, getKey, resetKey } = app.middleware;
      await thrice(app);
      const seen = limiter ? limiter.peek('127.0.0.1').remaining : (await getKey('127.0.0.1')).totalHits;
      await (limiter ? limiter.reset('127.0.0.1') : resetKey('127.0.0.1'));
      return [seen, ...(await thrice(app))];
    }).gives([3, 200, 200, 429], [0, 200, 200, 429]),
  async store(context) {
    const client = await (await redisClients(context))();
    await client.quit();
    const broken = () => ({ increment: () => client.incr('key'), decrement() {}, resetKey() {} });
    for (const [passOnStoreError, policy, expected] of [
      [true, 'allow', 200],
      [false, 'throw', 500],
    ]) {
      const theirs = { store: broken(), passOnStoreError, logger: { error() {}, warn() {} } };
      await onExpress(theirs, onRedisWith(client, policy), statusesOf('/')).gives([expected]);
    }
  },
});

/** `route` is the `config.rateLimit` of `/own`, and `setUp` adds to the app. */
async function fastifyApp(plugin, optionsFor, { route, setUp } = {}) {
  const { clock, run } = sharedTime();
  const app = Fastify();
  onTestFinished(() => app.close());
  await app.register(plugin, optionsFor(clock));
  app.get('/', () => 'ok');
  app.get('/own', { config: { rateLimit: route } }, () => 'ok');
  setUp?.(app);
  const get = async (url = '/', remoteAddress = undefined) => {
    const { statusCode, headers, body } = await app.inject({ url, remoteAddress });
    return { status: statusCode, headers, body };
  };
  return { run, get };
}

function onFastify({ more: theirMore, ...theirs }, { more: ourMore, bare, ...ours }, scenario) {
  return compare(
    () => fastifyApp(theirPlugin, () => ({ max: 2, timeWindow: 60_000, ...theirs }), theirMore),
    () =>
      fastifyApp(
        ourPlugin,
        (clock) => ({ ...(ours.limit || bare ? {} : rolling(2)), clock, ...ours }),
        ourMore,
      ),
    scenario,
  );
}

const ownRoute = statusesOf('/own', '/own', '/own', '/own', '/');
const headerOf =
  (name) =>
  async ({ get }) =>
    (await get()).headers[name];

testRows('@fastify/rate-limit', {
  async 'max: n'() {
    await onFastify({}, {}, overAWindow).gives(...WINDOWS);
    await onFastify({}, {}, statusesOf('/none', '/none', '/')).gives([404, 404, 200], [404, 404, 429]);
  },
  'max as a function': () =>
    onFastify({ max: ({ query }) => +query.n }, { limit: ({ query }) => rolling(+query.n) }, upgrading).gives(
      [200, 429, 429, 200],
      [200, 429, 200, 200],
    ),
  keyGenerator: () =>
    onFastify({ keyGenerator: byUser }, { key: byUser }, twoUsers).gives([200, 200, 429, 200]),
  async ipv6Subnet() {
    await onFastify({}, {}, neighbours).gives([200, 200, 200], [200, 200, 429]);
    await onFastify({ max: 1 }, { quota: 1, ipv6Prefix: 64 }, neighbours).gives([200, 429, 200]);
  },
  async allowList() {
    await onFastify({ allowList: ['127.0.0.1'] }, { allow: ['127.0.0.1'] }, thrice).gives([200, 200, 200]);
    await onFastify({ allowList: isFree }, { skip: isFree }, freeBetween).gives([200, 200, 200, 200, 429]);
  },
  'config.rateLimit on a route': () =>
    onFastify({ more: { route: { max: 3 } } }, { more: { route: rolling(3) } }, ownRoute).gives(
      [200, 200, 200, 429, 200],
      [200, 200, 429, 429, 429],
    ),
  'config.rateLimit: false': () =>
    onFastify({ more: { route: false } }, { more: { route: false } }, ownRoute).gives(Array(5).fill(200)),
  'global: false': () =>
    onFastify(
      { global: false, more: { route: { max: 3 } } },
      { bare: true, more: { route: rolling(3) } },
      ownRoute,
    ).gives([200, 200, 200, 429, 200]),
  hook() {
    const preHandler = async (_request, reply) => void reply.header('x-hook', 'ran');
    const options = {
      hook: 'preHandler',
      more: { setUp: (app) => app.get('/hooked', { preHandler }, () => 'ok') },
    };
    return onFastify({ ...options, max: 0 }, { ...options, quota: 0 }, async ({ get }) => {
      const { status, headers } = await get('/hooked');
      return [status, 'x-hook' in headers];
    }).gives([429, true], [429, false]);
  },
  errorResponseBuilder() {
    const body = () => ({ statusCode: 429, code: 'slow' });
    return onFastify({ errorResponseBuilder: body }, { onLimited: body }, third).gives(
      expect.objectContaining({ status: 429, body: JSON.stringify(body()) }),
    );
  },
  onExceeding() {
    const told = [];
    const tell = (allowed) => (_request, key) => told.push(`${allowed} ${key}`);
    const onDecision = (request, { allowed, key }) => tell(allowed)(request, key);
    return onFastify({ onExceeding: tell(true), onExceeded: tell(false) }, { onDecision }, async (app) => {
      await thrice(app);
      return told.splice(0);
    }).gives(['true 127.0.0.1', 'true 127.0.0.1', 'false 127.0.0.1']);
  },
  async continueExceeding() {
    const persistent = statusesOf('/', '/', 30_000, '/', 45_000, '/', 20_000, '/');
    for (const option of ['continueExceeding', 'exponentialBackoff']) {
      await onFastify({ [option]: true }, { blockMs: 60_000 }, persistent).gives(
        [200, 200, 429, 429, 429],
        [200, 200, 429, 429, 200],
      );
    }
  },
  ban() {
    let refusals = 0;
    const onDecision = ({ server }, { allowed, key }) =>
      !allowed && ++refusals > 1 && server.rateLimiter.block(key, 60_000);
    return onFastify({ ban: 1 }, { onDecision }, statusesOf('/', '/', '/', '/', '/')).gives(
      [200, 200, 429, 403, 403],
      [200, 200, 429, 429, 429],
    );
  },
  'The default headers': () =>
    onFastify({}, { headers: 'legacy' }, async ({ get }) => {
      vi.setSystemTime(1_000_000);
      const { headers } = await get();
      return ['limit', 'remaining', 'reset'].map((name) => Number(headers[`x-ratelimit-${name}`]));
    }).gives([2, 1, 60], [2, 1, 1060]),
  async enableDraftSpec() {
    await onFastify({ enableDraftSpec: true }, {}, headerOf('ratelimit-remaining')).gives('1', undefined);
    await onFastify({ enableDraftSpec: true }, {}, headerOf('ratelimit')).gives(
      undefined,
      expect.stringContaining(';r=1;'),
    );
  },
  createRateLimit() {
    const theirs = (app) => {
      const check = app.createRateLimit({ max: 2 });
      app.get('/in', async (request, reply) =>
        reply.code((await check(request)).isExceeded ? 429 : 200).send(),
      );
    };
    const ours = (app) => {
      const check = app.rateLimitCheck(rolling(2));
      app.get('/in', async (request, reply) => ((await check(request, reply)) ? 'ok' : reply));
    };
    const scenario = statusesOf('/in', '/in', '/in', '/');
    return onFastify(
      { global: false, more: { setUp: theirs } },
      { bare: true, more: { setUp: ours } },
      scenario,
    ).gives([200, 200, 429, 200]);
  },
  cache: () =>
    onFastify({ cache: 20 }, { maxKeys: 20 }, async (app) => {
      await thrice(app);
      for (let host = 0; host < 100; host++) await app.get('/', `192.0.2.${host}`);
      return (await app.get()).status;
    }).gives(200, 429),
  async redis(context) {
    const client = await (await redisClients(context))();
    const on = (skipOnError, policy, scenario) =>
      onFastify({ redis: client, nameSpace: 'theirs', skipOnError }, onRedisWith(client, policy), scenario);
    await on(false, 'throw', statusesOf('/', '/')).gives([200, 200]);
    await on(false, 'throw', statusesOf('/')).gives([429]);
    await client.quit();
    await on(true, 'allow', statusesOf('/')).gives([200]);
    await on(false, 'throw', statusesOf('/')).gives([500]);
  },
});
