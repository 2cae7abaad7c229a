import { addressKey, checkIPv6Prefix, parseClientAddress } from '../../adapters/http/address.js';
import { quote } from '../output/text.js';
import { Ambiguous, Unreadable } from './problems.js';
import type { Layout } from './types.js';

const PLAIN_NUMBER = /^\+?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const DECIMAL_COMMA = /^\d+,\d+(e[+-]?\d+)?$/i;
const THOUSANDS = /^[1-9]\d{0,2}([.,'\s]\d{3})+([.,]\d+)?$/;

/** A number of 0 or more, with a decimal point or comma; else `NaN`. */
export function readNumber(text: string): number {
  if (PLAIN_NUMBER.test(text)) return Number(text);
  return DECIMAL_COMMA.test(text) ? Number(text.replace(',', '.')) : NaN;
}

/** A request's cost, 1 by default. Where commas are decimal, 1.200 may well mean 1200. */
export function readCost(value: unknown, { allNames, decimalComma }: Omit<Layout<unknown>, 'field'>): number {
  if (value === undefined) return 1;
  // Apache logs an empty reply's size as a dash.
  if (value === '-' && allNames) return 0;
  let cost = value;
  if (typeof value === 'string') {
    const text = value.trim();
    if (THOUSANDS.test(text) && (decimalComma || !PLAIN_NUMBER.test(text))) {
      throw new Ambiguous(`the cost ${quote(text)} may have a thousands separator. Save numbers without one`);
    }
    cost = readNumber(text);
  }
  if (typeof cost === 'number' && cost >= 0 && cost < Infinity) return cost;
  throw new Unreadable(`the cost ${quote(value)} is not a number of 0 or more`);
}

/** A request's key, the same however its spaces and accents were saved. */
export function readKey(value: unknown): string {
  if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    throw new Ambiguous('the key is a number too long to tell from its neighbours. Log it as a string');
  }
  if (typeof value === 'object') throw new Unreadable(`the key ${quote(value)} is not text or a number`);
  const key = String(value).trim();
  if (key === '') throw new Unreadable('the key is empty');
  return /[^ -~]/.test(key) ? key.normalize() : key;
}

/** The key that the middleware gives an address by default. Other text stays as it is. */
export function readAddress(value: unknown): string {
  const text = readKey(value);
  const address = text.includes(':') ? parseClientAddress(text) : undefined;
  return address === undefined ? text : addressKey(address, checkIPv6Prefix());
}
