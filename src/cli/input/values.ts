import { quote } from '../output/text.js';
import { Ambiguous, Unreadable } from './problems.js';

const PLAIN_NUMBER = /^\+?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const DECIMAL_COMMA = /^\d+,\d+(e[+-]?\d+)?$/i;
const THOUSANDS = /^[1-9]\d{0,2}([.,'\s]\d{3})+([.,]\d+)?$/;

/** A number of 0 or more, with a decimal point or comma; else `NaN`. */
export function readNumber(text: string): number {
  if (PLAIN_NUMBER.test(text)) return Number(text);
  return DECIMAL_COMMA.test(text) ? Number(text.replace(',', '.')) : NaN;
}

/** A request's cost. In a file with semicolons, `pointMayGroup`: 1.200 may well mean 1200. */
export function readCost(value: unknown, pointMayGroup = false): number {
  let cost = value;
  if (typeof value === 'string') {
    const text = value.trim();
    if (THOUSANDS.test(text) && (pointMayGroup || !PLAIN_NUMBER.test(text))) {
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
  const key = String(value).trim().normalize();
  if (key === '') throw new Unreadable('the key is empty');
  return key;
}
