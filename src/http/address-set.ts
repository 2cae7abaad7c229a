import ipaddr from 'ipaddr.js';
import { outOfRange, wrongType } from '../limiters/checks.js';
import { type Address, parseAddress } from './address.js';

interface Range {
  first: bigint;
  last: bigint;
}

const CIDR = /^([^/]+)(?:\/(\d{1,3}))?$/;
/** IPv4 is numbered above all of IPv6, so that one list holds both and `::/0` takes in no IPv4 client. */
const IPV4_START = 1n << 128n;

function toNumber(address: Address): bigint {
  if (typeof address !== 'string') return address.reduce((sum, group) => (sum << 16n) | BigInt(group), 0n);
  return IPV4_START + BigInt(ipaddr.IPv4.parse(address).octets.reduce((sum, octet) => sum * 256 + octet));
}

function parseRange(name: string, entry: string): Range {
  const [, text = '', prefix] = CIDR.exec(entry) ?? [];
  const address = parseAddress(text);
  const bits = text.includes(':') ? 128 : 32;
  const hostBits = prefix === undefined ? 0 : bits - Number(prefix);
  if (address === undefined || hostBits < 0 || (typeof address === 'string' && hostBits > 32)) {
    throw outOfRange(name, 'an IP address or a CIDR range', entry);
  }
  const hostMask = (1n << BigInt(hostBits)) - 1n;
  const last = toNumber(address) | hostMask;
  return { first: last - hostMask, last };
}

/** Addresses and CIDR ranges, searched by bisection. Node's `BlockList` tries its rules one by one. */
export class AddressSet {
  /** In order, and disjoint. */
  readonly #ranges: Range[] = [];

  constructor(name: string, entries: readonly string[]) {
    if (!Array.isArray(entries)) throw wrongType(name, 'an array of addresses and CIDR ranges', entries);
    const ranges = entries.flatMap((entry: unknown, index) => {
      if (typeof entry !== 'string') throw wrongType(`${name}[${index}]`, 'a string', entry);
      // A list split from a file or a variable has stray white space and blank entries.
      return entry.trim() === '' ? [] : parseRange(`${name}[${index}]`, entry.trim());
    });
    for (const range of ranges.sort((a, b) => Number(a.first - b.first))) {
      const previous = this.#ranges.at(-1);
      if (previous === undefined || range.first > previous.last) this.#ranges.push(range);
      else if (range.last > previous.last) previous.last = range.last;
    }
  }

  get isEmpty(): boolean {
    return this.#ranges.length === 0;
  }

  has(address: Address): boolean {
    const value = toNumber(address);
    let low = 0;
    let high = this.#ranges.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      const range = this.#ranges[middle];
      if (value < range.first) high = middle;
      else if (value > range.last) low = middle + 1;
      else return true;
    }
    return false;
  }
}
