import { outOfRange, wrongType } from '../../core/checks.js';
import { type Address, carriedIPv4, type Groups, hostMask, ipv4Bits, parseAddress } from './address.js';

/** The ends of a range, as 16-bit groups: two for IPv4, eight for IPv6. */
interface Range {
  first: Groups;
  last: Groups;
}

const CIDR = /^([^/]+)(?:\/(\d{1,3}))?$/;

function toGroups(address: Address): Groups {
  if (typeof address !== 'string') return address;
  const bits = ipv4Bits(address);
  return [bits >>> 16, bits & 0xffff];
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

/** Sorts ranges of one family, and joins those that overlap. */
function merge(ranges: Range[]): Range[] {
  const merged: Range[] = [];
  for (const range of ranges.sort((a, b) => compare(a.first, b.first))) {
    const previous = merged.at(-1);
    if (previous === undefined || compare(range.first, previous.last) > 0) merged.push(range);
    else if (compare(range.last, previous.last) > 0) previous.last = range.last;
  }
  return merged;
}

/** The ranges of one family, with their ends side by side in one array, so that a search reads little memory. */
class SortedRanges {
  readonly #ends: Uint16Array;

  constructor(ranges: Range[]) {
    this.#ends = Uint16Array.from(merge(ranges).flatMap(({ first, last }) => [...first, ...last]));
  }

  /** Finds the last range that starts at or before the address, and tests its end. */
  has(groups: Groups): boolean {
    const ends = this.#ends;
    const stride = 2 * groups.length;
    let low = 0;
    let high = ends.length / stride;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (compare(groups, ends, middle * stride) < 0) high = middle;
      else low = middle + 1;
    }
    return low > 0 && compare(groups, ends, low * stride - groups.length) <= 0;
  }
}

/** Addresses and CIDR ranges, searched by bisection. Node's `BlockList` tries its rules one by one. */
export class AddressSet {
  readonly isEmpty: boolean;
  readonly #ipv4: SortedRanges;
  readonly #ipv6: SortedRanges;

  constructor(name: string, entries: readonly string[]) {
    if (!Array.isArray(entries)) throw wrongType(name, 'an array of addresses and CIDR ranges', entries);
    const ranges = entries.flatMap((entry: unknown, index) => {
      if (typeof entry !== 'string') throw wrongType(`${name}[${index}]`, 'a string', entry);
      // A list split from a file or a variable has stray white space and blank entries.
      return entry.trim() === '' ? [] : parseRange(`${name}[${index}]`, entry.trim());
    });
    this.isEmpty = ranges.length === 0;
    this.#ipv4 = new SortedRanges(ranges.filter(({ first }) => first.length === 2));
    this.#ipv6 = new SortedRanges(ranges.filter(({ first }) => first.length === 8));
  }

  has(address: Address): boolean {
    return (typeof address === 'string' ? this.#ipv4 : this.#ipv6).has(toGroups(address));
  }

  /** As `has`, but a client that comes through a translator or a tunnel is found by its IPv4 address too. */
  hasClient(address: Address): boolean {
    if (this.has(address)) return true;
    const carried = typeof address === 'string' ? undefined : carriedIPv4(address);
    return carried !== undefined && this.has(carried);
  }
}
