import { ManualClock, TokenBucket } from 'atomic-bucket';
import { rateLimit } from 'atomic-bucket/web';
import { expect, test, vi } from 'vitest';
import { eventually, fields } from './support/client.js';
import { slow } from './support/limiters.js';

const get = (init) => new Request('http://localhost/', init);
const ok = () => new Response('ok');
const left = (response) => Object.values(fields(response.headers.get('ratelimit'))).map(({ r }) => r);

test("an event with a request, as SvelteKit's, reaches the handler and the callbacks", async () => {
  const handler = rateLimit(
    {
      ...slow(1),
      address: (event) => event.getClientAddress(),
      key: (request, address, event) => `${request.method} ${address} ${event.locals.user}`,
    },
    (event, more) => new Response(`${event.request.rateLimit.key} ${more}`),
  );
  const event = () => ({
    request: get(),
    getClientAddress: () => '::ffff:192.0.2.1',
    locals: { user: 'ann' },
  });
  expect(await (await handler(event(), 'more')).text()).toBe('GET 192.0.2.1 ann more');
  expect((await handler(event())).status).toBe(429);
});

test.each([
  ['a redirect', () => Response.redirect('http://localhost/next', 303), 303, ''],
  ['what fetch returns', () => fetch('data:,fetched'), 200, 'fetched'],
])('the headers are added to %s, whose own cannot be changed', async (_, handler, status, body) => {
  const response = await rateLimit({ ...slow(2), key: status }, handler)(get());
  expect([response.status, await response.text(), left(response)]).toEqual([status, body, [1]]);
});

test("a response that is returned many times has each client's own headers", async () => {
  const empty = new Response(null, { status: 204 });
  const handler = rateLimit({ ...slow(5), key: 1 }, () => empty);
  const responses = await Promise.all([handler(get()), handler(get()), handler(get())]);
  expect(responses.map(left)).toEqual([[4], [3], [2]]);
});

test('a handler may return nothing, as after an upgrade', async () => {
  expect(await rateLimit({ ...slow(1), key: 1 }, () => {})(get())).toBeUndefined();
});

test('one Request that is sent many times is counted and judged each time', async () => {
  const clock = new ManualClock();
  const handler = rateLimit({ capacity: 2, rate: 1, clock, key: 1 }, ok);
  const request = get();
  const replies = await Promise.all([handler(request), handler(request), handler(request)]);
  expect(replies.map(({ status }) => status)).toEqual([200, 200, 429]);
  clock.advance(1000);
  expect([left(await handler(request)), request.rateLimit.allowed]).toEqual([[0], true]);
});

test('an aborted request leaves the queue, and one that aborts in its handler stays charged', async () => {
  const limiter = new TokenBucket({ capacity: 1, rate: 1, clock: new ManualClock() });
  const callers = [new AbortController(), new AbortController()];
  const inner = vi.fn(() => callers[0].abort() ?? ok());
  const handler = rateLimit({ limiter, maxWaitMs: 1000, refundWhen: () => true }, inner);
  await handler(get({ signal: callers[0].signal }));
  const queued = handler(get({ signal: callers[1].signal }));
  await eventually(() => expect(limiter.stats().waiting).toBe(1));
  callers[1].abort();
  expect([(await queued).status, inner.mock.calls.length]).toEqual([499, 1]);
});

test('bad input is named', async () => {
  expect(() => rateLimit(slow(1), ok)).toThrow('needs key or address');
  expect(() => rateLimit({ ...slow(1), key: 1, deny: ['::1'] }, ok)).toThrow('need the address option');
  expect(() => rateLimit({ ...slow(1), address: 'x-real-ip' }, ok)).toThrow('address must be a function');
  expect(() => rateLimit({ ...slow(1), key: 1 })).toThrow('handler must be a function');
  await expect(rateLimit({ ...slow(1), key: 1 }, ok)('/path')).rejects.toThrow('must be a Request');
  const byObject = rateLimit({ ...slow(1), address: () => ({ address: '::1' }) }, ok);
  await expect(byObject(get())).rejects.toThrow("{ address: '::1' } is not an IP address");
});
