import { Agent } from 'node:http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { fields, send, standings, statuses } from './support/client.js';
import { startProgram, targetsIn } from './support/programs.js';

describe('examples/worker-server.mjs', () => {
  async function start() {
    const env = { PORT: '0', ADMIN_PORT: '0', THREADS: '2', TRUST_PROXY: 'loopback' };
    const { printed } = startProgram(process.execPath, ['examples/worker-server.mjs'], env);
    const output = await printed(/admin listens.*\n/);
    const threads = targetsIn(output, 'thread \\d');
    const [admin] = targetsIn(output, 'admin');
    const change = (name, limit) =>
      send(admin, { method: 'PUT', path: `/limits/${name}`, body: JSON.stringify(limit) });
    /** Sends `count` requests at once, over 32 connections to each thread. Resolves with the bodies of the 200s. */
    async function load(count, client) {
      const agent = new Agent({ keepAlive: true, maxSockets: 32 });
      onTestFinished(() => agent.destroy());
      const replies = await Promise.all(
        Array.from({ length: count }, (_, index) => send(threads[index % 2], { agent, from: client(index) })),
      );
      expect(replies.filter(({ status }) => status !== 200 && status !== 429)).toEqual([]);
      return replies.filter(({ status }) => status === 200).map(({ body }) => body);
    }
    return { printed, threads, admin, change, load };
  }

  test("threads share a client's limit, which outlives them", async () => {
    const { printed, threads, admin, change, load } = await start();
    const sharesPort =
      process.platform === 'linux' &&
      process.versions.node.localeCompare('22.12', 'en', { numeric: true }) > 0;
    expect(new Set(threads.map(({ port }) => port)).size).toBe(sharesPort ? 1 : 2);
    // A token each 100 s: none is added before the test's time limit.
    await change('client', { rate: 0.01 });
    await printed(/limit client changed from .*"rate":10\b.* to .*"rate":0\.01\b/);
    expect(await load(400, () => '192.0.2.1')).toHaveLength(100);
    const { body } = await send(admin, { path: '/metrics' });
    expect(body).toContain('atomic_bucket_allowed_total{limiter="site"} 100\n');
    expect(body).toContain('atomic_bucket_denied_total{limiter="client"} 300\n');

    for (const index of [0, 1]) {
      await send(admin, { method: 'DELETE', path: `/threads/${index}` });
      await printed(new RegExp(`thread ${index} died.*\nthread ${index} listens`));
    }
    expect(await load(20, () => '192.0.2.1')).toEqual([]);
    expect(await load(20, () => '192.0.2.2')).toHaveLength(20);
  });

  test("under load from many clients, the 200s of all threads match the site's bound", async () => {
    const { change, load } = await start();
    const answeringThreads = new Set(await load(64, () => '198.51.100.1'));
    expect(answeringThreads.size).toBe(2);
    expect((await change('site', { capacity: -1 })).status).toBe(400);
    await change('site', { capacity: 500, rate: 0.5 });
    const started = performance.now();
    const admitted = await load(1500, (index) => `192.0.2.${index % 250}`);
    expect(admitted.length).toBeGreaterThanOrEqual(500);
    expect(admitted.length).toBeLessThanOrEqual(500 + (0.5 * (performance.now() - started)) / 1000);
  });
});

test('examples/gateway.mjs limits by route, plan and customer, and counts failed logins only', async () => {
  const { printed } = startProgram(process.execPath, ['examples/gateway.mjs'], { PORT: '0' });
  const [gateway] = targetsIn(await printed(/gateway listens.*\n/), 'gateway');
  const call = (key, path) => ({ path, headers: { 'x-api-key': key } });
  const standing = async (key) => {
    const { body, headers } = await send(gateway, call(key, '/api/orders'));
    expect(body).toBe('GET /api/orders\n');
    return [fields(headers['ratelimit-policy']).burst.q, standings(headers).burst.r];
  };
  expect(await standing('key-pro')).toEqual([50, 49]);
  expect(await standing('key-acme')).toEqual([200, 199]);
  expect(await statuses(gateway, [call('guess', '/api/orders')])).toEqual([401]);

  const report = (key) => call(key, '/reports/sales');
  const reports = ['key-pro', 'key-acme', 'key-pro', 'key-free'].map(report);
  expect(await statuses(gateway, reports)).toEqual([200, 200, 200, 429]);
  expect(await statuses(gateway, Array(6).fill(call('key-free', '/api/orders')))).toEqual([
    200, 200, 200, 200, 200, 429,
  ]);

  const logins = (count, body) =>
    Array(count).fill({ method: 'POST', path: '/login', headers: { 'content-type': 'text/plain' }, body });
  expect(await statuses(gateway, logins(8, 'open sesame'))).toEqual(Array(8).fill(200));
  expect(await statuses(gateway, logins(6, 'wrong'))).toEqual([401, 401, 401, 401, 401, 429]);
});
