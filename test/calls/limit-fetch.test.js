import { once } from 'node:events';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { allOf, TokenBucket } from 'atomic-bucket';
import { limitFetch } from 'atomic-bucket/calls';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { manual, serve, watch } from './support.js';

const URL_OF_NOTHING = 'http://127.0.0.1/';
const refusal = (retryAfter, status = 429, more = {}) =>
  new Response('later', {
    status,
    headers: retryAfter === undefined ? {} : { 'retry-after': retryAfter, ...more },
  });

/** A limited fetch that sends nothing: it gives `replies` in turn, and then 200. */
function scripted(replies, options = {}, limit = undefined) {
  const world = manual(limit);
  const sent = [];
  const fetch = async (input) => {
    sent.push([input, world.clock.now()]);
    return replies.shift() ?? new Response('ok');
  };
  return { ...world, sent, fetch: limitFetch({ limiter: world.limiter, fetch, ...options }) };
}

function fixRandom(value) {
  const spy = vi.spyOn(Math, 'random').mockReturnValue(value);
  onTestFinished(() => spy.mockRestore());
}

const QUOTA = { quota: 1000, per: 'day' };

describe('Retry-After', () => {
  const BACKOFF = 750;

  // The manual clock stands at the start of 1970.
  test.each([
    ['7', 7000],
    ['0', 0],
    ['1.5', 1500],
    ['3, 5', 5000],
    ['Thu, 01 Jan 1970 00:00:09 GMT', 9000],
    ['Thursday, 01-Jan-70 00:00:09 GMT', 9000],
    ['Thu Jan  1 00:00:09 1970', 9000],
    ['1970-01-01T00:00:09Z', 9000],
    ['Wed, 31 Dec 1969 23:00:00 GMT', 0],
    ...[undefined, '', '-5', 'soon 5', '1e3', '0x10', 'Infinity', '1800000000', '9'.repeat(400)].map(
      (value) => [value, BACKOFF],
    ),
    ['Thu, 45 Jan 1970 00:00:09 GMT', BACKOFF],
    ['Fri, 01 Jan 2100 00:00:00 GMT', BACKOFF],
  ])('case %#: pauses the limiter for what it names, or else backs off', async (header, ms) => {
    fixRandom(0.5);
    const { fetch, limiter } = scripted([refusal(header)], { retries: 0 }, QUOTA);
    expect(await (await fetch('a')).text()).toBe('later');
    expect(limiter.peek().retryAfterMs).toBe(ms);
  });

  test("a date is read against the server's own clock", async () => {
    const reply = refusal('Mon, 06 Jan 2025 10:00:30 GMT', 503, { date: 'Mon, 06 Jan 2025 10:00:00 GMT' });
    const { fetch, limiter } = scripted([reply], { retries: 0 }, QUOTA);
    await fetch('a');
    expect(limiter.peek().retryAfterMs).toBe(30_000);
  });

  test.each([refusal(undefined, 503), refusal('5', 500), refusal('5', 200)])(
    'means nothing in other replies',
    async (reply) => {
      const { fetch, limiter } = scripted([reply]);
      expect(await fetch('a')).toBe(reply);
      expect(limiter.peek().allowed).toBe(true);
    },
  );

  test('pauses every member of an allOf', async () => {
    const members = [manual(QUOTA).limiter, manual(QUOTA).limiter];
    await limitFetch({ limiter: allOf(...members), retries: 0, fetch: async () => refusal('4') })('a');
    expect(members.map((member) => member.peek().retryAfterMs)).toEqual([4000, 4000]);
  });
});

describe('a retry', () => {
  test('backs off for longer each time, pays each time, and the last reply comes back whole', async () => {
    fixRandom(0);
    const { fetch, sent, pass, limiter } = scripted([refusal(), refusal(), refusal()], {}, QUOTA);
    const reply = fetch('a');
    await pass(1500, 250);
    expect(await (await reply).text()).toBe('later');
    expect(sent.map(([, at]) => at)).toEqual([0, 500, 1500]);
    expect(limiter.stats().allowed).toBe(3);
  });

  test.each([1, 2, Infinity])('goes ahead of newer requests at concurrency %d', async (concurrency) => {
    const { fetch, sent, pass } = scripted(
      [refusal('2'), refusal('2')],
      { concurrency },
      { capacity: 1, rate: 1 },
    );
    for (const name of 'abc') fetch(name);
    await pass(9000, 1000);
    expect(sent.map(([name]) => name).join('')).toBe('aaabc');
  });

  test('goes ahead even with no pause, but not ahead of a higher priority', async () => {
    const priority = (name) => (name === 'U' ? 1 : 0);
    const { fetch, sent } = scripted([refusal('0')], { concurrency: 1, priority });
    await Promise.all([...'abU'].map((name) => fetch(name)));
    expect(sent.map(([name]) => name).join('')).toBe('aUab');
  });

  test('waits even if it costs nothing, and can be aborted meanwhile', async () => {
    const { fetch, sent, pass } = scripted([refusal('2'), refusal('2')], { cost: 0 });
    const stop = new AbortController();
    const request = watch(fetch('a', { signal: stop.signal }));
    await pass(3000, 500);
    stop.abort('enough');
    await pass(0);
    expect([sent.map(([, at]) => at), request, fetch.running]).toEqual([[0, 2000], { error: 'enough' }, 0]);
  });

  test.each([
    ['is longer than timeoutMs', '60', 0],
    ['is lengthened past it', '1', 5000],
  ])('gives the refusal back, unread, if the pause %s', async (_case, retryAfter, ms) => {
    const { fetch, limiter, pass } = scripted([refusal(retryAfter)], { timeoutMs: 5000 });
    const reply = fetch('a');
    await pass(0);
    limiter.pause(60_000);
    await pass(ms, 1000);
    expect(await (await reply).text()).toBe('later');
    expect([fetch.running, fetch.waiting]).toEqual([0, 0]);
  });

  test('is not made after a network error, which frees the place', async () => {
    const { fetch, sent } = scripted([Promise.reject(new Error('reset'))], {
      concurrency: 1,
    });
    const [failed, next] = [fetch('a'), fetch('b')];
    await expect(failed).rejects.toThrow('reset');
    expect([(await next).status, sent.length]).toEqual([200, 2]);
  });
});

