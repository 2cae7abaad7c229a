import { isIPv4, isIPv6 } from 'node:net';
import ipaddr from 'ipaddr.js';

/** An IPv4 address in dotted form, or the eight 16-bit groups of an IPv6 address. */
export type Address = string | readonly number[];

const MAPPED_PREFIX = '::ffff:';
const WITH_PORT = /^\[([^\]]+)\](?::\d+)?$|^([^:]+):\d+$/;

/** Some proxies write `192.0.2.1:5000` or `[2001:db8::1]:5000`. */
export function withoutPort(text: string): string {
  const match = WITH_PORT.exec(text);
  return match === null ? text : (match[1] ?? match[2]);
}

/** Reads a bare address. An IPv4-mapped one gives its IPv4 address, and a zone is dropped. */
export function parseAddress(text: string): Address | undefined {
  // A dual-stack server reports every IPv4 client with this prefix, so it is spared the full parse.
  const unmapped = text.startsWith(MAPPED_PREFIX) ? text.slice(MAPPED_PREFIX.length) : text;
  if (isIPv4(unmapped)) return unmapped;
  // Node decides what is an address: ipaddr.js also takes octal, hex and short IPv4 spellings.
  if (!isIPv6(text)) return undefined;
  const zone = text.indexOf('%');
  const address = ipaddr.IPv6.parse(zone < 0 ? text : text.slice(0, zone));
  return address.isIPv4MappedAddress() ? address.toIPv4Address().toString() : address.parts;
}

/** Reads an address as a socket or a proxy reports it. */
export function parseClientAddress(text: string | undefined): Address | undefined {
  return text === undefined ? undefined : (parseAddress(text) ?? parseAddress(withoutPort(text)));
}

/** The bits of the 16-bit group at `index` that lie beyond the first `prefix` bits of an address. */
export function hostMask(prefix: number, index: number): number {
  return 0xffff >> Math.min(16, Math.max(0, prefix - 16 * index));
}

/** The default key: an IPv4 address whole, or an IPv6 network such as `2001:db8:0:100::/56`. */
export function addressKey(address: Address, ipv6Prefix: number): string {
  if (typeof address === 'string') return address;
  const text = new ipaddr.IPv6(
    address.map((group, index) => group & ~hostMask(ipv6Prefix, index)),
  ).toString();
  return ipv6Prefix === 128 ? text : `${text}/${ipv6Prefix}`;
}
