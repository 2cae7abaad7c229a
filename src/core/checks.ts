import { inspect } from 'node:util';
import type { Key, WaitOptions } from './types.js';

/** A value as an error message shows it: short, quoted and on one line. */
export function show(value: unknown): string {
  return inspect(value, { depth: 0, maxStringLength: 60, maxArrayLength: 5, breakLength: Infinity });
}

export function wrongType(name: string, expected: string, value: unknown): TypeError {
  return new TypeError(`${name} must be ${expected}; got ${show(value)}`);
}

export function outOfRange(name: string, expected: string, value: unknown): RangeError {
  return new RangeError(`${name} must be ${expected}; got ${show(value)}`);
}

/** The error for a value that failed a check on numbers. */
export function badNumber(name: string, expected: string, value: unknown): TypeError | RangeError {
  return typeof value === 'number' ? outOfRange(name, expected, value) : wrongType(name, 'a number', value);
}

/** A cost or a duration: finite and not negative. */
export function isAmount(value: unknown): value is number {
  return typeof value === 'number' && value >= 0 && value < Infinity;
}

export function checkAmount(name: string, value: unknown): number {
  if (isAmount(value)) return value;
  throw badNumber(name, 'finite and not negative', value);
}

const LONGEST_PAUSE_MS = 1e12;

export function checkPause(ms: number): number {
  if (checkAmount('ms', ms) > LONGEST_PAUSE_MS) throw outOfRange('ms', 'at most 1e12', ms);
  return ms;
}

export function checkBlock(name: string, ms: unknown): number {
  if (ms === Infinity || (typeof ms === 'number' && ms >= 0 && ms <= LONGEST_PAUSE_MS)) return ms;
  throw badNumber(name, 'from 0 to 1e12, or Infinity', ms);
}

export function checkInteger(name: string, value: unknown, least: number, most: number): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most) return value;
  throw badNumber(name, `a whole number from ${least} to ${most}`, value);
}

const DEFAULT_MAX_QUEUE = 100_000;

export function parseMaxQueue(maxQueue: unknown = DEFAULT_MAX_QUEUE): number {
  return checkInteger('maxQueue', maxQueue, 0, Number.MAX_SAFE_INTEGER);
}

export function checkCallback(name: string, value: unknown): void {
  if (value !== undefined && typeof value !== 'function') throw wrongType(name, 'a function', value);
}

export function checkKey(key: unknown): Key {
  if (typeof key === 'string' || Number.isFinite(key)) return key as Key;
  throw wrongType('key', 'a string or a finite number', key);
}

/** Refuses anything but an object with known keys, so that a misspelt option cannot pass unseen. */
export function checkOptions(name: string, options: unknown, known: readonly string[]): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw wrongType(name, 'an object', options);
  }
  // A promise has no keys of its own, so a forgotten `await` would pass for empty options.
  if (typeof (options as PromiseLike<unknown>).then === 'function') {
    throw new TypeError(`${name} must be an object, not a promise. Is an await missing?`);
  }
  for (const key in options) {
    if (!known.includes(key)) {
      throw new TypeError(`Unknown option ${show(key)} in ${name}; the options are ${known.join(', ')}`);
    }
  }
}

const WAIT_OPTIONS = ['timeoutMs', 'signal', 'priority'];

/** Checks the options of a wait, and returns its timeout. */
export function checkWaitOptions(options: WaitOptions | undefined, known = WAIT_OPTIONS): number {
  if (options === undefined) return Infinity;
  // A signal has no keys of its own, so it would pass for empty options and be ignored.
  if (isSignal(options)) throw wrongType('options', 'an object such as { signal }', options);
  checkOptions('options', options, known);
  const { timeoutMs = Infinity, signal, priority = 0 } = options;
  if (!Number.isFinite(priority)) throw badNumber('priority', 'finite', priority);
  if (signal !== undefined && !isSignal(signal)) throw wrongType('signal', 'an AbortSignal', signal);
  if (typeof timeoutMs === 'number' && timeoutMs >= 0) return timeoutMs;
  throw badNumber('timeoutMs', '0 or more', timeoutMs);
}

export function isSignal(value: unknown): value is AbortSignal {
  const signal = value as AbortSignal | null | undefined;
  return typeof signal?.aborted === 'boolean' && typeof signal.addEventListener === 'function';
}
