import fc from 'fast-check';
import { expect, test } from 'vitest';
import { TimeOrder } from '../../src/cli/input/time-order.ts';
import { jsonLines, logLine, read, times } from './support.js';

const YEAR_MS = 365 * 86_400_000;
const timesOf = ({ requests }) => requests.map(([ms]) => ms);

test("a whole second's requests are spread through it, in the log's order", async () => {
  const log = ['a', 'b', 'c', 'd'].map((client) => logLine(1, client)).join('') + logLine(0, 'e');
  const result = await read(log, { key: 'client', spread: true });
  expect(result.requests.map(([ms, key]) => `${key}${ms}`)).toEqual([
    'e0',
    'a1000',
    'b1250',
    'c1500',
    'd1750',
  ]);
  expect(result).toMatchObject({ spread: true, outOfOrder: 1, late: 0 });
});

test('finer stamps are played as they are', async () => {
  const result = await read(jsonLines([[0], [0], [1500]]), { spread: true });
  expect(timesOf(result)).toEqual([0, 0, 1500]);
  expect(result.spread).toBe(false);
});

test('a log within the reorder limit plays as its stable sort would', async () => {
  const shapes = fc.record({
    seed: fc.integer(),
    tick: fc.constantFrom(1, 1000),
    gap: fc.constantFrom(1, 70, 5000),
    reorder: fc.integer({ min: 1, max: 5000 }),
  });
  const property = fc.asyncProperty(shapes, async ({ seed, tick, gap, reorder }) => {
    const delays = fc.sample(fc.nat(reorder - 1), { seed, numRuns: 997 });
    const requests = times(12_000, (at) => [
      Math.floor(((at - delays[at % 997]) * gap) / tick) * tick,
      `k${at}`,
    ]);
    const options = { key: 'client', reorder, spread: true };
    const shuffled = await read(jsonLines(requests), options);
    const sorted = await read(jsonLines(requests.toSorted((a, b) => a[0] - b[0])), {
      ...options,
      reorder: 20_000,
    });
    expect(shuffled.late).toBe(0);
    expect(shuffled.requests.join()).toBe(sorted.requests.join());
  });
  await fc.assert(property, { seed: 7, numRuns: 15 });
});

test('a rare request too late to sort is still played, and counted', async () => {
  const result = await read(jsonLines([...times(9000, (at) => [at * 100]), [0]]), { reorder: 10 });
  expect(result.late).toBe(1);
  expect(timesOf(result)).toHaveLength(9001);
  expect(timesOf(result)).toEqual(timesOf(result).toSorted((a, b) => a - b));
});

test.each([
  ['newest first', times(9000, (at) => [-at * 100])],
  ['two servers, one after the other', times(12_000, (at) => [(at % 6000) * 100])],
])('a log of %s is sorted if it can be held, and else refused', async (_name, requests) => {
  const sorted = requests.map(([ms]) => ms + 0).sort((a, b) => a - b);
  expect(timesOf(await read(jsonLines(requests)))).toEqual(sorted);
  await expect(read(jsonLines(requests), { reorder: 10 })).rejects.toThrow(/not in time order.*--reorder/);
});

test.each([0, 1, 5000])('a stamp decades away at index %i is left out, and moves no other', async (index) => {
  const requests = times(9000, (at) => [at * 100]);
  for (const years of [-40, 70]) {
    const result = await read(jsonLines(requests.toSpliced(index, 0, [years * YEAR_MS])), { reorder: 10 });
    expect(timesOf(result)).toEqual(requests.flat());
    expect(result.unreadable).toMatchObject({ count: 1, first: { line: index + 1 } });
  }
});

test('a stamp a year ahead waits its turn, and makes no other late', async () => {
  const requests = times(9000, (at) => [at * 100]);
  const result = await read(jsonLines([[YEAR_MS], ...requests]), { reorder: 10 });
  expect(timesOf(result)).toEqual([...requests.flat(), YEAR_MS]);
});

test('a clock that never moves is refused before it fills memory', () => {
  const order = new TimeOrder({ reorder: 1, spread: true }, { play() {} }, () => {});
  expect(() => {
    for (let line = 1; line < 2_100_000; line++) order.add({ time: 0, key: '', cost: 1, line });
  }).toThrow('share one second');
});
