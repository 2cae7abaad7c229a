import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseLimit } from '../../src/core/limit.ts';
import { stepsPerToken } from '../../src/core/steps.ts';
import { Table } from '../reference/model/limiter.js';
import { max, nanoseconds, TOKEN, wholeMs } from '../reference/model/units.js';
import { readVectors, replay, take } from './vectors.js';

const DAY = 86_400_000;
const TEN_YEARS = 3653 * DAY;

/** A decimal of up to four digits, from 10^least to 10^(most + 1). */
const decimal = (least, most) =>
  fc
    .tuple(
      fc.integer({ min: 1000, max: 9999 }),
      fc.integer({ min: least, max: most }),
      fc.integer({ min: 1, max: 4 }),
    )
    .map(([digits, power, kept]) => Number(Number(`${digits}e${power - 3}`).toPrecision(kept)));

const limits = fc
  .record({
    capacity: decimal(0, 11).map(Math.round),
    rate: fc.noBias(decimal(-8, 17)),
    per: fc.constantFrom(1, 250, 1000, 1000, 60_000, 3_600_000, DAY, 365 * DAY),
  })
  .filter(({ rate, per }) => rate / per >= 1 / (365 * DAY) && rate / per <= 1e7);

const calls = fc.array(
  fc.record({
    verb: fc.constantFrom('consume', 'consume', 'consume', 'consume', 'refund', 'penalize'),
    share: fc.oneof(decimal(-4, -1), fc.constantFrom(0, 1, 1.5)),
    whole: fc.boolean(),
    fills: fc.oneof(decimal(-5, -1), fc.constantFrom(0, 0, 2)),
  }),
  { minLength: 10, maxLength: 40 },
);

function expectWithin(actual, [least, most], what) {
  expect(actual, what).toBeGreaterThanOrEqual(least * (1 - 1e-11));
  expect(actual, what).toBeLessThanOrEqual(most * (1 + 1e-11));
}

/** Awkward amounts are rounded, so an answer may be that of any bucket within `steps` of the model's. */
async function followModel({ bucket, advance }, limit, idleMs, script, { scale, steps }) {
  const time = { now: 0n };
  const model = new Table(limit, time, scale).gate('key');
  const within = (measure) => {
    const ends = [-steps, steps].map((error) => {
      const state = model.look();
      state.spent += error * model.table.step;
      return measure(state);
    });
    return [Math.min(...ends), Math.max(...ends)];
  };
  const { capacity } = model.rule;
  let now = idleMs;
  await advance(idleMs);
  for (const { verb, share, whole, fills } of script) {
    const ms = Math.min(Math.round((fills * limit.capacity * limit.per) / limit.rate), TEN_YEARS - now);
    now += ms;
    await advance(ms);
    time.now += nanoseconds(ms);
    const tokens = share * limit.capacity;
    const cost = whole ? Math.ceil(tokens) : Number(tokens.toPrecision(4));
    if (verb !== 'consume') {
      if (bucket[verb] === undefined) continue;
      await bucket[verb](cost);
      model[verb](cost);
      continue;
    }
    const decision = await bucket.consume(cost);
    const room = capacity - model.amountOf(cost);
    if (cost > limit.capacity) expect(decision).toMatchObject({ allowed: false, retryAfterMs: Infinity });
    else if (decision.allowed) {
      if (cost > 0) expect(model.look().spent - steps * model.table.step).toBeLessThanOrEqual(room);
      expect(decision.retryAfterMs).toBe(0);
      model.take(cost);
    } else {
      expect(model.look().spent + (steps - 1n) * model.table.step).toBeGreaterThan(room);
      expectWithin(
        decision.retryAfterMs,
        within((state) => wholeMs(state.timeUntil(room))),
        'retryAfterMs',
      );
    }
    expectWithin(
      decision.remaining,
      within(({ spent }) => Number(max(capacity - spent, 0n) / TOKEN)),
      'remaining',
    );
    expectWithin(
      decision.resetAfterMs,
      within((state) => wholeMs(state.timeUntil(0n))),
      'resetAfterMs',
    );
  }
}

/** A limiter's own bucket counts in steps that suit its limit, and is exact to within one of them. */
const toOneStep = (limit) => ({ scale: stepsPerToken(parseLimit(limit)), steps: 1n });

/**
 * The answers that every bucket must give. `make(limit)` gives `{ bucket, advance(ms) }` on a clock that stands
 * still; any call may answer by promise. `lacks` names the verbs that the bucket does not have.
 * `precision(limit)` gives the `scale`, in steps a token, and how many `steps` an answer may be from the exact one.
 */
