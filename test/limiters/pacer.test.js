import { Pacer } from 'atomic-bucket';
import { expect, test } from 'vitest';
import { onManualClock, play, settle, track } from '../support/buckets.js';
import { readVectors, replay } from '../support/vectors.js';

const make = (options) => onManualClock(Pacer, options);

test("gives the answers of Guava's limiter", async () => {
  const scenarios = readVectors('pacer');
  expect(scenarios).toHaveLength(15);
  for (const { steps, ...options } of scenarios) await replay(make(options), steps);
});

test('spaces calls evenly, saves no burst, and makes the next caller pay', () => {
  const { bucket: pacer, advance } = make({ rate: 10 });
  advance(60_000);
  expect([pacer.tryAcquire(50), pacer.tryAcquire()]).toEqual([true, false]);
  expect([pacer.reserve().waitMs, pacer.reserve().waitMs]).toEqual([5000, 5100]);
  expect(pacer.reserve(1, { timeoutMs: 5199 })).toMatchObject({ ok: false, waitMs: 5200 });
  expect(pacer.stats()).toEqual({ allowed: 3, denied: 2, waiting: 0 });
});

test('steady polling at 90% of the rate is all admitted after three warm-up periods', () => {
  const { bucket: pacer, clock } = make({ rate: 100, warmupMs: 3000 });
  const refusedAt = [];
  for (; clock.now() < 15_000; clock.advance(1000 / 90)) if (!pacer.tryAcquire()) refusedAt.push(clock.now());
  expect(refusedAt.length).toBeGreaterThan(10);
  expect(refusedAt.at(-1)).toBeLessThan(9000);
});

test('waiters that move up during the warm-up go at the pace of their new places', async () => {
  const startTimes = async (cancelled) => {
    const { bucket: pacer, clock } = make({ rate: 10, warmupMs: 4000 });
    const controller = new AbortController();
    const times = [];
    pacer.tryAcquire();
    for (let wait = 0; wait < cancelled; wait++)
      pacer.acquire(1, { signal: controller.signal }).catch(() => {});
    for (let wait = 0; wait < 30; wait++) pacer.acquire().then(() => times.push(clock.now()));
    controller.abort();
    for (await settle(); times.length < 30; await settle()) clock.advance(10);
    return times;
  };
  expect(await startTimes(25)).toEqual(await startTimes(0));
});

test('a pause refuses callers and delays those waiting', () => {
  const { bucket: pacer, advance } = make({ rate: 10 });
  pacer.pause(1000);
  pacer.pause(500);
  expect(pacer.tryAcquire()).toBe(false);
  expect([pacer.reserve().waitMs, pacer.reserve().waitMs]).toEqual([1000, 1100]);
  advance(1200);
  expect(pacer.tryAcquire()).toBe(true);
});

test('a new rate keeps the warm-up period', () => {
  const changed = make({ rate: 1, warmupMs: 4000 }).bucket;
  const fresh = make({ rate: 10, warmupMs: 4000 }).bucket;
  changed.reconfigure({ rate: 10 });
  for (let call = 0; call < 50; call++) expect(changed.reserve().waitMs).toBe(fresh.reserve().waitMs);
  expect(String(changed)).toBe('Pacer { rate: 10 per 1000 ms }');
});

test('refuses what a pacer does not have', () => {
  expect(() => new Pacer({ rate: 1, capacity: 5 })).toThrow(/Unknown option 'capacity'/);
  expect(() => new Pacer({ rate: 1, warmupMs: -1 })).toThrow(/^warmupMs must be/);
  expect(() => new Pacer({ rate: 1 }).reconfigure({ capacity: 5 })).toThrow(TypeError);
  expect(() => new Pacer({ rate: 1 }).reconfigure({ rate: 1e9 })).toThrow(
    /^rate 1000000000 per 1000 ms is too far/,
  );
  expect(() => new Pacer({ rate: 1 }).reserve(1e300)).toThrow(RangeError);
});

test.each([
  [1000, 10],
  [10, 1000],
])('from %s to %s a second under load, the warm-up still takes its period', async (from, to) => {
  const { bucket: pacer, clock } = make({ rate: from, warmupMs: 3000 });
  const starts = [];
  const controller = new AbortController();
  for (let wait = 0; wait < 4 * to; wait++)
    pacer.acquire(1, { signal: controller.signal }).then(
      () => starts.push(clock.now()),
      () => {},
    );
  pacer.reconfigure({ rate: to });
  await play(clock, 4000, 1);
  controller.abort();
  // The first call ran at the old rate, and the share of the warm-up that it did stays done.
  const done = 1 / (3 * from);
  const spared = 1.5 * to * (1 - (1 - 2 * done) ** 2);
  // Half the period's steady calls fit in a whole warm-up, and then comes a second at the full rate.
  expect(Math.abs(starts.length - (2.5 * to + spared))).toBeLessThanOrEqual(2);
  expect(starts[1]).toBeGreaterThanOrEqual(2500 / to);
});

test('a reservation cancelled late starts no two waiters together', async () => {
  const { bucket: pacer, clock } = make({ rate: 1 });
  const reservation = pacer.reserve(10);
  const waits = [1, 1, 1].map((cost) => track(pacer.acquire(cost), clock));
  await play(clock, 9900);
  reservation.cancel();
  await play(clock, 2000, 100);
  expect(waits.map(({ at }) => at)).toEqual([9900, 10_900, 11_900]);
});
