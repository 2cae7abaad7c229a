import { TokenBucket } from 'atomic-bucket';
import { describe, expect, test } from 'vitest';
import { captureWarnings, eventually, statuses } from './support/client.js';
import { frameworks } from './support/frameworks.js';
import { slow } from './support/limiters.js';

const thrower = (error) => () => {
  throw error;
};
const rejecter = (error) => () => Promise.reject(error);

describe.each(frameworks)('$name', ({ name, serve }) => {
  async function failure(options) {
    const { target, errors, handled } = await serve(options);
    expect(await statuses(target, 2)).toEqual([500, 500]);
    expect(handled).toEqual([]);
    expect(errors).toHaveLength(2);
    return errors[0];
  }

  describe.each([
    ['throws', thrower],
    ['rejects', rejecter],
  ])('a callback that %s', (_, failing) => {
    test.each([
      ['key', (key) => ({ ...slow(9), key })],
      ['cost', (cost) => ({ ...slow(9), cost })],
      ['skip', (skip) => ({ ...slow(9), skip })],
      ['limiter', (limiter) => ({ limiter })],
      ['limit', (limit) => ({ limit })],
      ['onLimited', (onLimited) => ({ ...slow(1), cost: 2, onLimited })],
    ])('in %s reaches the error handler', async (_, options) => {
      const error = new Error('broken');
      expect(await failure(options(failing(error)))).toBe(error);
    });

    test.each([undefined, 'route'])('with %s does not let the request through', async (thrown) => {
      expect((await failure({ ...slow(9), key: failing(thrown) })).message).toContain(String(thrown));
    });

    test('in refundWhen is reported, and refunds nothing', async () => {
      const warnings = captureWarnings();
      const { target, errors } = await serve({ ...slow(1), refundWhen: failing(new Error('too late')) });
      expect(await statuses(target, 2)).toEqual([200, 429]);
      const reports = () =>
        ['Hono', 'node:http', 'web'].includes(name) ? warnings : errors.map(({ message }) => message);
      await eventually(() => expect(reports()).toEqual([expect.stringContaining('too late')]));
    });
  });

  test.each([
    ['missing key', { ...slow(9), key: () => undefined }, TypeError, /^key must be/],
    [
      'missing key for one bucket',
      { limiter: new TokenBucket(1, 1), key: async () => null },
      TypeError,
      /^key must be/,
    ],
    ['missing cost', { ...slow(9), cost: () => undefined }, TypeError, /^cost must be/],
    ['negative cost', { ...slow(9), cost: () => -1 }, RangeError, /^cost must be/],
    ['missing limit', { limit: () => undefined }, TypeError, /^limit must be/],
    ['a number for a limit', { limit: () => 100 }, TypeError, /quota: 100/],
    ['missing limiter', { limiter: () => undefined }, TypeError, /^limiter must be/],
  ])('%s', async (_, options, type, message) => {
    const error = await failure(options);
    expect(error).toBeInstanceOf(type);
    expect(error.message).toMatch(message);
  });

  test('under dryRun, a failure lets the request through with one warning', async () => {
    const warnings = captureWarnings();
    const { target } = await serve({ ...slow(1), dryRun: true, key: async () => undefined });
    expect(await statuses(target, 2)).toEqual([200, 200]);
    expect(warnings).toEqual([expect.stringContaining('key must be')]);
  });

  test("under dryRun, an error with a status is still the app's answer", async () => {
    const error = Object.assign(new Error('unknown caller'), { status: 500 });
    expect(await failure({ ...slow(1), dryRun: true, key: thrower(error) })).toBe(error);
  });

  test('a misspelt option stops the server from starting', async () => {
    await expect(serve({ ...slow(1), maxWait: 5 })).rejects.toThrow("Unknown option 'maxWait'");
  });
});
