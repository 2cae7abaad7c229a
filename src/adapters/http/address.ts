// Reading IP addresses, and turning them into keys. The command uses this file too, so it imports no adapter.
import { isIPv4 } from 'node:net';
import { checkInteger, outOfRange, wrongType } from '../../core/checks.js';

/** The eight 16-bit groups of an IPv6 address. */
export type Groups = readonly number[];

/** An IPv4 address in dotted form, or an IPv6 address. */
export type Address = string | Groups;

export const DEFAULT_IPV6_PREFIX = 56;

const MAPPED_PREFIX = '::ffff:';
const WITH_PORT = /^\[([^\]]+)\](?::\d+)?$|^([^:]+):\d+$/;
const ZONE = /^%[\w.:-]+$/;
const COLON = 0x3a;
const DOT = 0x2e;
const SLASH = 0x2f;
const ZERO = 0x30;

/** The value of each ASCII character as a hexadecimal digit, or -1. */
const DIGIT_VALUES = Int8Array.from({ length: 128 }, (_, code) =>
  '0123456789abcdef'.indexOf(String.fromCharCode(code).toLowerCase()),
);
const DIGIT_CODES = Uint8Array.from('0123456789abcdef', (digit) => digit.charCodeAt(0));

/** Some proxies write `192.0.2.1:5000` or `[2001:db8::1]:5000`. */
export function withoutPort(text: string): string {
  const match = WITH_PORT.exec(text);
  return match === null ? text : (match[1] ?? match[2]);
}

/** The 32 bits of a valid IPv4 address. */
export function ipv4Bits(dotted: string): number {
  let bits = 0;
  let octet = 0;
  for (let index = 0; index < dotted.length; index++) {
    const code = dotted.charCodeAt(index);
    if (code === DOT) {
      bits = (bits | octet) << 8;
      octet = 0;
    } else {
      octet = octet * 10 + code - ZERO;
    }
  }
  return (bits | octet) >>> 0;
}

function dotted(high: number, low: number): string {
  return `${high >> 8}.${high & 255}.${low >> 8}.${low & 255}`;
}

/** Checks and reads an IPv6 address in one pass, since every request of an IPv6 client needs it. */
function parseIPv6(text: string): Groups | undefined {
  const groups = [0, 0, 0, 0, 0, 0, 0, 0];
  const end = text.length;
  let count = 0;
  /** How many groups come before the `::`, or -1 if there is none. */
  let gap = text.charCodeAt(0) === COLON && text.charCodeAt(1) === COLON ? 0 : -1;
  let index = gap === 0 ? 2 : 0;
  while (index < end) {
    const start = index;
    let group = 0;
    let code = 0;
    for (; index < end; index++) {
      code = text.charCodeAt(index);
      const digit = code < 128 ? DIGIT_VALUES[code] : -1;
      if (digit < 0) break;
      group = ((group << 4) | digit) & 0xffff;
    }
    if (code === DOT) {
      const tail = text.slice(start);
      if (count > 6 || !isIPv4(tail)) return undefined;
      groups[count++] = ipv4Bits(tail) >>> 16;
      groups[count++] = ipv4Bits(tail) & 0xffff;
      break;
    }
    if (index === start || index > start + 4 || count === 8) return undefined;
    groups[count++] = group;
    if (index === end) break;
    if (code !== COLON || ++index === end) return undefined;
    if (text.charCodeAt(index) === COLON) {
      if (gap >= 0) return undefined;
      gap = count;
      index++;
    }
  }
  if (gap < 0) return count === 8 ? groups : undefined;
  if (count === 8) return undefined;
  for (let from = count - 1, to = 7; from >= gap; from--, to--) {
    groups[to] = groups[from];
    groups[from] = 0;
  }
  return groups;
}

/** Reads a bare address. An IPv4-mapped one gives its IPv4 address, and a zone is dropped. */
export function parseAddress(text: string): Address | undefined {
  // A dual-stack server reports every IPv4 client with this prefix, so it is spared the full parse.
  const isMapped = text.charCodeAt(0) === COLON && text.startsWith(MAPPED_PREFIX);
  const unmapped = isMapped ? text.slice(MAPPED_PREFIX.length) : text;
  if (unmapped.length <= '255.255.255.255'.length && isIPv4(unmapped)) return unmapped;
  const groups = parseIPv6(text) ?? parseWithZone(text);
  if (groups === undefined || groups[5] !== 0xffff) return groups;
  const isIPv6 = (groups[0] | groups[1] | groups[2] | groups[3] | groups[4]) !== 0;
  return isIPv6 ? groups : dotted(groups[6], groups[7]);
}

function parseWithZone(text: string): Groups | undefined {
  const zone = text.indexOf('%');
  return zone > 0 && ZONE.test(text.slice(zone)) ? parseIPv6(text.slice(0, zone)) : undefined;
}

