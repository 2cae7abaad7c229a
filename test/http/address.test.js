import { BlockList, isIP } from 'node:net';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { clientKey, parseAddress, parseClientAddress } from '../../src/adapters/http/address.ts';
import { AddressSet } from '../../src/adapters/http/address-set.ts';

const seeded = { seed: 5, numRuns: 300 };

// Few distinct values, so that random ranges often overlap and hold the random address.
const octet = fc.constantFrom(0, 1, 127, 128, 255);
const group = fc.constantFrom('0', '1', '7fff', '8000', 'fffe');
const FAMILIES = {
  ipv4: { bits: 32, address: fc.tuple(octet, octet, octet, octet).map((octets) => octets.join('.')) },
  ipv6: {
    bits: 128,
    address: fc.array(group, { minLength: 7, maxLength: 7 }).map((groups) => `3fff:${groups.join(':')}`),
  },
};

test.each([
  ['192.0.2.1', 56, '192.0.2.1'],
  ['[::ffff:192.0.2.1]:80', 56, '192.0.2.1'],
  ['2001:DB8:0:1ff:a:b:c:d', 56, '2001:db8:0:100::/56'],
  ['[2001:db8::1]', 128, '2001:db8::1'],
  ['2001:db8::192.0.2.1', 128, '2001:db8::c000:201'],
  ['fe80::1%eth0.2', 64, 'fe80::/64'],
  ['::1', 56, '::/56'],
])('%s at /%i has the key %s', (text, prefix, key) => {
  expect(clientKey(text, prefix)).toBe(key);
});

test.each([
  '',
  'unknown',
  '127.1',
  '2130706433',
  '0177.0.0.1',
  '192.0.2.256',
  '192.0.2.1:',
  '192.0.2.1:x',
  '[::1',
  '1::2::3',
])('%j is not an address', (text) => expect(parseClientAddress(text)).toBeUndefined());

test.each([
  ['NAT64', '64:ff9b::c000:201'],
  ['NAT64 for local use', '64:ff9b:1:7::192.0.2.1'],
  ['6to4', '2002:c000:201:ff00::1'],
  ['Teredo', '2001:0:4136:e378:8000:63bf:3fff:fdfe'],
  ['IPv4-translated', '::ffff:0:192.0.2.1'],
  ['IPv4-compatible', '::192.0.2.1'],
])('a %s address counts as the IPv4 address that it carries', (_, text) => {
  expect(clientKey(text)).toBe('192.0.2.1');
  const isListed = (entry) => new AddressSet('deny', [entry]).hasClient(parseClientAddress(text));
  expect(['192.0.2.0/24', `${text}/128`, '192.0.3.0/24'].map(isListed)).toEqual([true, true, false]);
});

test('clients of a translator with a /64 prefix have a key each', () => {
  expect(clientKey('64:ff9b:1:0:c0:2:100:0')).not.toBe(clientKey('64:ff9b:1:0:c6:3364:100:0'));
});

test('clientKey names bad input', () => {
  expect(() => clientKey('unknown')).toThrow(new RangeError("address must be an IP address; got 'unknown'"));
  expect(() => clientKey(undefined)).toThrow(TypeError);
  expect(() => clientKey('::1', 0)).toThrow('ipv6Prefix must be');
});

test('a text is an address exactly when Node says so', () => {
  const piece = fc.constantFrom(':', '::', '1', '1:', 'a:B:0:', 'ffff', '00', 'g', 'é', '.', '1.2.3.4', '%1');
  const text = fc.oneof(fc.ipV4(), fc.ipV6(), fc.string({ unit: piece, maxLength: 7 }));
  fc.assert(
    fc.property(text, (each) => (parseAddress(each) !== undefined) === (isIP(each) !== 0)),
    { ...seeded, numRuns: 20_000 },
  );
});

test('an IPv6 key is spelt as a URL spells the address', () => {
  const spellings = fc.oneof(FAMILIES.ipv6.address, fc.ipV6(), fc.constantFrom('::', '1::', '0:0:1::'));
  fc.assert(
    fc.property(spellings, (text) => {
      fc.pre(clientKey(text, 128).includes(':'));
      expect(`[${clientKey(text, 128)}]`).toBe(new URL(`http://[${text}]`).hostname);
    }),
    { ...seeded, numRuns: 2000 },
  );
});

test('two IPv6 addresses share a key exactly when Node puts them in one subnet', () => {
  const { address } = FAMILIES.ipv6;
  fc.assert(
    fc.property(
      address,
      address,
      fc.nat(8),
      fc.integer({ min: 1, max: 128 }),
      (one, tail, common, prefix) => {
        const other = [...one.split(':').slice(0, common), ...tail.split(':').slice(common)].join(':');
        const subnet = new BlockList();
        subnet.addSubnet(one, prefix, 'ipv6');
        expect(clientKey(one, prefix) === clientKey(other, prefix)).toBe(subnet.check(other, 'ipv6'));
      },
    ),
    seeded,
  );
});

test.each(Object.keys(FAMILIES))("a set of %s ranges agrees with Node's BlockList", (family) => {
  const { address, bits } = FAMILIES[family];
  const ranges = fc.array(fc.tuple(address, fc.integer({ min: 0, max: bits })), {
    maxLength: 30,
    size: 'max',
  });
  fc.assert(
    fc.property(ranges, fc.array(address), (subnets, clients) => {
      const reference = new BlockList();
      for (const [network, prefix] of subnets) reference.addSubnet(network, prefix, family);
      const set = new AddressSet(
        'deny',
        subnets.map((subnet) => subnet.join('/')),
      );
      for (const client of [...clients, ...subnets.map(([network]) => network)]) {
        expect(set.has(parseClientAddress(client))).toBe(reference.check(client, family));
      }
    }),
    seeded,
  );
});

test.each([
  ['::/0', '192.0.2.1', false],
  ['0.0.0.0/0', '::c000:201', false],
  ['0.0.0.0/0', '::ffff:192.0.2.1', true],
  ['::ffff:192.0.2.0/120', '192.0.2.255', true],
  ['::ffff:192.0.2.0/120', '192.0.3.0', false],
])('%s holds %s: %s', (range, client, held) => {
  expect(new AddressSet('allow', [range]).has(parseClientAddress(client))).toBe(held);
});

test('a list split from a file saved on Windows reads as a clean one', () => {
  const set = new AddressSet('deny', '\ufeff192.0.2.1\r\n\r\n 2001:db8::/32 \r\n'.split('\n'));
  expect(['192.0.2.1', '2001:db8::1', '192.0.2.2'].map((text) => set.has(parseClientAddress(text)))).toEqual([
    true,
    true,
    false,
  ]);
});

test.each([
  'example.com',
  '10.0.0.0/33',
  '::/129',
  '10.0.0.0/',
  '10.0.0.0/8/8',
  '10/8',
  '10.0.0.1:80',
  '::ffff:0:0/95',
])('the list entry %s is refused by its position', (entry) => {
  const message = `deny[1] must be an IP address or a CIDR range; got '${entry}'`;
  expect(() => new AddressSet('deny', ['::1', entry])).toThrow(new RangeError(message));
});
