import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { until } from '../../bench/lib/redis-servers.ts';
import { IOREDIS } from './support/clients.js';
import {
  connect,
  countAllowed,
  describeRedis,
  hourly,
  limiterOn,
  times,
  useServers,
} from './support/setup.js';
import { withServerTime } from './support/time.js';

// These formats are in users' servers. Add to these literals; never change one.
const AT_US = 1_800_000_000_000_000;
const VERSION_1 = {
  /** Capacity 10 at 1 a second, holding 6 at AT_US. */
  partFull: '010700000000389c8c4195d626e80b2e113e000062a25c94194305000000000024400000000084d79741',
  /** The same limit, owing 2, and paused until 5 s after AT_US. */
  paused: '010700000000d01273c195d626e80b2e113e002d93a35c94194305000000000024400000000084d79741',
};
const KEYS = [
  ['api', 'alice', 'ab:api:{113}:alice'],
  ['api', 42, 'ab:api:{221}:42'],
  ['log in:{eu}', '{é} 😀', 'ab:log%20in%3A%7Beu%7D:{200}:{é} 😀'],
  ['api', 'k'.repeat(65), 'ab:api:{021}#fzUiuBPKaVFwCXmlwAxeehmz'],
  ['n'.repeat(65), '\ud800', 'ab:#diCYdssXNbN5wcomLfRAf_k9:{301}#IFAi40KLfIJ2zyR7NuTlEttW'],
];

const RECORD = 'ab:api:{113}+:alice';
/** Each takes 4 of 10 at AT_US. */
const WRITTEN = {
  "the table's bucket": [
    (api) => api.consume('alice', 4),
    KEYS[0][2],
    '0107000000f8379c8c4130b844000000f03f000062a25c94194305000000000024400000000084d79741',
  ],
  'an own bucket': [
    (api) => api.forKey('alice', { capacity: 10, rate: 1 }).consume(4),
    RECORD,
    '02006a57c372dae042002456a35c941943320062060000000060e3564195d626e80b2e113e000062a25c941943040000000000f03f00000000d01263410000000000000000',
  ],
  'a fixed window': [
    (api) => api.forKey('alice', { quota: 10, per: 'day' }).consume(4),
    RECORD,
    '028000b5f79836cf42001c99559294194319000600004b47929419430000000080844e410000000000000000',
  ],
  'a rolling window': [
    (api) => api.forKey('alice', { quota: 10, per: 'day', rolling: true }).consume(4),
    RECORD,
    '02e0dd4b0ee831ea420080bf19ad9419431900060000000080844e410080bf19ad9419430000000080844e41',
  ],
};

