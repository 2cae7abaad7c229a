import { expect, test } from 'vitest';
import { runNode } from './support/process.js';

async function runExample(name) {
  const { stdout, stderr } = await runNode([`examples/${name}.mjs`]);
  expect(stderr).toBe('');
  return stdout;
}

const numbersIn = (text, pattern) =>
  [...text.matchAll(pattern)].map((match) =>
    match.slice(1).map((digits) => Number(digits.replaceAll(',', ''))),
  );

test('the demonstration keeps the bound for each kind of bucket', async () => {
  const runs = numbersIn(
    await runExample('demo'),
    /([\d,]+) decisions a second\n +([\d,]+) admitted, against a bound of ([\d,]+)/g,
  );
  expect(runs).toHaveLength(5);
  for (const [, admitted, bound] of runs) {
    expect(admitted).toBeGreaterThan(0);
    expect(admitted).toBeLessThanOrEqual(bound);
  }
});

test('a Piscina pool shares one limit', async () => {
  const [[tasks, ms]] = numbersIn(await runExample('piscina-pool'), /^(\d+) tasks .* took (\d+) ms/g);
  expect(tasks).toBe(110);
  expect(ms).toBeGreaterThanOrEqual(1000);
});

test.concurrent('the API client uses most of a quota, never passes it, and outlasts a 429', async () => {
  const report = JSON.parse(await runExample('api-client'));
  expect(report).toMatchObject({ served: 200, overloaded: 1, overQuota: 0 });
  expect(report.percentOfQuotaUsed).toBeGreaterThan(75);
});

test.concurrent('the resilient client honours Retry-After, and then backs off', async () => {
  const replies = numbersIn(await runExample('resilient-client'), /(\d+) at (\d+) ms/g);
  expect(replies.map(([status]) => status)).toEqual([429, 503, 200]);
  expect(replies[1][1] - replies[0][1]).toBeGreaterThanOrEqual(990);
  expect(replies[2][1] - replies[1][1]).toBeGreaterThanOrEqual(490);
});
