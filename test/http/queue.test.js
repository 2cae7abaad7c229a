import { once } from 'node:events';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { allOf, KeyedTokenBucket, ManualClock, TokenBucket } from 'atomic-bucket';
import { describe, expect, test, vi } from 'vitest';
import { eventually, send, standings } from './support/client.js';
import { frameworks, oneFramework } from './support/frameworks.js';

/** An empty bucket that gains a token a second, and a way to wait until `count` requests have queued on it. */
function drained(options) {
  const clock = new ManualClock();
  const limiter = new TokenBucket({ capacity: 2, rate: 1, initialTokens: 0, clock, ...options });
  const queued = (count) => eventually(() => expect(limiter.stats().waiting).toBe(count));
  return { clock, limiter, queued };
}

const GET = 'GET / HTTP/1.1\r\nHost: localhost\r\n\r\n';
const upload = (bytes) =>
  `POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/plain\r\nContent-Length: ${bytes}\r\n\r\n${'x'.repeat(bytes)}`;

describe.each(frameworks)('$name', ({ name, serve, header }) => {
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
    expect(standings(headers)).toEqual({ default: { r: 0, t: 1 } });
    expect(JSON.parse(body)).toMatchObject({ allowed: true, retryAfterMs: 0 });
    clock.advance(1000);
    expect((await second).status).toBe(200);
    expect(limiter.stats()).toEqual({ allowed: 2, denied: 1, waiting: 0 });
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

  // A web server aborts the signal of only the request that it is answering.
  test.each(name === 'web' ? [1] : [1, 3])(
    'a client that hangs up on %i pipelined requests gives their places back',
    async (count) => {
      const { clock, limiter, queued } = drained();
      const onLimited = vi.fn();
      const { target, handled, errors } = await serve({ limiter, maxWaitMs: 5000, onLimited });
      const socket = connect(target);
      socket.write(GET.repeat(count));
      await queued(count);
      socket.destroy();
      await queued(0);
      clock.advance(1000);
      expect((await send(target, { path: '/next' })).status).toBe(200);
      expect([handled, errors, onLimited.mock.calls]).toEqual([['/next'], [], []]);
    },
  );

  test('a client that hung up before its turn to queue takes no place', async () => {
    const { clock, limiter } = drained();
    const client = { socket: undefined, closed: undefined };
    const hangUp = () => client.socket.destroy() && client.closed.then(() => limiter);
    const { target, server, handled } = await serve({ limiter: hangUp, maxWaitMs: 5000 });
    client.closed = once(server, 'connection')
      .then(([socket]) => once(socket, 'close'))
      .then(() => setImmediate());
    client.socket = connect(target);
    client.socket.write(GET);
    await client.closed;
    await setImmediate();
    expect(limiter.stats().waiting).toBe(0);
    clock.advance(1000);
    expect([limiter.getAvailableTokens(), handled]).toEqual([1, []]);
  });

  // The server of a web handler owns the socket.
  test.skipIf(name === 'web')('a queued upload of 100 KB that hangs up gives its place back', async () => {
    const { limiter, queued } = drained();
    const { target, handled } = await serve({ limiter, maxWaitMs: 5000 });
    const socket = connect(target);
    await new Promise((resolve) => socket.write(upload(100_000), resolve));
    await queued(1);
    socket.destroy();
    await queued(0);
    expect(handled).toEqual([]);
  });

  test('a queued upload reaches its handler whole', async () => {
    const { clock, limiter, queued } = drained();
    const handler = async (request) => ({ status: 200, body: `${(await buffer(request)).length}` });
    const { target } = await serve({ limiter, maxWaitMs: 1000 }, { handler });
    const headers = { 'content-type': 'application/octet-stream' };
    const reply = send(target, { method: 'POST', headers, body: Buffer.alloc(600_000) });
    await queued(1);
    clock.advance(1000);
    expect((await reply).body).toBe('600000');
  });

  test('a refusal starts blockMs, and a wait does not', async () => {
    const { clock, limiter, queued } = drained({ blockMs: 60_000 });
    const { target } = await serve({ limiter, maxWaitMs: 1000 });
    const reply = send(target);
    await queued(1);
    clock.advance(1000);
    expect((await reply).status).toBe(200);
    limiter.penalize(1);
    expect(await send(target)).toMatchObject({ status: 429, headers: { 'retry-after': '60' } });
  });

  test('a request that is still waiting at maxWaitMs is refused', async () => {
    const { clock, limiter, queued } = drained();
    const { target, handled } = await serve({ limiter, maxWaitMs: 1000 });
    const reply = send(target);
    await queued(1);
    limiter.penalize(4);
    clock.advance(1000);
    expect([await reply, handled]).toMatchObject([{ status: 429, headers: { 'retry-after': '4' } }, []]);
  });

  test.each([
    ['a keyed limiter', (table) => table],
    [
      'allOf',
      (table, clock) => (_, address) =>
        allOf(table.forKey(address), new TokenBucket({ capacity: 9, rate: 9, clock })),
    ],
  ])('%s queues', async (_, adapt) => {
    const clock = new ManualClock();
    const table = new KeyedTokenBucket({ capacity: 1, rate: 1, clock });
    const arrived = vi.fn(() => 1);
    const { target, handled } = await serve({ limiter: adapt(table, clock), cost: arrived, maxWaitMs: 1000 });
    await send(target);
    const reply = send(target);
    await eventually(() => expect(arrived).toHaveBeenCalledTimes(2));
    expect(handled).toHaveLength(1);
    clock.advance(1000);
    expect((await reply).status).toBe(200);
    expect(table.getAvailableTokens('127.0.0.1')).toBe(0);
  });

  test('a new request does not overtake one that waits for an allOf', async () => {
    const { clock, limiter, queued } = drained();
    const join = () => allOf(limiter, new TokenBucket({ capacity: 9, rate: 9, clock }));
    const cost = (request) => Number(header(request, 'x-cost') ?? 1);
    const { target, handled } = await serve({ limiter: join, cost, maxWaitMs: 2000 });
    const large = send(target, { path: '/large', headers: { 'x-cost': 2 } });
    await queued(1);
    clock.advance(1000);
    const small = send(target, { path: '/small' });
    await queued(2);
    expect(await send(target)).toMatchObject({ status: 429, headers: { 'retry-after': '3' } });
    clock.advance(1000);
    await large;
    clock.advance(1000);
    await small;
    expect(handled).toEqual(['/large', '/small']);
    expect(limiter.stats()).toEqual({ allowed: 2, denied: 1, waiting: 0 });
  });
});

test('a queued upload that its handler never reads does not hold up the next request', async () => {
  const { clock, limiter, queued } = drained();
  const { target, handled } = await oneFramework.serve({ limiter, maxWaitMs: 1000 });
  const socket = connect(target).resume();
  socket.write(upload(2_000_000) + GET);
  await queued(1);
  clock.advance(2000);
  await eventually(() => expect(handled).toHaveLength(2));
  socket.destroy();
});
