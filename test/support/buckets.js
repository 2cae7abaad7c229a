import { KeyedTokenBucket, ManualClock, TokenBucket } from 'atomic-bucket';
import { beforeAll, vi } from 'vitest';

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** A limiter on a manual clock of its own. */
export function onManualClock(Kind, options) {
  const clock = new ManualClock();
  return { bucket: new Kind({ ...options, clock }), clock, advance: (ms) => clock.advance(ms) };
}

export const single = (options) => onManualClock(TokenBucket, options);

export function tableOf(options) {
  const { bucket: table, ...rest } = onManualClock(KeyedTokenBucket, options);
  return { table, ...rest };
}

/** Gives every table in a test file the same secret, so that the same keys are neighbours on every run. */
export function useFixedSecret() {
  const getRandomValues = crypto.getRandomValues.bind(crypto);
  const fixed = (array) =>
    array instanceof BigInt64Array ? array.fill(20_270_104n) : getRandomValues(array);
  beforeAll(() => {
    const spy = vi.spyOn(crypto, 'getRandomValues').mockImplementation(fixed);
    return () => spy.mockRestore();
  });
}

/** The most bytes that a table may use. */
export const memoryCeiling = (maxKeys) => 64 * maxKeys + 256 * 1024;

/** Makes `calls` calls, each with its index, and counts those that give true. */
export function countTrue(calls, call) {
  let count = 0;
  for (let index = 0; index < calls; index++) if (call(index)) count++;
  return count;
}

/** Calls `block` with one number after another until the table has no room, and says how many fitted. */
export function blockUntilFull(block) {
  for (let fitted = 0; ; fitted++) {
    try {
      block(fitted);
    } catch (error) {
      if (/no room left/.test(error.message)) return fitted;
      throw error;
    }
  }
}

/** One key of a table, called through the table's own methods, in the shape of a single bucket. */
export function keyed(options) {
  const { table, ...rest } = tableOf({ maxKeys: 100, ...options });
  const verbs = [
    'tryAcquire',
    'consume',
    'peek',
    'getAvailableTokens',
    'acquire',
    'acquireSync',
    'reserve',
    'pause',
    'refund',
    'penalize',
    'reset',
  ];
  const bucket = Object.fromEntries(verbs.map((verb) => [verb, (...args) => table[verb]('key', ...args)]));
  bucket.reconfigure = (change) => table.reconfigure(change);
  bucket.stats = () => table.stats();
  return { bucket, table, ...rest };
}

/** Lets every promise that is ready run. */
export const settle = () => new Promise((resolve) => setImmediate(resolve));

/** Follows a promise, so that a test can ask how it stands. */
export function track(promise, clock) {
  const outcome = { state: 'pending' };
  promise.then(
    () => Object.assign(outcome, { state: 'granted', at: clock?.now() }),
    (error) => Object.assign(outcome, { state: 'rejected', error }),
  );
  return outcome;
}

/** Advances in steps, and lets promises run after each. */
export async function play(clock, ms, step = ms) {
  await settle();
  for (let played = 0; played < ms; played += step) {
    clock.advance(step);
    await settle();
  }
}

/** Collects garbage and runs finalizers, some rounds over. */
export async function collectGarbage() {
  for (let round = 0; round < 3; round++) {
    await settle();
    gc();
    await new Promise((resolve) => setTimeout(resolve));
  }
}
