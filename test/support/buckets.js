import { KeyedTokenBucket, ManualClock, TokenBucket } from 'atomic-bucket';

/** A limiter on a manual clock of its own. */
export function onManualClock(Kind, options) {
  const clock = new ManualClock();
  return { bucket: new Kind({ ...options, clock }), clock, advance: (ms) => clock.advance(ms) };
}

export const single = (options) => onManualClock(TokenBucket, options);

/** One key of a table, called through the table's own methods, in the shape of a single bucket. */
export function keyed(options) {
  const { bucket: table, ...rest } = onManualClock(KeyedTokenBucket, { maxKeys: 100, ...options });
  const verbs = [
    'tryAcquire',
    'consume',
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
