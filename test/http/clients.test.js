import { TokenBucket } from 'atomic-bucket';
import { describe, expect, test } from 'vitest';
import { captureWarnings, send, statuses } from './support/client.js';
import { frameworks } from './support/frameworks.js';
import { slow } from './support/limiters.js';
import { temporaryPath } from './support/programs.js';

const from = (...addresses) => addresses.map((address) => ({ from: address }));
const behindProxy = { behindProxy: true };

describe.each(frameworks)('$name', ({ name, serve, refusal }) => {
  // The user of a web handler has said where the address comes from, and gets no warning.
  test.skipIf(name === 'web')(
    'a forged forwarded header gains nothing, and the first gives a warning',
    async () => {
      const warnings = captureWarnings();
      const { target } = await serve({ ...slow(1), allow: ['192.0.2.9'] });
      await send(target);
      expect(warnings).toEqual([]);
      const others = { headers: { forwarded: 'for=192.0.2.3', 'x-real-ip': '192.0.2.3' } };
      expect(await statuses(target, [...from('192.0.2.1', '192.0.2.9'), others])).toEqual([429, 429, 429]);
      expect(warnings).toEqual([expect.stringContaining('no proxy is trusted')]);
    },
  );

  test('behind a trusted proxy, only what the proxy appended counts', async () => {
    const warnings = captureWarnings();
    const { target } = await serve(slow(1), behindProxy);
    const clients = from('192.0.2.1', '192.0.2.2', '198.51.100.7, 192.0.2.1');
    expect(await statuses(target, clients)).toEqual([200, 200, 429]);
    expect(warnings).toEqual([]);
  });

  test.each([
    ['mapped IPv4', ['::ffff:192.0.2.1', '::ffff:192.0.2.2', '192.0.2.1'], [200, 200, 429]],
    ['mapped IPv4 in hex', ['::FFFF:c000:201', '0:0:0:0:0:ffff:c000:202', '192.0.2.1'], [200, 200, 429]],
    ['IPv6 subnet', ['2001:db8:0:1::1', '2001:db8:0:2::1', '2001:db8:0:100::1'], [200, 429, 200]],
    [
      'port in address',
      ['192.0.2.1:5000', '192.0.2.1:5001', '[2001:db8::1]:5000', '2001:db8::1'],
      [200, 429, 200, 429],
    ],
    ['NAT64', ['64:ff9b::c000:201', '64:ff9b::c633:6407', '192.0.2.1'], [200, 200, 429]],
    ['zone in address', ['fe80::1%eth0', 'fe80::1%eth0.2'], [200, 429]],
  ])('%s', async (_, clients, expected) => {
    const { target } = await serve(slow(1), behindProxy);
    expect(await statuses(target, from(...clients))).toEqual(expected);
  });

  test.each([
    ['Forwarded', 'for=192.0.2.1'],
    ['X-Real-IP', '192.0.2.1'],
  ])('a trusted proxy that sends only %s gives one warning, for all middlewares', async (header, value) => {
    const warnings = captureWarnings();
    const { target } = await serve([slow(9), slow(8)], behindProxy);
    await statuses(target, Array(2).fill({ headers: { [header]: value } }));
    const expected = expect.stringContaining(`in ${header}, but only X-Forwarded-For is read`);
    expect(warnings).toEqual(name === 'web' ? [expected, expected] : [expected]);
  });

  test('ipv6Prefix sets how much of an address names a client', async () => {
    const { target } = await serve({ ...slow(1), ipv6Prefix: 64 }, behindProxy);
    expect(JSON.parse((await send(target, { from: '2001:db8:0:1::1' })).body).key).toBe('2001:db8:0:1::/64');
    expect(await statuses(target, from('2001:db8:0:2::1', '2001:db8:0:1::2'))).toEqual([200, 429]);
  });

  test('allow skips the limit, deny gives 403 and wins, and both see the whole address', async () => {
    const limiter = new TokenBucket(slow(1));
    const lists = { allow: ['192.0.2.0/24', '2001:db8::1'], deny: ['192.0.2.128/25', '2001:db8::2'] };
    const { target, handled } = await serve({ limiter, ...lists }, behindProxy);
    const listed = await send(target, { from: '::ffff:192.0.2.127' });
    expect([listed.status, listed.headers.ratelimit, listed.body]).toEqual([200, undefined, 'null']);
    const { status, headers, body } = await send(target, { from: '192.0.2.128' });
    expect([status, headers['retry-after'], body]).toEqual([403, undefined, refusal(403, 'Forbidden')]);
    const clients = from('2001:db8::1', '2001:db8::2', '2001:db8::3', '2001:db8::3');
    expect(await statuses(target, clients)).toEqual([200, 403, 200, 429]);
    expect([handled.length, limiter.stats()]).toEqual([
      3,
      expect.objectContaining({ allowed: 1, denied: 1 }),
    ]);
  });

  test('deny wins over skip', async () => {
    const { target } = await serve({ ...slow(1), skip: () => true, deny: ['127.0.0.0/8'] });
    expect(await statuses(target, 1)).toEqual([403]);
  });

  test('what is not an address is an error, not a bucket', async () => {
    const { target, errors } = await serve(slow(9), behindProxy);
    expect(await statuses(target, from('unknown', '0xc0.0.2.1'))).toEqual([500, 500]);
    expect(errors[0].message).toContain("'unknown' is not an IP address");
  });

  test('under dryRun, what is not an address is let through', async () => {
    captureWarnings();
    const { target, errors } = await serve({ ...slow(9), dryRun: true }, behindProxy);
    expect([await statuses(target, from('unknown')), errors]).toEqual([[200], []]);
  });

  test.skipIf(process.platform === 'win32').each([
    ['the default key fails', slow(1), [500]],
    ['a deny list fails', { ...slow(1), key: 'all', deny: ['192.0.2.1'] }, [500]],
    ['a key of its own works', { ...slow(1), key: () => 'ann', allow: ['192.0.2.1'] }, [200, 429]],
    ['a single bucket works', { limiter: new TokenBucket(slow(1)) }, [200, 429]],
  ])('on a Unix socket, %s', async (_, options, expected) => {
    const { target, errors } = await serve(options, { path: temporaryPath('socket') });
    expect(await statuses(target, expected.length)).toEqual(expected);
    expect(errors.map(({ message }) => message)).toEqual(
      expected[0] === 500 ? [expect.stringContaining('Unix socket')] : [],
    );
  });
});
