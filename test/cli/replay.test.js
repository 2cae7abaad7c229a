import { ManualClock, Pacer } from 'atomic-bucket';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { comparisons, windowFor } from '../../src/cli/replay/algorithms.ts';
import { LimitedKeys } from '../../src/cli/replay/limited-keys.ts';
import { Tally } from '../../src/cli/replay/tally.ts';
import { Timeline } from '../../src/cli/replay/timeline.ts';
import { parseLimit } from '../../src/core/limit.ts';
import { times } from './support.js';

const SECOND = 1e6;
const SEEDED = { seed: 7, numRuns: 200 };
const sum = (values) => values.reduce((total, value) => total + value, 0);

const traffic = fc
  .array(fc.tuple(fc.nat(8), fc.constantFrom('a', 'b'), fc.constantFrom(0.5, 1, 3)), {
    minLength: 1,
    size: 'medium',
  })
  .map((steps) => {
    let time = 0;
    return steps.map(([gap, key, cost]) => {
      time += gap * 50_000;
      return { time, key, cost };
    });
  });

// Requests are 50 ms apart or more, so no two share a slice of the rolling window, and it is exact.
test.each([
  ['fixed window', (then, now) => Math.floor(then / SECOND) === Math.floor(now / SECOND)],
  ['sliding window', (then, now) => now - then < SECOND],
])('the %s answers as its definition does', (name, stillCounts) => {
  const property = fc.property(traffic, (requests) => {
    const { admit } = comparisons(parseLimit({ capacity: 9, rate: 4 }), 0).find((each) => each.name === name);
    const admitted = [];
    for (const request of requests) {
      const { time, key, cost } = request;
      const counted = admitted.filter((past) => past.key === key && stillCounts(past.time, time));
      const fits = sum(counted.map((past) => past.cost)) + cost <= 4;
      expect(admit(time, key, cost)).toBe(fits);
      if (fits) admitted.push(request);
    }
  });
  fc.assert(property, { ...SEEDED, numRuns: 30 });
});

test('a window keeps the average of a fractional rate', () => {
  expect(windowFor({ rate: 0.5, per: 1000 })).toEqual({ quota: 1, per: 2000 });
  expect(windowFor({ rate: 2.5, per: 60_000 })).toEqual({ quota: 3, per: 72_000 });
  expect(windowFor({ rate: 1, per: 0.01 })).toEqual({ quota: 100, per: 1 });
});

test('the leaky bucket answers as a Pacer for each key does', () => {
  const property = fc.property(traffic, (requests) => {
    const [leaky] = comparisons(parseLimit({ capacity: 3.5, rate: 4 }), 0);
    const clock = new ManualClock();
    const pacers = { a: new Pacer({ rate: 4, clock }), b: new Pacer({ rate: 4, clock }) };
    for (const { time, key, cost } of requests) {
      clock.advance(time / 1000 - clock.now());
      expect(leaky.admit(time, key, cost)).toBe(pacers[key].tryAcquire(cost));
    }
  });
  fc.assert(property, { ...SEEDED, numRuns: 30 });
});

test('the busiest second is the busiest that starts at any instant', () => {
  const property = fc.property(traffic, (requests) => {
    const tally = new Tally();
    for (const { time, cost } of requests) tally.add(time, cost);
    const from = (start) => requests.filter(({ time }) => time >= start && time < start + SECOND);
    const seconds = requests.map(({ time }) => from(time));
    expect(tally.busiest.requests).toBe(Math.max(...seconds.map((second) => second.length)));
    expect(tally.busiest.tokens).toBe(
      Math.max(...seconds.map((second) => sum(second.map(({ cost }) => cost)))),
    );
    expect(from(tally.busiest.start)).toHaveLength(tally.busiest.requests);
  });
  fc.assert(property, SEEDED);
});

test('the most limited keys stand out from more keys than can be counted', () => {
  const keys = new LimitedKeys(100);
  for (let at = 0; at < 20_000; at++) {
    keys.add(`once ${at}`);
    if (at % 10 === 0) keys.add('steady');
    if (at >= 19_000) keys.add('latecomer');
  }
  expect(keys.top(2)).toEqual([
    { key: 'steady', denied: 2000 },
    { key: 'latecomer', denied: 1000 },
  ]);
  expect(keys.top(Infinity).length).toBeLessThanOrEqual(100);
  expect(keys.size).toBeUndefined();
});

function timelineOf(instants) {
  const timeline = new Timeline(1);
  for (const time of instants) timeline.countsAt(time)[0]++;
  return timeline;
}

test.each([1, 70, 1300, 61_000, 9_000_000])(
  'with a request every %i ms, each is in its own column',
  (gap) => {
    const instants = times(30_000, (at) => 1.7e15 + at * gap * 1000);
    for (const most of [24, 120]) {
      const { start, step, series } = timelineOf(instants).columns(most);
      const expected = series[0].map(() => 0);
      for (const time of instants) expected[Math.floor((time - start) / step)]++;
      expect(series[0]).toEqual(expected);
      expect(expected.length).toBeLessThanOrEqual(most);
    }
  },
);

test('a stray time does not squeeze the chart', () => {
  const minute = times(60, (at) => 1.7e15 + at * SECOND);
  const { series, outside } = timelineOf([1.6e15, ...minute, 1.8e15]).columns(68);
  expect({ series, outside }).toEqual({ series: [times(60, () => 1)], outside: 2 });
});