/** Reads an address as a socket or a proxy reports it. */
export function parseClientAddress(text: string | undefined): Address | undefined {
  return typeof text === 'string' ? (parseAddress(text) ?? parseAddress(withoutPort(text))) : undefined;
}

/** Whether an address is in `64:ff9b::/32`, where translators put the IPv4 clients of an IPv6 network. */
function isTranslated(groups: Groups): boolean {
  return groups[0] === 0x64 && groups[1] === 0xff9b;
}

/** The IPv4 client behind an address that a translator or a tunnel has made for it. */
export function carriedIPv4(groups: Groups): string | undefined {
  const first = groups[0];
  // 6to4 (RFC 3056).
  if (first === 0x2002) return dotted(groups[1], groups[2]);
  // Teredo (RFC 4380), which inverts the client's bits.
  if (first === 0x2001) return groups[1] === 0 ? dotted(groups[6] ^ 0xffff, groups[7] ^ 0xffff) : undefined;
  // The rest keep it in the last 32 bits. No client is in 0.0.0.0/16, which leaves out `::1`.
  if (groups[5] !== 0 || groups[6] === 0) return undefined;
  // NAT64 (RFC 6052 and RFC 8215), then `::a.b.c.d` and `::ffff:0:a.b.c.d`.
  const carries = isTranslated(groups)
    ? groups[4] === 0
    : (first | groups[1] | groups[2] | groups[3]) === 0 && (groups[4] === 0 || groups[4] === 0xffff);
  return carries ? dotted(groups[6], groups[7]) : undefined;
}

/** The bits of the 16-bit group at `index` that lie beyond the first `prefix` bits of an address. */
export function hostMask(prefix: number, index: number): number {
  return 0xffff >> Math.min(16, Math.max(0, prefix - 16 * index));
}

/**
 * The first `prefix` bits of an address as RFC 5952 spells them, with the first longest run of zeros as `::`.
 * It gathers character codes, which takes half the time of joining a dozen short strings.
 */
function formatNetwork(groups: Groups, prefix: number): string {
  const kept = (prefix + 15) >> 4;
  let gapStart = -1;
  let gapLength = 1;
  for (let index = 0, zeros = 0; index < 8; index++) {
    zeros = index >= kept || (groups[index] & ~hostMask(prefix, index)) === 0 ? zeros + 1 : 0;
    if (zeros > gapLength) {
      gapLength = zeros;
      gapStart = index + 1 - zeros;
    }
  }
  const codes: number[] = gapStart === 0 ? [COLON] : [];
  for (let index = 0; index < 8; index++) {
    if (index === gapStart) {
      codes.push(COLON);
      index += gapLength - 1;
      continue;
    }
    const group = groups[index] & ~hostMask(prefix, index);
    if (group > 0xfff) codes.push(DIGIT_CODES[group >> 12]);
    if (group > 0xff) codes.push(DIGIT_CODES[(group >> 8) & 15]);
    if (group > 0xf) codes.push(DIGIT_CODES[(group >> 4) & 15]);
    codes.push(DIGIT_CODES[group & 15]);
    if (index < 7) codes.push(COLON);
  }
  if (prefix < 128) {
    codes.push(SLASH);
    if (prefix > 99) codes.push(ZERO + 1);
    if (prefix > 9) codes.push(ZERO + (((prefix / 10) | 0) % 10));
    codes.push(ZERO + (prefix % 10));
  }
  return String.fromCharCode(...codes);
}

/** The default key: an IPv4 address whole, or an IPv6 network such as `2001:db8:0:100::/56`. */
export function addressKey(address: Address, ipv6Prefix: number): string {
  if (typeof address === 'string') return address;
  const carried = carriedIPv4(address);
  if (carried !== undefined) return carried;
  // A translator may put the IPv4 address elsewhere than at the end, but each address is still one client.
  return formatNetwork(address, isTranslated(address) ? 128 : ipv6Prefix);
}

export function checkIPv6Prefix(ipv6Prefix: unknown = DEFAULT_IPV6_PREFIX): number {
  return checkInteger('ipv6Prefix', ipv6Prefix, 1, 128);
}

/**
 * The key that the middleware gives a client by default: an IPv4 address whole, or the first `ipv6Prefix` bits
 * of an IPv6 address (default 56).
 *
 * @example
 * middleware.limiter.reset(clientKey('2001:db8:0:1ff::7')); // '2001:db8:0:100::/56'
 */
export function clientKey(address: string, ipv6Prefix?: number): string {
  const prefix = checkIPv6Prefix(ipv6Prefix);
  const client = parseClientAddress(address);
  if (client !== undefined) return addressKey(client, prefix);
  throw (typeof address === 'string' ? outOfRange : wrongType)('address', 'an IP address', address);
}
