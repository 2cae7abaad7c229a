// What can happen while waiters' takes are on their way to Redis and back.
import { allOf, TokenBucket } from 'atomic-bucket';
import { expect, test, vi } from 'vitest';
import { IOREDIS } from '../redis/support/clients.js';
import { startProxy } from '../redis/support/proxy.js';
import { connect, describeRedis, hourly, limiterOn, times, useServers } from '../redis/support/setup.js';
import { download } from './support/download.js';
import { follow } from './support/kinds.js';
import { redisTime } from './support/time.js';

describeRedis('rounds of takes', () => {
  const server = useServers();

  /** A limiter whose answers reach the waiters `link.delayMs` after Redis gave them. */
  async function make(options) {
    const time = redisTime(await connect(IOREDIS, server.current.port));
    const host = limiterOn(time.options.client, options);
    const key = host.forKey('key');
    await key.peek();
    const link = { delayMs: 0, takes: 0 };
    const { store } = key[Symbol.for('atomic-bucket.charge.2')](1).gates[0].host;
    const decide = store.decide.bind(store);
    store.decide = async (...call) => {
      const { delayMs } = link;
      link.takes++;
      const verdicts = await decide(...call);
      if (delayMs > 0) await new Promise((resolve) => setTimeout(resolve, delayMs));
      return verdicts;
    };
    return { ...time, ...follow(time, key), host, key, link };
  }

  test('grants that are read after a stall do not start together with new ones', async () => {
    const { link, waitMany, settle, stall, granted } = await make({ capacity: 1, rate: 10 });
    link.delayMs = 1;
    waitMany(30);
    await settle();
    link.delayMs = 0;
    stall(1000);
    await settle();
    await settle();
    expect(granted()).toEqual([1000]);
  });

  test.each(['pause', 'block'])("a grant on its way does not start during this thread's %s", async (verb) => {
    const { key, link, wait, settle, run, starts } = await make({ capacity: 1, rate: 10 });
    link.delayMs = 20;
    wait();
    await settle();
    link.delayMs = 0;
    await key[verb](200);
    await run(300);
    expect(starts).toEqual([verb === 'pause' ? 300 : 200]);
  });

  test('the grant of a waiter that has left goes to the next, or back to the limit', async () => {
    const { key, link, wait, settle, run, starts } = await make(hourly(3));
    link.delayMs = 20;
    const leaving = [wait(), wait(2)];
    await settle();
    wait();
    for (const each of leaving) each.abort();
    link.delayMs = 0;
    await run(20);
    expect([starts, await key.getAvailableTokens()]).toEqual([['aborted', 'aborted', 20], 2]);
  });

  test('a refund that overtakes a refusal counts at once', async () => {
    const { key, link, wait, settle, run, starts } = await make(hourly(1));
    await key.consume();
    link.delayMs = 20;
    wait();
    await settle();
    link.delayMs = 0;
    await key.refund();
    await run(20);
    expect(starts).toEqual([20]);
  });

  test('a small cost does not pass a large one in the same round', async () => {
    const { key, wait, run, starts } = await make({ capacity: 5, rate: 10 });
    await key.consume(2);
    for (const cost of [5, 1]) wait(cost);
    await run(300);
    expect(starts).toEqual([200, 300]);
  });

  test('a member in memory gets back what refused takes had borrowed, and its waiters go', async () => {
    const { key, link, wait, waitMany, settle, run, starts } = await make(hourly(1));
    const site = new TokenBucket({ capacity: 50, rate: 50 });
    await key.consume();
    link.delayMs = 20;
    waitMany(50, 1, { on: allOf(key, site) });
    await settle();
    wait(45, { on: site });
    await run(20);
    expect(starts.at(-1)).toBe(20);
  });

  test("slow keys with long queues do not crowd others out of a shared limit's rounds", async () => {
    const { host, link, waitMany, run, granted } = await make({ capacity: 1, rate: 5 });
    const site = host.forKey('site', { capacity: 1000, rate: 1000 });
    link.delayMs = 20;
    for (let user = 0; user < 20; user++) waitMany(20, 1, { on: allOf(host.forKey(user), site) });
    await run(1000, 10);
    expect(granted().length).toBeGreaterThanOrEqual(20 * 5);
  });

  test('a deadline waits for a first answer, but not for one that is overdue', async () => {
    const { link, wait, run, starts } = await make(hourly(5));
    link.delayMs = 30;
    wait(1, { timeoutMs: 5 });
    await run(30, 10);
    link.delayMs = 10_000;
    const late = wait(1, { timeoutMs: 200 });
    await run(200);
    expect([starts, late.refusedAt]).toEqual([[30, 'ERR_LIMIT_TIMEOUT'], 230]);
  });

  test('a long queue asks for little more than the tokens that come', async () => {
    const { link, waitMany, run, granted } = await make({ capacity: 1, rate: 50 });
    waitMany(1000);
    await run(100);
    link.takes = 0;
    await run(400);
    expect(granted()).toHaveLength(26);
    expect(link.takes).toBeLessThanOrEqual(20 * 5);
  });

  test('a stream keeps its rate over a 20 ms link', async () => {
    const { key, link, run } = await make({ capacity: 16_000, rate: 1e6 });
    link.delayMs = 20;
    const progress = download(key);
    await run(200, 4);
    const before = progress.bytes;
    await run(600, 4);
    expect((progress.bytes - before) / 600_000).toBeCloseTo(1, 1);
  });

  test('in real time, three instances on a slow link keep the bound and their order, and all finish', async () => {
    const { port } = await startProxy(server.current.port, { delayMs: 10 });
    const options = { name: 'real time', capacity: 5, rate: 500 };
    const hosts = await times(3, async () => limiterOn(await connect(IOREDIS, port), options));
    const start = performance.now();
    let taken = 0;
    const orders = await times(3, async (index) => {
      const order = [];
      await times(40, async (call) => {
        await hosts[index].acquire('key', 2);
        order.push(call);
        taken += 2;
        expect(taken).toBeLessThanOrEqual(5 + (performance.now() - start) / 2);
      });
      return order;
    });
    expect(orders).toEqual(Array(3).fill([...Array(40).keys()]));
    await vi.waitUntil(async () => (await hosts[0].consume('key')).allowed, { timeout: 30_000 });
  });
});
