import { once } from 'node:events';
import { connect } from 'node:net';
import { KeyedTokenBucket, TokenBucket } from 'atomic-bucket';
import { describe, expect, test, vi } from 'vitest';
import { eventually, send, statuses } from './support/client.js';
import { frameworks } from './support/frameworks.js';
import { asynchronous, slow } from './support/limiters.js';

const answered = (...codes) => codes.map((code) => ({ headers: { 'x-status': code } }));

describe.each(frameworks)('$name', ({ serve, status }) => {
  test('refundWhen can count failures only, and is not asked about a refusal', async () => {
    const refundWhen = vi.fn((...args) => status(...args) < 400);
    const { target } = await serve({ ...slow(4), cost: 2, refundWhen });
    const attempts = answered(200, 200, 200, 401, 200, 401, 200);
    expect(await statuses(target, attempts)).toEqual([200, 200, 200, 401, 200, 401, 429]);
    expect(refundWhen).toHaveBeenCalledTimes(6);
  });

  test('an asynchronous refundWhen refunds an asynchronous limiter', async () => {
    const table = new KeyedTokenBucket(slow(5));
    const refundWhen = async (...args) => status(...args) < 400;
    const { target } = await serve({ limiter: asynchronous(table), refundWhen });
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

  test('a dry run refunds nothing that it did not take', async () => {
    const limiter = new TokenBucket({ ...slow(1), initialTokens: 0 });
    const { target } = await serve({ limiter, dryRun: true, refundWhen: () => true });
    await statuses(target, 2);
    expect(limiter.getAvailableTokens()).toBe(0);
  });

  test.each(['before the reply', 'in the middle of the reply'])(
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
