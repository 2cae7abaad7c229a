import fc from 'fast-check';
import { expect, test } from 'vitest';
import { headerWriters, retryAfterSeconds } from '../../src/adapters/http/headers.ts';
import { fields } from './support/client.js';

const access = {
  getHeader: (headers, name) => headers[name],
  setHeader: (headers, name, value) => Object.assign(headers, { [name]: value }),
};
const admitted = { allowed: true, remaining: 0, retryAfterMs: 0, resetAfterMs: 1 };

function written(limit, decision, { name, earlier = {} } = {}) {
  for (const write of headerWriters(access, 'both', name)) write(earlier, { per: 1000, ...limit }, decision);
  return earlier;
}

test('any limit and any name give fields that parse, in whole numbers', () => {
  const between = (min, max) => fc.double({ min, max, noNaN: true });
  // An `allOf` of pacers has no capacity.
  const limit = fc.record({
    capacity: fc.oneof(between(1e-6, 1e12), fc.constant(Infinity)),
    rate: between(3.2e-8, 1e10),
  });
  const ms = between(0, 3e22).map(Math.ceil);
  const decision = fc.record({
    allowed: fc.boolean(),
    remaining: fc.nat(),
    retryAfterMs: ms,
    resetAfterMs: ms,
  });
  fc.assert(
    fc.property(limit, decision, fc.string({ minLength: 1 }), (limit, decision, name) => {
      const headers = written(limit, decision, { name });
      const { q, w } = fields(headers['ratelimit-policy'])[name];
      const { r, t } = fields(headers.ratelimit)[name];
      expect([q, w, r, t].every(Number.isInteger)).toBe(true);
      expect(w).toBeGreaterThan(0);
      if (!decision.allowed) expect([t, t > 0]).toEqual([retryAfterSeconds(decision), true]);
    }),
    { seed: 5, numRuns: 500 },
  );
});

test('the window is not rounded up for an error in the last bit', () => {
  expect((21 * 1000) / 0.7).toBeGreaterThan(30_000);
  expect(written({ capacity: 21, rate: 0.7 }, admitted)['ratelimit-policy']).toBe('"default";q=21;w=30');
});

test('the limiter that refuses takes over the legacy headers', () => {
  const earlier = written({ capacity: 1, rate: 1 }, admitted);
  const refused = { allowed: false, remaining: 7, retryAfterMs: 1000, resetAfterMs: 2000 };
  expect(written({ capacity: 9, rate: 1 }, refused, { earlier })).toMatchObject({
    'x-ratelimit-limit': '9',
    'x-ratelimit-remaining': '7',
  });
});
