import { readFileSync } from 'node:fs';
import { ManualClock, Pacer, TokenBucket } from 'atomic-bucket';
import { expect } from 'vitest';
import { onManualClock } from '../support/buckets.js';
import { readVectors, replay } from '../support/vectors.js';
import { testRows } from './support.js';

const scenarios = readFileSync(new URL('guava/answers.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

/** A wait is booked, as Guava's is, because sleeping would need a second thread to move the clock. */
const METHODS = {
  tryAcquire: (bucket, permits) => bucket.tryAcquire(permits),
  acquire: (bucket, permits) => bucket.reserve(permits).waitMs,
  tryAcquireWithin: (bucket, timeoutMs) => bucket.reserve(1, { timeoutMs }).ok,
  setRate: (bucket, rate) => bucket.reconfigure({ capacity: rate + 1, rate }) ?? null,
};

/** Guava's answers in a scenario, and ours. */
function answersIn(name) {
  const { rate, steps } = scenarios.find((scenario) => scenario.name === name);
  const clock = new ManualClock();
  const bucket = new TokenBucket({ capacity: rate + 1, rate, initialTokens: 1, clock });
  const ours = steps.map(([time, method, argument]) => {
    clock.advance(time - clock.now());
    return METHODS[method](bucket, argument);
  });
  return { theirs: steps.map(([, , , answer]) => answer), ours };
}

function expectSame(name) {
  const { theirs, ours } = answersIn(name);
  expect(new Set(theirs).size).toBeGreaterThan(1);
  expect(ours).toEqual(theirs);
}

testRows('Guava', {
  'RateLimiter.create(r)'() {
    expect(answersIn('large call')).toEqual({ theirs: [true, false], ours: [false, true] });
  },
  async 'RateLimiter.create(r, warmupPeriod)'() {
    const { steps, ...options } = readVectors('pacer').find(({ warmupMs }) => warmupMs > 0);
    await replay(onManualClock(Pacer, options), steps);
  },
  'acquire()': () => expectSame('acquire'),
  'tryAcquire()': () => expectSame('tryAcquire'),
  'tryAcquire(timeout)': () => expectSame('timeout'),
  setRate() {
    expectSame('lower rate');
    // Each burst is of 15 calls: one straight after the change, and one three seconds later.
    const bursts = (answers) =>
      [answers.slice(1, 16), answers.slice(16)].map((burst) => burst.filter(Boolean).length);
    expect(Object.values(answersIn('higher rate')).map(bursts)).toEqual([
      [11, 11],
      [5, 11],
    ]);
  },
});