describeRedis('the stored format', () => {
  const server = useServers();
  const open = () => connect(IOREDIS, server.current.port);
  const buckets = async () =>
    (await server.current.admin.keys('ab:*')).filter((key) => !/^[^}]*\}!/.test(key));
  const limiterAt = async (afterUs, options) => {
    await server.current.admin.flushall();
    const client = withServerTime(await open(), () => AT_US + afterUs);
    return limiterOn(client, { name: 'api', capacity: 10, rate: 1, ...options });
  };
  const [[, , alice]] = KEYS;

  test.each([
    ['partFull', { allowed: true, remaining: 6, retryAfterMs: 0, resetAfterMs: 3500 }],
    ['paused', { allowed: false, remaining: 0, retryAfterMs: 6500, resetAfterMs: 15_500 }],
  ])('the version-1 value %s is read', async (value, decision) => {
    const api = await limiterAt(1_500_000);
    await server.current.admin.set(alice, Buffer.from(VERSION_1[value], 'hex'));
    expect(await api.consume('alice')).toEqual(decision);
  });

  test.each(Object.keys(WRITTEN))(
    'what is written for %s is as documented, and is read again',
    async (what) => {
      const [act, key, hex] = WRITTEN[what];
      const decision = await act(await limiterAt(0));
      const { admin } = server.current;
      expect((await admin.getBuffer(key)).toString('hex')).toBe(hex);
      const api = await limiterAt(0);
      await admin.set(key, Buffer.from(hex, 'hex'));
      expect((await act(api)).remaining).toBe(2 * decision.remaining - 10);
    },
  );

  test.each(KEYS)('name and key %# have their version-1 place', async (name, key, place) => {
    await (await limiterAt(0, { name })).consume(key);
    expect(await buckets()).toEqual([place]);
  });

  test.each([
    ['a later version', alice, Buffer.from(`03${VERSION_1.partFull.slice(2)}`, 'hex')],
    ['some other text', alice, Buffer.from('17')],
    ['a later version of a record', RECORD, Buffer.from(`03${WRITTEN['a fixed window'][2].slice(2)}`, 'hex')],
    ['a record that is cut short', RECORD, Buffer.from(WRITTEN['a fixed window'][2].slice(0, -2), 'hex')],
  ])('a key that holds %s is left alone, and fails only its own call', async (_, key, value) => {
    const onError = vi.fn();
    const api = await limiterAt(0, { whenUnavailable: 'deny', onError });
    await server.current.admin.set(key, value);
    const [unreadable, other] = await Promise.all([api.consume('alice'), api.consume('bob')]);
    expect([unreadable.degraded, other.degraded, other.remaining]).toEqual([true, undefined, 9]);
    expect(await server.current.admin.getBuffer(key)).toEqual(value);
    expect(onError.mock.calls).toMatchObject([[{ message: expect.stringMatching(/'alice'.*cannot read/) }]]);
  });

  test('key without expiry: after each verb, the key lives just until its bucket is full', async () => {
    const { admin } = server.current;
    await admin.flushall();
    const api = limiterOn(await open(), { name: 'api', ...hourly(5) }).forKey('alice');
    const verbs = [
      () => api.consume(2),
      () => api.refund(1),
      () => api.acquire(),
      () => api.penalize(9),
      () => api.pause(1e9),
    ];
    for (const verb of verbs) {
      await verb();
      const before = (await api.consume(0)).resetAfterMs;
      const lifeMs = await admin.pttl(alice);
      expect(lifeMs).toBeLessThanOrEqual(before + 10_000);
      expect(lifeMs + 1).toBeGreaterThanOrEqual((await api.consume(0)).resetAfterMs);
      for (const key of await admin.keys('*')) expect(await admin.pttl(key)).not.toBe(-1);
    }
    await api.reset();
    await api.getAvailableTokens();
    await api.consume(6);
    expect(await buckets()).toEqual([]);
  });

  test('a record lives as long as its last entry, and forgets the others', async () => {
    const { admin } = server.current;
    await admin.flushall();
    const api = limiterOn(await open(), { name: 'api', ...hourly(5) });
    const rolling = (per) => api.forKey('alice', { quota: 5, per, rolling: true });
    await rolling(1e6).consume();
    const bytes = await admin.strlen(RECORD);
    await rolling(1).consume();
    await until(async () => (await rolling(1).getAvailableTokens()) === 5);
    await api.block('alice', 1e9);
    expect((await admin.pttl(RECORD)) / 1e9).toBeCloseTo(1, 3);
    await api.reset('alice');
    expect((await admin.pttl(RECORD)) / 1e6).toBeCloseTo(1, 1);
    expect(await admin.strlen(RECORD)).toBe(bytes);
    await rolling(1e6).reset();
    expect(await buckets()).toEqual([]);
  });

  test('an expiry is at most 100 years', async () => {
    await server.current.admin.flushall();
    await limiterOn(await open(), { name: 'api', capacity: 1e12, rate: 1, per: 'day' }).consume(
      'alice',
      1e12,
    );
    expect((await server.current.admin.pttl(alice)) / (365.25 * 86_400_000)).toBeCloseTo(100, 3);
  });

  test('receipts are reused, so they do not grow with the calls', async () => {
    await server.current.admin.flushall();
    const api = limiterOn(await open(), hourly(1000));
    for (let call = 0; call < 100; call++) await api.consume('a');
    expect(await server.current.admin.dbsize()).toBe(2);
  });

  test('long keys cut: two that differ in the last of 10,000 characters stay apart, and are stored short', async () => {
    await server.current.admin.flushall();
    const api = limiterOn(await open(), { name: 'api', ...hourly(1) });
    const decisions = await Promise.all(['A', 'B', 'A'].map((last) => api.consume('k'.repeat(9999) + last)));
    expect(decisions.map(({ allowed }) => allowed)).toEqual([true, true, false]);
    expect((await buckets()).map(({ length }) => length)).toEqual([37, 37]);
  });

  test("1 and '1' are one key", async () => {
    const api = limiterOn(await open(), hourly(1));
    expect(countAllowed(await Promise.all([1, '1', 0, -0].map((key) => api.consume(key))))).toBe(2);
  });

  test('no two pairs of name and key share a bucket', async () => {
    await server.current.admin.flushall();
    const client = await open();
    const piece = fc.constantFrom(
      ':',
      '{',
      '}',
      '{000}',
      ' ',
      '%3A',
      '#',
      '!',
      'a',
      '\0',
      '\r\n',
      'é',
      'e\u0301',
      '\ud800',
      '\udc00',
      '\ufffd',
      'x'.repeat(63),
    );
    const text = (minLength) => fc.array(piece, { minLength, maxLength: 3 }).map((pieces) => pieces.join(''));
    const names = [...new Set(fc.sample(text(1), { seed: 6, numRuns: 120 }))];
    const keys = [...new Set(fc.sample(text(0), { seed: 7, numRuns: 300 }))];
    for (const name of names) {
      const api = limiterOn(client, { name, ...hourly(1) });
      expect(countAllowed(await times(keys.length, (index) => api.consume(keys[index])))).toBe(keys.length);
    }
    expect(await buckets()).toHaveLength(names.length * keys.length);
  });
});