export function describeBehaviour(name, make, { lacks = [], runs = 300, precision = toOneStep } = {}) {
  const drained = async (limit) => {
    const made = await make(limit);
    expect(await take(made.bucket, limit.capacity)).toBe(true);
    return made;
  };
  const testWith = (verb) => (lacks.includes(verb) ? () => {} : test);

  describe(`${name} behaves as a bucket`, () => {
    test('starts full, gives its capacity and then refills', async () => {
      const { bucket, advance } = await make({ capacity: 5, rate: 2 });
      expect(await bucket.consume(2)).toEqual({
        allowed: true,
        remaining: 3,
        retryAfterMs: 0,
        resetAfterMs: 1000,
      });
      expect(await bucket.consume(4)).toEqual({
        allowed: false,
        remaining: 3,
        retryAfterMs: 500,
        resetAfterMs: 1000,
      });
      await advance(60_000);
      expect(await bucket.getAvailableTokens()).toBe(5);
    });

    test('a tie is allowed, and not a moment sooner', async () => {
      for (const [capacity, rate, ms] of [
        [3, 3, 1000],
        [3, 0.3, 10_000],
        [1, 1 / 60, 60_000],
        [7, 7, 1000],
      ]) {
        const { bucket, advance } = await drained({ capacity, rate });
        await advance(ms - 1);
        expect(await bucket.consume(capacity)).toMatchObject({ allowed: false, retryAfterMs: 1 });
        await advance(1);
        expect(await take(bucket, capacity)).toBe(true);
      }
    });

    test('a cost of 0 is allowed and takes nothing', async () => {
      const { bucket } = await drained({ capacity: 1, rate: 1 });
      expect(await bucket.consume(0)).toEqual({
        allowed: true,
        remaining: 0,
        retryAfterMs: 0,
        resetAfterMs: 1000,
      });
    });

    test('part tokens are not dropped', async () => {
      const { bucket, advance } = await drained({ capacity: 10, rate: 3000 });
      let taken = 0;
      for (let tick = 0; tick < 2500; tick++) {
        await advance(0.4);
        const tokens = await bucket.getAvailableTokens();
        if (await take(bucket, tokens)) taken += tokens;
      }
      expect(taken).toBe(3000);
    });

    test('the interval is not rounded', async () => {
      const { bucket, advance } = await drained({ capacity: 1e9, rate: 3e8 });
      await advance(1000);
      expect(await bucket.getAvailableTokens()).toBe(3e8);
    });

    test('nothing is granted early', async () => {
      const { bucket, advance } = await drained({ capacity: 6, rate: 6, per: 'minute' });
      await advance(5001);
      expect((await bucket.consume()).retryAfterMs).toBe(4999);
      await advance(4998);
      expect((await bucket.consume()).retryAfterMs).toBe(1);
      await advance(1);
      expect(await take(bucket)).toBe(true);
    });

    test('ten costs of 0.1 fit in 1, and the eleventh does not', async () => {
      const { bucket } = await make({ capacity: 1, rate: 1, per: 'hour' });
      for (let call = 0; call < 10; call++) expect(await take(bucket, 0.1)).toBe(true);
      expect(await bucket.consume(0.1)).toMatchObject({ allowed: false, retryAfterMs: 360_000 });
    });

    test('a cost is read to 15 digits', async () => {
      const { bucket } = await make({ capacity: 0.3, rate: 1 });
      if (bucket.peek) expect((await bucket.peek(0.1 + 0.2)).allowed).toBe(true);
      expect(await take(bucket, 0.1 + 0.2)).toBe(true);
    });

    test('a cost equal to the capacity fits, even between two steps', async () => {
      const { bucket } = await make({ capacity: 1 / 3, rate: 1 });
      expect([await take(bucket, 1 / 3), await take(bucket, 1e-9)]).toEqual([true, false]);
    });

    test('a denial is not charged', async () => {
      const { bucket } = await make({ capacity: 10, rate: 1, per: 10_000 });
      const waits = [];
      for (const cost of [8, 5, 1_000_000, 1e308, 2]) waits.push((await bucket.consume(cost)).retryAfterMs);
      expect(waits).toEqual([0, 30_000, Infinity, Infinity, 0]);
    });

    test('a long period is kept to the millisecond', async () => {
      const { bucket, advance } = await drained({ capacity: 5, rate: 5, per: 365 * DAY });
      await advance(10);
      expect((await bucket.consume()).retryAfterMs).toBe(6_307_199_990);
    });

    test.each([0, 1e-13, 5e-324, Infinity, NaN, -1, '10', undefined])(
      'the rate %s is refused',
      async (rate) => {
        const making = (async () => make({ capacity: 1, rate }))();
        await expect(making).rejects.toThrow(typeof rate === 'number' ? RangeError : TypeError);
        await expect(making).rejects.toThrow(/^rate must be/);
      },
    );

    test.each([-1, NaN, Infinity, '1', null, 1n])(
      'the cost %s is refused and changes nothing',
      async (cost) => {
        const { bucket } = await make({ capacity: 2, rate: 1 });
        const taking = take(bucket, cost);
        await expect(taking).rejects.toThrow(typeof cost === 'number' ? RangeError : TypeError);
        await expect(taking).rejects.toThrow(/^cost must be .*; got /);
        expect(await bucket.getAvailableTokens()).toBe(2);
      },
    );

    testWith('refund')('a refund stops at the capacity', async () => {
      const { bucket } = await drained({ capacity: 5, rate: 1 });
      await bucket.refund(2);
      expect(await bucket.getAvailableTokens()).toBe(2);
      await bucket.refund(1e300);
      expect([await take(bucket, 5), await take(bucket)]).toEqual([true, false]);
    });

    testWith('penalize')('a penalty goes into debt, and a reset clears it', async () => {
      const { bucket } = await make({ capacity: 5, rate: 1 });
      await bucket.penalize(8);
      expect(await bucket.consume()).toEqual({
        allowed: false,
        remaining: 0,
        retryAfterMs: 4000,
        resetAfterMs: 8000,
      });
      await bucket.reset();
      expect(await bucket.getAvailableTokens()).toBe(5);
    });

    testWith('penalize')('a debt too deep to hold is refused', async () => {
      const { bucket } = await make({ capacity: 5, rate: 1 });
      await expect((async () => bucket.penalize(1e300))()).rejects.toThrow(RangeError);
      expect(await bucket.getAvailableTokens()).toBe(5);
    });

    testWith('pause')('pauses end at the latest deadline, never the sum', async () => {
      const { bucket, advance } = await make({ capacity: 5, rate: 1 });
      for (const ms of [20_000, 20_000, 5000]) await bucket.pause(ms);
      expect(await bucket.consume()).toMatchObject({ allowed: false, retryAfterMs: 21_000 });
      await advance(21_000);
      expect([await take(bucket), await take(bucket)]).toEqual([true, false]);
    });

    testWith('reconfigure')('a lowered limit holds at once', async () => {
      const { bucket, advance } = await make({ capacity: 5, rate: 5 });
      bucket.reconfigure({ capacity: 1, rate: 1 });
      expect([await take(bucket), await take(bucket)]).toEqual([true, false]);
      await advance(1000);
      expect(await take(bucket)).toBe(true);
    });

    test("gives the answers of Go's limiter", async () => {
      const scenarios = readVectors('bucket').filter(({ steps }) =>
        steps.every(([, verb]) => !lacks.includes(verb) || verb === 'tryAcquire'),
      );
      expect(scenarios.length).toBeGreaterThan(15);
      for (const { steps, ...limit } of scenarios) await replay(await make(limit), steps);
    });

    test('matches exact arithmetic over all rates and ten years', async () => {
      const idle = fc.oneof(
        fc.constant(0),
        fc.integer({ min: 0, max: 3600 }).map((days) => days * DAY + 1),
      );
      const property = fc.asyncProperty(limits, idle, calls, async (limit, idleMs, script) =>
        followModel(await make(limit), limit, idleMs, script, precision(limit)),
      );
      await fc.assert(property, { seed: 20_270_102, numRuns: runs });
    });

    test.each([1e10, 7_777_777.7, 3, 0.3])(
      'at %s a second, rounding does not build up in ten years',
      async (rate) => {
        const capacity = 1e12;
        const { bucket, advance } = await drained({ capacity, rate });
        // At the highest rates the bucket fills between calls, so the last refill is what is measured.
        const ms = Math.min(TEN_YEARS, Math.floor((capacity / rate) * 500));
        await advance(TEN_YEARS - ms);
        let taken = await bucket.getAvailableTokens();
        await take(bucket, taken);
        taken = 0;
        for (let part = 0; part < 100; part++) {
          await advance(ms / 100);
          const tokens = await bucket.getAvailableTokens();
          if (await take(bucket, tokens)) taken += tokens;
        }
        expect(Math.abs(taken - (rate * ms) / 1000)).toBeLessThanOrEqual(1 + taken * 1e-9);
      },
    );
  });
}
