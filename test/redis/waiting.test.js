import { getEventListeners } from 'node:events';
import { RateLimitError } from 'atomic-bucket';
import { expect, test } from 'vitest';
import { runScript } from '../support/process.js';
import { IOREDIS } from './support/clients.js';
import { connect, describeRedis, limiterOn, times, useServers } from './support/setup.js';
import { stopTime } from './support/time.js';

describeRedis('waiting on Redis', () => {
  const server = useServers();

  /** Two instances on one drained key, and a log of when each wait ended. */
  async function drained(options) {
    const time = stopTime(await connect(IOREDIS, server.current.port));
    const name = expect.getState().currentTestName;
    const [here, there] = [0, 1].map(() => limiterOn(time.client, { name, ...options }));
    await here.consume('k', options.capacity);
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
    return { ...time, here, there, wait, ended };
  }

  test('large waiter starved: instances are served in the order of their bookings', async () => {
    const { wait, there, advance, ended } = await drained({ capacity: 5, rate: 1 });
    wait('A', 5);
    await advance(500);
    wait('B', 1, { on: there });
    await advance(1000);
    wait('C');
    await advance(1000);
    wait('D', 1, { on: there });
    await advance(10_000);
    expect(ended).toEqual({ A: 5000, B: 6000, C: 7000, D: 8000 });
  });

  test('consume does not jump ahead of a waiter', async () => {
    const { wait, there, advance } = await drained({ capacity: 5, rate: 1 });
    wait('A', 5);
    await advance(4000);
    expect(await there.consume('k')).toMatchObject({ allowed: false, retryAfterMs: 2000 });
  });

  test('a wait that cannot be met is refused at once, and books nothing', async () => {
    const { wait, here, advance, ended } = await drained({ capacity: 3, rate: 1 });
    wait('tooLarge', 4);
    wait('tooLong', 2, { timeoutMs: 1999 });
    wait('inTime', 2, { timeoutMs: 2000 });
    await advance(2000);
    expect(ended.tooLarge).toBeInstanceOf(RateLimitError);
    expect(ended).toMatchObject({
      tooLarge: { retryAfterMs: Infinity },
      tooLong: { retryAfterMs: 2000, message: 'The wait would be 2000 ms, and timeoutMs is 1999' },
      inTime: 2000,
    });
    expect(here.stats()).toEqual({ allowed: 2, denied: 2 });
  });

  test('huge timeout, and a wait longer than a timer can hold', async () => {
    const { wait, advance, ended } = await drained({ capacity: 1, rate: 1, per: 2 ** 30 });
    for (const timeoutMs of [2 ** 31, 2 ** 53 - 1, Infinity]) wait(timeoutMs, 1, { timeoutMs });
    await advance(2 ** 32);
    expect(Object.values(ended)).toEqual([2 ** 30, 2 ** 31, 3 * 2 ** 30]);
  });

  test('endless queue', async () => {
    const { wait, here, settle, advance, ended } = await drained({ capacity: 1, rate: 1, maxQueue: 100 });
    await here.reset('k');
    await times(1000, (index) => wait(index));
    await settle();
    const refused = Object.values(ended).filter((end) => /maxQueue/.test(end.message));
    expect([ended[0], refused.length, Object.keys(ended).length]).toEqual([0, 899, 900]);
    await advance(100_000);
    expect([ended[1], ended[100]]).toEqual([1000, 100_000]);
  });

  test('a cancel returns its tokens and moves later waiters up', async () => {
    const { wait, here, advance, ended } = await drained({ capacity: 5, rate: 1 });
    const [, cancelB, , cancelD] = [wait('A'), wait('B', 3), wait('C'), wait('D', 2), wait('E')];
    await advance(100);
    cancelB();
    await advance(100);
    cancelD();
    await advance(2800);
    expect(ended).toEqual({ A: 1000, B: 'aborted', C: 2000, D: 'aborted', E: 3000 });
    expect((await here.consume('k')).retryAfterMs).toBe(1000);
  });

  test.each([
    ['at the end', false],
    ['between two of ours', true],
  ])('a cancel is forfeited if another instance has booked behind it, %s', async (_, oursIsLast) => {
    const { wait, here, there, settle, advance, ended } = await drained({ capacity: 5, rate: 1 });
    const cancel = wait('A', 3);
    await settle();
    wait('B', 1, { on: there });
    await settle();
    if (oursIsLast) wait('C');
    await settle();
    cancel();
    await settle();
    expect((await here.consume('k')).retryAfterMs).toBe(oursIsLast ? 6000 : 5000);
    await advance(5000);
    expect(ended).toEqual({ A: 'aborted', B: 4000, ...(oursIsLast && { C: 5000 }) });
  });

  test('a cancel does not undo a pause', async () => {
    const { wait, here, there, settle } = await drained({ capacity: 5, rate: 1 });
    const cancel = wait('A', 5);
    await settle();
    await there.pause('k', 3000);
    cancel();
    await settle();
    expect((await here.consume('k')).retryAfterMs).toBeGreaterThanOrEqual(4000);
  });

  test('one signal ends many waits, booked or on their way, and all their tokens go back', async () => {
    const { here, settle } = await drained({ capacity: 5, rate: 1 });
    const controller = new AbortController();
    const { signal } = controller;
    const book = () => times(500, () => here.acquire('k', 1, { signal }).catch((reason) => reason));
    const booked = book();
    await settle();
    const onTheirWay = book();
    controller.abort('stop');
    expect(new Set([...(await booked), ...(await onTheirWay)])).toEqual(new Set(['stop']));
    await settle();
    expect((await here.consume('k')).retryAfterMs).toBe(1000);
    expect(getEventListeners(signal, 'abort')).toEqual([]);
    await expect(here.acquire('k', 1, { signal })).rejects.toBe('stop');
  });

  test('tokens granted to a call that was aborted on its way go back', async () => {
    const { wait, here, settle } = await drained({ capacity: 5, rate: 1 });
    await here.reset('k');
    wait('A', 3)();
    await settle();
    expect(await here.getAvailableTokens('k')).toBe(5);
  });

  test('bookings stand through a pause, and later ones wait behind it', async () => {
    const { wait, there, settle, advance, ended } = await drained({ capacity: 5, rate: 1 });
    wait('A');
    await settle();
    await there.pause('k', 10_000);
    wait('B');
    await advance(11_000);
    expect(ended).toEqual({ A: 1000, B: 11_000 });
  });

  test('waits follow reconfigure, those on their way too', async () => {
    const { wait, here, advance, ended } = await drained({ capacity: 5, rate: 1 });
    wait('A', 3);
    await advance(1000);
    wait('B');
    here.reconfigure({ rate: 4 });
    await advance(5000);
    expect(ended).toEqual({ A: 1500, B: 1750 });
  });

  test('a pending wait keeps the process alive, and neither a lease nor a long timeoutMs does', async () => {
    const { stdout } = await runScript(`
      import { RedisTokenBucket } from 'atomic-bucket/redis';
      import { Redis } from 'ioredis';
      const client = new Redis('${server.current.url}');
      const lease = { tokens: 2, maxAgeMs: 3_600_000 };
      const api = new RedisTokenBucket({ client, name: 'alive', capacity: 2, rate: 10, whenUnavailable: 'throw', timeoutMs: 3_600_000, lease });
      await api.consume('leased');
      await api.acquire('k', 2);
      api.acquire('k').then(() => console.log('done'));
      await api.getAvailableTokens('k');
      client.disconnect();
    `);
    expect(stdout).toBe('done\n');
  });
});
