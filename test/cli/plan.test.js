import { expect, test } from 'vitest';
import { plan } from '../../src/cli/plan.ts';
import { runScript } from '../support/process.js';

const data = (args) => JSON.parse(plan([...args.split(' '), '--json']));

test('recommends 75% of the peak, a fifth of that as the burst, and each node its share', () => {
  expect(data('--peak 2000 --nodes 5')).toMatchObject({
    rate: 1500,
    capacity: 300,
    perNode: { rate: 300, capacity: 60 },
    uneven: { rate: 210, capacity: 42 },
  });
  expect(data('--peak 2000')).not.toHaveProperty('perNode');
});

test.each([
  ['1001', 750, 150],
  ['10', 7.5, 1],
  ['1.1', 0.825, 1],
])('rounds down, but never to an empty bucket, at a peak of %s', (peak, rate, capacity) => {
  expect(data(`--peak ${peak}`)).toMatchObject({ rate, capacity });
});

test('the line of code that it prints makes that limiter', async () => {
  const [line] = plan(['--peak', '2000']).match(/const .*/);
  const script = `import { TokenBucket } from 'atomic-bucket';\n${line}\nconsole.log(limiter.capacity + '/' + limiter.rate);`;
  expect((await runScript(script)).stdout).toBe('300/1500\n');
});

test.each([
  ['--nodes 2', '--peak is required'],
  ['--peak 2,000', '--peak must be a number above 0; got "2,000"'],
  ['--peak 0', '--peak must be a number above 0'],
  ['--peak 1e12', 'rate must be from'],
  ['--peak 10 --nodes 1.5', '--nodes must be a whole number'],
  ['--peak 10 --node 2', "'--node'"],
])('refuses %s', (args, message) => {
  expect(() => data(args)).toThrow(message);
});