test.each([
  ['init', (signal) => [URL_OF_NOTHING, { signal }]],
  ['a Request', (signal) => [new Request(URL_OF_NOTHING, { signal })]],
])('the signal of %s ends the wait', async (_source, argumentsWith) => {
  const { fetch, sent } = scripted([], {}, { capacity: 1, rate: 1, initialTokens: 0 });
  const stop = new AbortController();
  const request = fetch(...argumentsWith(stop.signal));
  stop.abort('enough');
  await expect(request).rejects.toBe('enough');
  expect(sent).toEqual([]);
});

test('trueCost is asked about the last reply only', async () => {
  const trueCost = async (reply) => (await reply.clone().text()).length;
  const { fetch, limiter } = scripted([refusal('0')], { cost: 100, trueCost }, QUOTA);
  expect(await (await fetch('a')).text()).toBe('ok');
  expect(limiter.getAvailableTokens()).toBe(898);
});

test('an error in trueCost rejects the request, and lets its reply go', async () => {
  const reply = new Response('ok');
  const { fetch } = scripted([reply], { trueCost: () => Promise.reject(new Error('no usage')) });
  await expect(fetch('a')).rejects.toThrow('no usage');
  expect([reply.bodyUsed, fetch.running]).toEqual([true, 0]);
});

test.each([{ retries: -1 }, { retries: '2' }, { fetch: 'yes' }])('refuses %o', (option) => {
  expect(() => limitFetch({ limiter: manual().limiter, ...option })).toThrow(Object.keys(option)[0]);
});

describe('against a server', () => {
  const limited = (options) => limitFetch({ limiter: new TokenBucket(100, 100), ...options });
  const post = (body) => ({ method: 'POST', body, duplex: 'half' });
  const webStream = () => new Blob(['hello']).stream();

  test.each([
    ['a string', 3, (url) => [url, post('hello')]],
    ['bytes', 3, (url) => [url, post(new TextEncoder().encode('(hello)').subarray(1, 6))]],
    ['a Blob', 3, (url) => [url, post(new Blob(['hello']))]],
    ['a Request with a string', 3, (url) => [new Request(url, { ...post('hello'), method: 'PUT' })]],
    ['a web stream', 1, (url) => [url, post(webStream())]],
    ['a Node stream', 1, (url) => [url, post(Readable.from([Buffer.from('hello')]))]],
    ['a Request with a stream', 1, (url) => [new Request(url, post(webStream()))]],
  ])('%s is sent whole, %d times', async (_body, times, argumentsFor) => {
    const bodies = [];
    const url = await serve(async (request, response) => {
      bodies.push(await text(request));
      response.writeHead(429, { 'retry-after': '0' }).end('later');
    });
    expect(await (await limited()(...argumentsFor(url))).text()).toBe('later');
    expect(bodies).toEqual(Array(times).fill('hello'));
  });

  test.each([Infinity, 60_000])('a discarded reply is let go, with timeoutMs at %d', async (timeoutMs) => {
    let closed;
    const url = await serve((_request, response) => {
      if (closed) return response.end('ok');
      closed = once(response, 'close');
      response.writeHead(429, { 'retry-after': '0' }).write('a body with no end');
    });
    // Holding the replies keeps the garbage collector from doing the job.
    const replies = [];
    const keeping = async (...args) => replies[replies.push(await fetch(...args)) - 1];
    expect(await (await limited({ timeoutMs, fetch: keeping })(url)).text()).toBe('ok');
    expect(replies[0].bodyUsed).toBe(true);
    await closed;
  });

  test('a request gives up its place when its headers come', async () => {
    const url = await serve((_request, response) => response.write('a body with no end'));
    const fetch = limited({ concurrency: 1 });
    expect((await Promise.all([fetch(url), fetch(url)])).map(({ status }) => status)).toEqual([200, 200]);
  });

  test('a request that waits is sent as it was when it was made', async () => {
    const url = new URL(
      await serve(async (request, response) =>
        response.end(`${request.url} ${request.headers.page} ${await text(request)}`),
      ),
    );
    const fetch = limited({ concurrency: 1 });
    const init = { method: 'POST', headers: {}, body: new URLSearchParams() };
    const pages = [1, 2, 3].map(async (page) => {
      url.pathname = init.headers.page = `/${page}`;
      init.body.set('page', page);
      return (await fetch(url, init)).text();
    });
    expect(await Promise.all(pages)).toEqual(['/1 /1 page=1', '/2 /2 page=2', '/3 /3 page=3']);
  });

  test('it can stand in for the global fetch', async () => {
    const url = await serve((_request, response) => response.end('ok'));
    vi.stubGlobal('fetch', limited());
    onTestFinished(() => vi.unstubAllGlobals());
    expect(await (await fetch(url)).text()).toBe('ok');
  });
});
