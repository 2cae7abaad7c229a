import { once } from 'node:events';
import { allOf, RateLimitError, TokenBucket } from 'atomic-bucket';
import { expect, test, vi } from 'vitest';
import { runScript } from '../support/process.js';
import { IOREDIS } from './support/clients.js';
import { connect, describeRedis, hourly, limiterOn, times, useServers } from './support/setup.js';
import { stopTime } from './support/time.js';

// The rules that all limiters share are tested with the rest of waiting. These are what the script adds.
describeRedis('waiting on Redis', () => {
  const server = useServers();

  /** Two instances on one drained key, and a log of when each wait ended. */
  async function drained(options) {
    const time = stopTime(await connect(IOREDIS, server.current.port));
    const name = expect.getState().currentTestName;
    const [here, there] = [0, 1].map(() => limiterOn(time.client, { name, ...options }));
    await here.consume('k', here.capacity);
    const start = performance.now();
    const ended = {};
    const wait = (label, cost = 1, { on = here, ...more } = {}) => {
      const controller = new AbortController();
      on.acquire('k', cost, { signal: controller.signal, ...more }).then(
        () => Object.assign(ended, { [label]: performance.now() - start }),
        (reason) => Object.assign(ended, { [label]: reason }),
      );
      return () => controller.abort('aborted');
    };
    /** Moves time in steps, so that Redis answers between timers. */
    const run = async (ms, stepMs = 100) => {
      for (let passed = 0; passed < ms; passed += stepMs) {
        await time.settle();
        vi.advanceTimersByTime(stepMs);
      }
      await time.settle();
    };
    return { ...time, here, there, wait, ended, run };
  }

  test("a large cost gets its turn, ahead of another instance's later waiters and of consume", async () => {
    const { wait, there, run, ended } = await drained({ capacity: 5, rate: 10 });
    wait('A', 5);
    await run(200);
    wait('B', 1, { on: there });
    expect((await there.consume('k')).allowed).toBe(false);
    await run(500, 20);
    expect(ended).toEqual({ A: 500, B: 600 });
  });

  test('a turn concerns one limit of one key, and ends with its last waiter', async () => {
    const { wait, there, run, settle } = await drained({ capacity: 5, rate: 10 });
    const abort = wait('A', 5);
    await run(200);
    const others = [there.consume('k'), there.consume('other'), there.forKey('k', hourly(1)).consume()];
    expect((await Promise.all(others)).map(({ allowed }) => allowed)).toEqual([false, true, true]);
    abort();
    await settle();
    expect((await there.consume('k', 2)).allowed).toBe(true);
  });

  test("the turn of an instance that has died lapses within 100 ms of its waiter's time", async () => {
    const { wait, there, settle } = await drained({ capacity: 5, rate: 10 });
    wait('A', 5);
    await settle();
    vi.clearAllTimers();
    vi.advanceTimersByTime(500);
    expect((await there.consume('k')).allowed).toBe(false);
    vi.advanceTimersByTime(100);
    expect((await there.consume('k')).allowed).toBe(true);
  });

  test.each([false, true])('waiters go as a quota comes back, with rolling at %s', async (rolling) => {
    const { wait, run, ended } = await drained({ quota: 2, per: 500, rolling });
    for (const label of 'ABC') wait(label);
    await run(1000);
    expect(ended).toEqual({ A: 500, B: 500, C: 1000 });
  });

  test("a waiter follows another instance's pause and reset", async () => {
    const { wait, there, run, settle, ended } = await drained({ capacity: 5, rate: 1 });
    wait('A');
    await settle();
    await there.pause('k', 5000);
    await run(2000);
    expect(ended).toEqual({});
    await there.reset('k');
    await run(1000);
    expect(ended.A).toBeLessThanOrEqual(3000);
  });

  test('a wait that cannot be met is refused at once, and takes nothing', async () => {
    const { wait, here, run, settle, ended } = await drained({ capacity: 3, rate: 1 });
    wait('tooLarge', 4);
    wait('tooLong', 2, { timeoutMs: 1999 });
    await settle();
    wait('inTime', 2, { timeoutMs: 2100 });
    await run(2000);
    expect(ended.tooLarge).toBeInstanceOf(RateLimitError);
    expect(ended).toMatchObject({
      tooLarge: { retryAfterMs: Infinity, code: 'ERR_LIMIT_COST' },
      tooLong: { retryAfterMs: 2000, code: 'ERR_LIMIT_TIMEOUT' },
      inTime: 2000,
    });
    expect(here.stats()).toMatchObject({ allowed: 2, denied: 2, waiting: 0 });
  });

  test("a refusal's retryAfterMs includes this instance's waiters", async () => {
    const { wait, here, settle } = await drained({ capacity: 5, rate: 1 });
    wait('A', 4);
    wait('B', 3);
    await settle();
    expect([(await here.consume('k')).retryAfterMs, here.stats().waiting]).toEqual([8000, 2]);
  });

  test('maxQueue holds for waits through allOf', async () => {
    const { here, settle } = await drained({ ...hourly(1), maxQueue: 2 });
    const both = allOf(here.forKey('k'), new TokenBucket(hourly(100)));
    const codes = [];
    for (let call = 0; call < 50; call++) both.acquire().catch(({ code }) => codes.push(code));
    await settle();
    expect(codes).toEqual(Array(48).fill('ERR_LIMIT_QUEUE_FULL'));
  });

  test('500 waits on an allOf with tokens to spare take about 8 script runs', async () => {
    const client = await connect(IOREDIS, server.current.port);
    const api = limiterOn(client, hourly(1000));
    await api.peek('k');
    const runs = vi.spyOn(client, 'evalsha');
    const both = allOf(api.forKey('k'), new TokenBucket(hourly(1000)));
    await times(500, () => both.acquire());
    expect(runs.mock.calls.length).toBeLessThanOrEqual(10);
  });

  test("under 'deny', a wait through allOf is refused at once when Redis is away", async () => {
    const client = await connect(IOREDIS, server.current.port);
    const api = limiterOn(client, { ...hourly(5), whenUnavailable: 'deny' });
    await api.peek('k');
    await client.quit();
    const local = new TokenBucket(hourly(5));
    await expect(allOf(api.forKey('k'), local).acquire()).rejects.toMatchObject({
      code: 'ERR_LIMIT_UNAVAILABLE',
    });
    expect(local.getAvailableTokens()).toBeGreaterThanOrEqual(4);
  });

  test('closing the client after the last wait is no failure to report', async () => {
    const client = await connect(IOREDIS, server.current.port);
    const onError = vi.fn();
    const api = limiterOn(client, { capacity: 1, rate: 50, onError });
    await times(3, () => api.acquire('k'));
    client.disconnect();
    await once(client, 'end');
    await new Promise(setImmediate);
    expect(onError).not.toHaveBeenCalled();
  });

  test('a pending wait keeps the process alive, and neither a lease nor a long timeoutMs does', async () => {
    const { stdout } = await runScript(`
      import { RedisTokenBucket } from 'atomic-bucket/redis';
      import { Redis } from 'ioredis';
      const client = new Redis('${server.current.url}');
      const lease = { tokens: 2, maxAgeMs: 3_600_000 };
      const api = new RedisTokenBucket({ client, name: 'alive', capacity: 2, rate: 10, whenUnavailable: 'allow', onError() {}, timeoutMs: 3_600_000, lease });
      await api.consume('leased');
      await api.acquire('k', 2);
      api.acquire('k').then(() => console.log('done'));
      await api.getAvailableTokens('k');
      client.disconnect();
    `);
    expect(stdout).toBe('done\n');
  });
});
