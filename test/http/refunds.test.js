import { once } from 'node:events';
import { connect } from 'node:net';
import { KeyedTokenBucket, ManualClock, TokenBucket } from 'atomic-bucket';
import { describe, expect, test, vi } from 'vitest';
import { eventually, send, statuses } from './support/client.js';
import { frameworks } from './support/frameworks.js';
import { MINUTE, slow } from './support/limiters.js';

const answered = (...codes) => codes.map((code) => ({ headers: { 'x-status': code } }));

describe.each(frameworks)('$name', ({ name, serve, status, header }) => {
  test('refundWhen can count failures only, and is not asked about a refusal', async () => {
    const refundWhen = vi.fn((...args) => status(...args) < 400);
    const { target } = await serve({ ...slow(4), cost: 2, refundWhen });
    const attempts = answered(200, 200, 200, 401, 200, 401, 200);
    expect(await statuses(target, attempts)).toEqual([200, 200, 200, 401, 200, 401, 429]);
    expect(refundWhen).toHaveBeenCalledTimes(6);
  });

  test('an asynchronous refundWhen is obeyed', async () => {
    const table = new KeyedTokenBucket(slow(5));
    const refundWhen = async (...args) => status(...args) < 400;
    const { target } = await serve({ limiter: table, refundWhen });
    await statuses(target, answered(401, 200));
    await eventually(() => expect(table.getAvailableTokens('127.0.0.1')).toBe(4));
  });

  test('a request that its handler cut loose from the socket is refunded', async () => {
    function handler(request) {
      // As a proxy does when it hands the body to undici. The gateway example's test meets the real thing.
      request.socket = null;
      return { status: 200, body: 'proxied' };
    }
    const { target } = await serve({ ...slow(1), refundWhen: () => true }, { handler });
    expect(await statuses(target, 2)).toEqual([200, 200]);
  });

  test("refundWhen undoes the request's own take, so successes keep no old failure alive", async () => {
    const clock = new ManualClock();
    const refundWhen = (...args) => status(...args) < 400;
    const { target, limiter } = await serve({ quota: 2, per: 'minute', rolling: true, clock, refundWhen });
    await statuses(target, answered(401));
    clock.advance(MINUTE / 2);
    await statuses(target, answered(200));
    await eventually(() => expect(limiter.peek('127.0.0.1').remaining).toBe(1));
    clock.advance(MINUTE / 2);
    expect(limiter.peek('127.0.0.1').remaining).toBe(2);
  });

  test('refundWhen does nothing once the take has expired', async () => {
    const clock = new ManualClock();
    const limiter = new TokenBucket({ quota: 2, per: 'minute', clock });
    const refundWhen = vi.fn(() => true);
    function handler() {
      clock.advance(MINUTE);
      limiter.tryAcquire(2);
      return { status: 200, body: 'slow' };
    }
    await send((await serve({ limiter, refundWhen }, { handler })).target);
    await eventually(() => expect(refundWhen).toHaveBeenCalled());
    expect(limiter.getAvailableTokens()).toBe(0);
  });

  test.each(['ann', ''])(
    "resetWhen refills the buckets of the key '%s', and no shared limit",
    async (user) => {
      const site = new TokenBucket(slow(9));
      const { target, limiter, errors } = await serve({
        limit: [
          { ...slow(3), name: 'a' },
          { ...slow(4), name: 'b' },
        ],
        limiter: site,
        key: (request) => header(request, 'x-user') ?? user,
        resetWhen: (...args) => status(...args) < 400,
      });
      await statuses(target, [{ headers: { 'x-user': 'bob', 'x-status': 401 } }, ...answered(401, 401, 200)]);
      await eventually(() =>
        expect(limiter.peek(user).limits.map(({ remaining }) => remaining)).toEqual([3, 4]),
      );
      expect([limiter.peek('bob').remaining, site.getAvailableTokens(), errors]).toEqual([2, 5, []]);
    },
  );

  test('resetWhen lifts no block', async () => {
    const limiter = new KeyedTokenBucket(slow(3));
    function handler() {
      limiter.block('ann', Infinity);
      return { status: 200, body: 'welcome' };
    }
    const { target } = await serve({ limiter, key: 'ann', resetWhen: () => true }, { handler });
    await send(target);
    await eventually(() => expect(limiter.peek('ann').resetAfterMs).toBe(0));
    expect(await statuses(target, 1)).toEqual([429]);
  });

  test('a dry run refunds nothing that it did not take', async () => {
    const limiter = new TokenBucket({ ...slow(1), initialTokens: 0 });
    const { target } = await serve({ limiter, dryRun: true, refundWhen: () => true });
    await statuses(target, 2);
    expect(limiter.getAvailableTokens()).toBe(0);
  });

  // A web handler has finished once it has returned its response.
  test.each(name === 'web' ? [] : ['before the reply', 'in the middle of the reply'])(
    'a client that hangs up %s stays charged',
    async (when) => {
      const refundWhen = vi.fn(() => true);
      let closed;
      const { target } = await serve(
        { ...slow(1), refundWhen },
        {
          async handler({ socket }) {
            closed = new Promise((resolve) => socket.once('close', resolve));
            // More than the kernel's buffers hold, so that the write is still pending.
            if (when !== 'before the reply') return { status: 200, body: Buffer.alloc(32 << 20) };
            client.destroy();
            await closed;
            return { status: 200, body: 'welcome' };
          },
        },
      );
      const client = connect(target).once('data', () => client.destroy());
      client.write('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n');
      await once(client, 'close');
      await closed;
      expect((await send(target)).status).toBe(429);
      expect(refundWhen).not.toHaveBeenCalled();
    },
  );
});
