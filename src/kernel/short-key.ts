import type { Target } from './target.js';

const FOUR_ZEROS = 0x30303030;

/**
 * Finds a key of 8 to 15 characters, as nearly all IPv4 addresses are. Returns false, having done nothing,
 * unless the key is ASCII and cannot be a number. It is written out in full because a loop costs a tenth of the call.
 */
export function findShortKey({ kernel, address, cell }: Target, key: string): boolean {
  const end = key.length;
  const a0 = key.charCodeAt(0);
  const a1 = key.charCodeAt(1);
  const a2 = key.charCodeAt(2);
  const a3 = key.charCodeAt(3);
  const b0 = key.charCodeAt(4);
  const b1 = key.charCodeAt(5);
  const b2 = key.charCodeAt(6);
  const b3 = key.charCodeAt(7);
  const c1 = key.charCodeAt(end - 7);
  const c2 = key.charCodeAt(end - 6);
  const c3 = key.charCodeAt(end - 5);
  const d0 = key.charCodeAt(end - 4);
  const d1 = key.charCodeAt(end - 3);
  const d2 = key.charCodeAt(end - 2);
  const d3 = key.charCodeAt(end - 1);
  const head = a0 | (a1 << 8) | (a2 << 16) | (a3 << 24);
  const mayBeNumber = ((head ^ FOUR_ZEROS) & 0x70707070) === 0;
  if (mayBeNumber || (a0 | a1 | a2 | a3 | b0 | b1 | b2 | b3 | c1 | c2 | c3 | d0 | d1 | d2 | d3) > 127)
    return false;
  const afterHead = b0 | (b1 << 8) | (b2 << 16) | (b3 << 24);
  const beforeTail = (c1 << 8) | (c2 << 16) | (c3 << 24);
  const tail = d0 | (d1 << 8) | (d2 << 16) | (d3 << 24);
  kernel.findShortText(address, cell, end, head, afterHead, beforeTail, tail);
  return true;
}
