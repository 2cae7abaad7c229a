// Handing keys to the kernel, as UTF-8 or as UTF-16. The text alone decides which, so a key has one hash.
import { TextEncoder } from 'node:util';
import { TEXT_BYTES } from '../../assembly/contract.js';
import type { Key } from '../core/types.js';
import { text } from './modules.js';
import { findShortKey } from './short-key.js';
import type { Kernel, Target } from './target.js';

/** Up to this length a loop beats a call into Node. */
const SHORT = 20;
const PIECE = TEXT_BYTES / 2;
const units = new Uint16Array(text.buffer, text.byteOffset, PIECE);
const encoder = new TextEncoder();

/** Whether the kernel takes the key as a number. Other numbers go as their text. */
export function isIntegerKey(key: Key): key is number {
  return typeof key === 'number' && key >= 0 && key <= Number.MAX_SAFE_INTEGER && Math.floor(key) === key;
}

function writeShort(key: string, length: number): number {
  let bits = 0;
  for (let at = 0; at < length; at++) {
    const unit = key.charCodeAt(at);
    bits |= unit;
    text[at] = unit;
  }
  if (bits < 128) return length * 2;
  for (let at = 0; at < length; at++) units[at] = key.charCodeAt(at);
  return length * 4 + 1;
}

function writeWide(kernel: Kernel, key: string): number {
  let from = 0;
  for (; key.length - from > PIECE; from += PIECE) {
    kernel.absorbText(text.write(key.slice(from, from + PIECE), 'utf16le'));
  }
  return text.write(from === 0 ? key : key.slice(from), 0, 'utf16le') * 2 + 1;
}

/** Writes a key to scratch memory. Returns twice its bytes, plus 1 if it is in UTF-16. */
export function writeText(kernel: Kernel, key: string): number {
  const length = key.length;
  if (length <= SHORT) return writeShort(key, length);
  // UTF-8 is shorter for Latin text, but slow to make from other scripts, and it merges lone surrogates.
  if (length <= TEXT_BYTES / 3 && (key.charCodeAt(0) | key.charCodeAt(length >> 1)) < 128) {
    const { written } = encoder.encodeInto(key, text);
    if (written === length || key.isWellFormed()) return written * 2;
  }
  return writeWide(kernel, key);
}

function findText(target: Target, key: string): void {
  if (key.length >= 8 && key.length < 16 && findShortKey(target, key)) return;
  const { kernel, address, cell } = target;
  const written = writeText(kernel, key);
  kernel.findText(address, cell, written >> 1, written & 1);
}

export function findKey(target: Target, key: Key): void {
  if (isIntegerKey(key)) target.kernel.findInteger(target.address, target.cell, key);
  else findText(target, typeof key === 'string' ? key : String(key));
}
