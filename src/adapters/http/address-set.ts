import ipaddr from 'ipaddr.js';
import { outOfRange, wrongType } from '../../core/checks.js';
import { type Address, hostMask, parseAddress } from './address.js';

/** An address as 16-bit groups: two for IPv4, eight for IPv6. */
type Groups = readonly number[];

interface Range {
  first: Groups;
  last: Groups;
}

const CIDR = /^([^/]+)(?:\/(\d{1,3}))?$/;

function toGroups(address: Address): Groups {
  if (typeof address !== 'string') return address;
  const { octets } = ipaddr.IPv4.parse(address);
  return [(octets[0] << 8) | octets[1], (octets[2] << 8) | octets[3]];
}

/** Orders `groups` against the address that starts at `offset` in `others`. */
function compare(groups: Groups, others: ArrayLike<number>, offset = 0): number {
  for (let index = 0; index < groups.length; index++) {
    const difference = groups[index] - others[offset + index];
    if (difference !== 0) return difference;
  }
  return 0;
}

function parseRange(name: string, entry: string): Range {
  const [, text = '', written] = CIDR.exec(entry) ?? [];
  const address = parseAddress(text);
  const groups = address === undefined ? [] : toGroups(address);
  const bits = 16 * groups.length;
  // The prefix of a mapped range, such as `::ffff:10.0.0.0/104`, counts the 96 bits that were unwrapped.
  const prefix = written === undefined ? bits : Number(written) - (text.includes(':') ? 128 - bits : 0);
  if (address === undefined || prefix < 0 || prefix > bits)
    throw outOfRange(name, 'an IP address or a CIDR range', entry);
  return {
    first: groups.map((group, index) => group & ~hostMask(prefix, index)),
    last: groups.map((group, index) => group | hostMask(prefix, index)),
  };
}

/** Sorts and merges ranges of one family, and lays their ends side by side, so a search reads little memory. */
function pack(ranges: Range[]): Uint16Array {
  const merged: Range[] = [];
  for (const range of ranges.sort((a, b) => compare(a.first, b.first))) {
    const previous = merged.at(-1);
    if (previous === undefined || compare(range.first, previous.last) > 0) merged.push(range);
    else if (compare(range.last, previous.last) > 0) previous.last = range.last;
  }
  return Uint16Array.from(merged.flatMap(({ first, last }) => [...first, ...last]));
}

/** Addresses and CIDR ranges, searched by bisection. Node's `BlockList` tries its rules one by one. */
export class AddressSet {
  readonly #ipv4: Uint16Array;
  readonly #ipv6: Uint16Array;

  constructor(name: string, entries: readonly string[]) {
    if (!Array.isArray(entries)) throw wrongType(name, 'an array of addresses and CIDR ranges', entries);
    const ranges = entries.flatMap((entry: unknown, index) => {
      if (typeof entry !== 'string') throw wrongType(`${name}[${index}]`, 'a string', entry);
      // A list split from a file or a variable has stray white space and blank entries.
      return entry.trim() === '' ? [] : parseRange(`${name}[${index}]`, entry.trim());
    });
    this.#ipv4 = pack(ranges.filter(({ first }) => first.length === 2));
    this.#ipv6 = pack(ranges.filter(({ first }) => first.length === 8));
  }

  get isEmpty(): boolean {
    return this.#ipv4.length + this.#ipv6.length === 0;
  }

  has(address: Address): boolean {
    const ends = typeof address === 'string' ? this.#ipv4 : this.#ipv6;
    if (ends.length === 0) return false;
    const groups = toGroups(address);
    const stride = 2 * groups.length;
    let low = 0;
    let high = ends.length / stride;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (compare(groups, ends, middle * stride) < 0) high = middle;
      else if (compare(groups, ends, middle * stride + groups.length) > 0) low = middle + 1;
      else return true;
    }
    return false;
  }
}
