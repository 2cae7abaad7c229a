import { connect } from 'node:net';
import { allOf, KeyedTokenBucket, ManualClock, TokenBucket } from 'atomic-bucket';
import { describe, expect, test, vi } from 'vitest';
import { eventually, fields, send } from './support/client.js';
import { frameworks } from './support/frameworks.js';
import { asynchronous } from './support/limiters.js';

/** An empty bucket that gains a token a second, and a way to wait until `count` requests have queued on it. */
function drained(options) {
  const clock = new ManualClock();
  const limiter = new TokenBucket({ capacity: 2, rate: 1, initialTokens: 0, clock, ...options });
  const acquire = vi.spyOn(limiter, 'acquire');
  const queued = (count) => eventually(() => expect(acquire).toHaveBeenCalledTimes(count));
  const nextTokenIn = (ms) => eventually(() => expect(limiter.consume().retryAfterMs).toBe(ms));
  return { clock, limiter, queued, nextTokenIn };
}

const GET = 'GET / HTTP/1.1\r\nHost: localhost\r\n\r\n';

describe.each(frameworks)('$name', ({ serve, header }) => {
  test('requests wait in order for up to maxWaitMs, and each is counted once', async () => {
    const { clock, limiter, queued } = drained();
    const { target, handled } = await serve({ limiter, maxWaitMs: 2000 });
    const first = send(target, { path: '/first' });
    await queued(1);
    const second = send(target, { path: '/second' });
    await queued(2);
    expect(await send(target)).toMatchObject({ status: 429, headers: { 'retry-after': '3' } });
    expect(handled).toEqual([]);
    clock.advance(1000);
    const { status, headers, body } = await first;
    expect([status, headers['retry-after'], handled]).toEqual([200, undefined, ['/first']]);
    expect(fields(headers.ratelimit)).toEqual({ default: { r: 0, t: 3 } });
    expect(JSON.parse(body)).toMatchObject({ allowed: true, retryAfterMs: 0 });
    clock.advance(1000);
    expect((await second).status).toBe(200);
    expect(limiter.stats()).toEqual({ allowed: 2, denied: 1 });
  });

  test('a request whose body has been sent keeps its place', async () => {
    const { clock, limiter, queued } = drained();
    const { target } = await serve({ limiter, maxWaitMs: 1000 });
    const reply = send(target, { method: 'POST', headers: { 'content-type': 'text/plain' }, body: 'hello' });
    await queued(1);
    clock.advance(1000);
    expect((await reply).status).toBe(200);
  });

  test('a full queue refuses', async () => {
    const { clock, limiter, queued } = drained({ maxQueue: 1 });
    const { target } = await serve({ limiter, maxWaitMs: Infinity });
    const first = send(target);
    await queued(1);
    expect(await send(target)).toMatchObject({ status: 429, headers: { 'retry-after': '2' } });
    clock.advance(1000);
    expect((await first).status).toBe(200);
  });

  test.each([1, 3])(
    'a client that hangs up on %i pipelined requests gives their places back',
    async (count) => {
      const { clock, limiter, queued, nextTokenIn } = drained();
      const onLimited = vi.fn();
      const { target, handled, errors } = await serve({ limiter, maxWaitMs: 5000, onLimited });
      const socket = connect(target);
      socket.write(GET.repeat(count));
      await queued(count);
      await nextTokenIn(1000 * (count + 1));
      socket.destroy();
      await nextTokenIn(1000);
      clock.advance(1000);
      expect((await send(target, { path: '/next' })).status).toBe(200);
      expect([handled, errors, onLimited.mock.calls]).toEqual([['/next'], [], []]);
    },
  );

  test('a client that hung up before its turn to queue books nothing', async () => {
    const { limiter, queued, nextTokenIn } = drained();
    let hangUp;
    const { target, server } = await serve({ limiter: () => hangUp().then(() => limiter), maxWaitMs: 5000 });
    const client = connect(target);
    server.once('connection', (socket) => {
      hangUp = () =>
        new Promise((resolve) => socket.once('close', () => setImmediate(resolve)) && client.destroy());
    });
    client.write(GET);
    await queued(1);
    await nextTokenIn(1000);
  });

  test.each([
    ['a keyed limiter', (table) => table],
    ['an asynchronous limiter', asynchronous],
    ['allOf', (table) => (_, address) => allOf(table.forKey(address), new TokenBucket(9, 9))],
  ])('%s queues', async (_, adapt) => {
    const clock = new ManualClock();
    const table = new KeyedTokenBucket({ capacity: 1, rate: 1, clock });
    const arrived = vi.fn(() => 1);
    const { target, handled } = await serve({ limiter: adapt(table), cost: arrived, maxWaitMs: 1000 });
    await send(target);
    const reply = send(target);
    await eventually(() => expect(arrived).toHaveBeenCalledTimes(2));
    expect(handled).toHaveLength(1);
    clock.advance(1000);
    expect((await reply).status).toBe(200);
    expect(table.getAvailableTokens('127.0.0.1')).toBe(0);
  });

  test('a new request does not overtake one that waits for an allOf', async () => {
    const { clock, limiter } = drained();
    const joints = [];
    const join = () => {
      const joint = allOf(limiter, new TokenBucket(9, 9));
      joints.push(vi.spyOn(joint, 'acquire'));
      return joint;
    };
    const cost = (request) => Number(header(request, 'x-cost') ?? 1);
    const { target, handled } = await serve({ limiter: join, cost, maxWaitMs: 2000 });
    const large = send(target, { path: '/large', headers: { 'x-cost': 2 } });
    await eventually(() => expect(joints[0]).toHaveBeenCalled());
    clock.advance(1000);
    const small = send(target, { path: '/small' });
    await eventually(() => expect(joints).toHaveLength(2));
    expect(await send(target)).toMatchObject({ status: 429, headers: { 'retry-after': '3' } });
    clock.advance(1000);
    await large;
    clock.advance(1000);
    await small;
    expect(handled).toEqual(['/large', '/small']);
    expect(limiter.stats()).toEqual({ allowed: 2, denied: 1 });
  });
});
