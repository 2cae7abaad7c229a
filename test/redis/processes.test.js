import { expect, test } from 'vitest';
import { runScript } from '../support/process.js';
import { IOREDIS } from './support/clients.js';
import { connect, describeRedis, limiterOn, times, useServers } from './support/setup.js';

const PROCESSES = 4;
// A full second of tokens, so that none overflows when a loaded machine stalls all four.
const limit = { capacity: 2000, rate: 2000 };

/** Waits for the others, hammers one key, and prints what it was allowed and when, on the server's clock. */
const contender = (url, options) => `
  import { RedisTokenBucket } from 'atomic-bucket/redis';
  import { Redis } from 'ioredis';
  const client = new Redis('${url}');
  const api = new RedisTokenBucket({ client, whenUnavailable: 'throw', timeoutMs: 30_000, ...${JSON.stringify(options)} });
  const serverMs = async () => (await client.time()).reduce((seconds, us) => seconds * 1000 + us / 1000);
  if ((await client.incr('arrived')) === ${PROCESSES}) await client.rpush('go', ...Array(${PROCESSES}).fill(1));
  await client.blpop('go', 0);
  const from = await serverMs();
  const stopAt = performance.now() + 1000;
  await Promise.all(Array.from({ length: 16 }, async () => {
    while (performance.now() < stopAt) {
      await api.consume('k');
      await new Promise(setImmediate);
    }
  }));
  console.log(JSON.stringify({ ...api.stats(), from, to: await serverMs() }));
  client.disconnect();
`;

describeRedis('four processes on one key', () => {
  const server = useServers();

  test.each([
    ['without a lease', undefined],
    ['with a lease', { tokens: 10, maxAgeMs: 30_000 }],
  ])('%s they never pass the bound, and come within a fiftieth of it', async (name, lease) => {
    const { admin, port, url } = server.current;
    await admin.flushall();
    await limiterOn(await connect(IOREDIS, port), limit).getAvailableTokens('loads the script');
    const outputs = await times(PROCESSES, () => runScript(contender(url, { name, ...limit, lease })));
    const all = (field) => outputs.map(({ stdout }) => JSON.parse(stdout)[field]);
    const admitted = all('allowed').reduce((sum, count) => sum + count);
    const boundFor = (ms) => limit.capacity + (limit.rate * ms) / 1000;
    expect(Math.min(...all('denied'))).toBeGreaterThan(0);
    expect(admitted).toBeLessThanOrEqual(boundFor(Math.max(...all('to')) - Math.min(...all('from'))));
    expect(admitted).toBeGreaterThanOrEqual(
      0.98 * boundFor(Math.min(...all('to')) - Math.max(...all('from'))),
    );
  });
});
