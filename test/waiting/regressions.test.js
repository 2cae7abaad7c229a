// Inputs to which 0.1.0 gave a wrong answer.
import { allOf, KeyedTokenBucket, LockedTokenBucket, Pacer, TokenBucket } from 'atomic-bucket';
import { expect, test, vi } from 'vitest';
import { IOREDIS } from '../redis/support/clients.js';
import { connect, describeRedis, hourly, limiterOn, times, useServers } from '../redis/support/setup.js';
import { keyed, play, single } from '../support/buckets.js';
import { otherCopy } from '../support/threads.js';
import { download } from './support/download.js';
import { follow } from './support/kinds.js';
import { fakeTime, manualTime, redisTime } from './support/time.js';

/** Two sharers of 100 a second each make 100 calls a second, which give up after 500 ms. Gives each second's starts. */
async function overload(time, sharers) {
  const { wait, granted } = follow(time);
  const made = [];
  for (let step = 0; step < 60; step++) {
    made.push(sharers.flatMap((on) => Array.from({ length: 5 }, () => wait(1, { on }))));
    for (const each of made[step - 10] ?? []) each.abort();
    await time.run(50, 10);
  }
  return [1, 2].map((second) => granted().filter((ms) => Math.floor(ms / 1000) === second).length);
}

function expectAbout100(counts) {
  for (const count of counts) expect(Math.abs(count - 100)).toBeLessThanOrEqual(2);
}

test('two threads whose waits have deadlines keep the rate under overload', async () => {
  const time = fakeTime();
  const bucket = new TokenBucket({ capacity: 10, rate: 100 });
  expectAbout100(await overload(time, [bucket, otherCopy.TokenBucket.attach(bucket.share())]));
});

test('an allOf that stalls between its takes, and loses the race, mints no tokens by its undo', () => {
  const time = manualTime();
  const a = new TokenBucket({ capacity: 5, rate: 1, ...time.options });
  const b = new TokenBucket({ ...hourly(1), ...time.options });
  const [otherA, otherB] = [a, b].map((bucket) => otherCopy.TokenBucket.attach(bucket.share()));
  const [gate] = b[Symbol.for('atomic-bucket.charge.2')](1).gates;
  const decide = gate.decide.bind(gate);
  const passed = [];
  gate.decide = (cost, attempt) => {
    if (attempt.takes) {
      time.advance(5000);
      passed.push(otherA.tryAcquire(5), otherB.tryAcquire());
    }
    return decide(cost, attempt);
  };
  expect([allOf(a, b).tryAcquire([5, 1]), passed]).toEqual([false, [true, true]]);
  expect(a.getAvailableTokens()).toBe(0);
});

test('an allOf wait gets its turn beside a loop on one of its members', async () => {
  const time = manualTime();
  const [bucket, other] = [0, 1].map(() => new TokenBucket({ capacity: 1, rate: 10, ...time.options }));
  const { loop, wait, starts } = follow(time, bucket);
  loop();
  await time.run(40);
  wait(1, { on: allOf(bucket, other), timeoutMs: 1000 });
  await time.run(200);
  expect(starts).toEqual([200]);
});

test('a stream on a total of 10 MB/s, and one also under 1 MB/s, get 9 and 1', async () => {
  const { bucket: total, clock } = single({ capacity: 256_000, rate: 1e7, initialTokens: 0 });
  const user = new TokenBucket({ capacity: 64_000, rate: 1e6, initialTokens: 0, clock });
  const downloads = [download(total), download(allOf(user, total))];
  await play(clock, 1000, 1);
  expect(downloads.map(({ bytes }) => (bytes / 1e6).toFixed(1))).toEqual(['9.0', '1.0']);
});

test('after the event loop has been blocked, at most 11 of 10 a second start in any second', async () => {
  const time = fakeTime();
  const { waitMany, granted } = follow(time, new TokenBucket(1, 10));
  waitMany(30);
  await time.settle();
  time.stall(1000);
  await time.run(3000);
  const inSecondFrom = (start) => granted().filter((ms) => ms >= start && ms <= start + 1000).length;
  expect([granted().length, Math.max(...granted().map(inSecondFrom))]).toEqual([30, 11]);
});

test("a key's pause holds the waits that were queued before it", async () => {
  const time = manualTime();
  const table = new KeyedTokenBucket({ capacity: 1, rate: 10, ...time.options });
  const { waitMany, starts } = follow(time, table.forKey('key'));
  table.tryAcquire('key');
  waitMany(5);
  table.pause('key', 1000);
  await time.run(1500, 100);
  expect(starts).toEqual([1100, 1200, 1300, 1400, 1500]);
});

test('refunds by calls that have run bring the queue forward', async () => {
  const time = manualTime();
  const bucket = new TokenBucket({ capacity: 500, rate: 500, ...time.options });
  const { waitMany, starts } = follow(time, bucket);
  for (const { ended } of waitMany(100, 500)) ended.then(() => bucket.refund(450));
  await time.run(9900, 100);
  expect(starts).toEqual(Array.from({ length: 100 }, (_, index) => index * 100));
});

test('pauses of some keys cost no other key its cancelled reservation', () => {
  const { table } = keyed({ capacity: 1, rate: 1, maxKeys: 10_000 });
  for (const ms of [86_400_000, 3_600_000]) for (let key = 0; key < 100; key++) table.pause(key, ms);
  const others = Array.from({ length: 1000 }, (_, index) => `other ${index}`);
  for (const key of others) table.reserve(key).cancel();
  expect(others.filter((key) => table.getAvailableTokens(key) !== 1)).toEqual([]);
});

test('a pacer at 10,000 a second keeps its rate inside an allOf', async () => {
  const time = fakeTime();
  const { starts } = follow(time, allOf(new Pacer({ rate: 10_000 }), new TokenBucket(1e6, 1e6))).loop();
  await time.run(500, 1);
  expect(starts.length / 5000).toBeCloseTo(1, 3);
});

test('an abort among 50,000 waiters, after a refund, asks the limit nothing', () => {
  const { bucket } = single({ capacity: 1, rate: 1, initialTokens: 0 });
  const [one, rest] = [new AbortController(), new AbortController()];
  for (let call = 0; call < 50_000; call++)
    bucket.acquire(1, { signal: (call === 25_000 ? one : rest).signal }).catch(() => {});
  bucket.refund();
  const decide = vi.spyOn(bucket[Symbol.for('atomic-bucket.charge.2')](1).gates[0], 'decide');
  one.abort();
  expect([decide.mock.calls.length, bucket.stats().waiting]).toEqual([0, 49_998]);
  rest.abort();
});

test('a limiter holds 200,000 waiters over all its keys, and refuses the next at once', async () => {
  const { table } = keyed({ ...hourly(1), maxKeys: 1000 });
  const controller = new AbortController();
  const ignore = () => {};
  for (let call = 0; call < 200_100; call++)
    table.acquire(call % 100, 1, { signal: controller.signal }).catch(ignore);
  table.tryAcquire('another');
  await expect(table.acquire('another')).rejects.toMatchObject({
    code: 'ERR_LIMIT_QUEUE_FULL',
    message: 'The queue is full: 200000 calls are waiting on this limiter',
  });
  expect(table.stats().waiting).toBe(200_000);
  controller.abort('over');
});

test('allOf refuses an object that only looks like a limiter, by name', () => {
  const lookalike = {
    capacity: 1,
    rate: 1,
    per: 1000,
    tryAcquire() {},
    consume() {},
    acquire() {},
    refund() {},
  };
  for (const member of [lookalike, new LockedTokenBucket(1, 1)])
    expect(() => allOf(member)).toThrow(/^limiter 1 must be a TokenBucket/);
});

describeRedis('on Redis', () => {
  const server = useServers();
  const newClient = () => connect(IOREDIS, server.current.port);

  test('two instances whose waits have deadlines keep the rate under overload', async () => {
    const time = redisTime(await newClient());
    const limiters = [0, 1].map(() =>
      limiterOn(time.options.client, { name: 'overload', capacity: 10, rate: 100 }),
    );
    await Promise.all(limiters.map((limiter) => limiter.peek('key')));
    expectAbout100(
      await overload(
        time,
        limiters.map((limiter) => limiter.forKey('key')),
      ),
    );
  });

  test("an allOf's undo in Redis, after a slow reply, mints no tokens", async () => {
    const time = redisTime(await newClient());
    const key = limiterOn(time.options.client, { capacity: 5, rate: 1 }).forKey('key');
    const local = new TokenBucket(hourly(1));
    await key.peek();
    const { store } = key[Symbol.for('atomic-bucket.charge.2')](1).gates[0].host;
    const decide = store.decide.bind(store);
    const passed = [];
    vi.spyOn(store, 'decide').mockImplementationOnce(async (...call) => {
      const verdicts = await decide(...call);
      time.advance(5000);
      passed.push((await key.consume(5)).allowed, local.tryAcquire());
      return verdicts;
    });
    expect([(await allOf(key, local).consume([5, 1])).allowed, passed]).toEqual([false, [true, true]]);
    expect(await key.getAvailableTokens()).toBe(0);
  });

  test('500 waits on an allOf with tokens to spare take no more round trips than without it', async () => {
    const client = await newClient();
    const key = limiterOn(client, hourly(2000)).forKey('key');
    await key.peek();
    const runs = vi.spyOn(client, 'evalsha');
    const runsFor = async (limiter) => {
      runs.mockClear();
      await times(500, () => limiter.acquire());
      return runs.mock.calls.length;
    };
    expect(await runsFor(key)).toBeLessThanOrEqual(10);
    expect(await runsFor(allOf(key, new TokenBucket(hourly(1000))))).toBeLessThanOrEqual(10);
  });

  test("under 'deny', with Redis away, an allOf refuses a wait at once", async () => {
    const client = await newClient();
    const key = limiterOn(client, { ...hourly(5), whenUnavailable: 'deny' }).forKey('key');
    await key.peek();
    await client.quit();
    const local = new TokenBucket(hourly(5));
    const waiting = allOf(key, local).acquire(1, { timeoutMs: 600_000 });
    await expect(waiting).rejects.toMatchObject({ code: 'ERR_LIMIT_UNAVAILABLE' });
    await vi.waitUntil(() => local.getAvailableTokens() >= 4);
  });

  test('a maxQueue of 2 refuses 48 of 50 waits through an allOf', async () => {
    const time = redisTime(await newClient());
    const key = limiterOn(time.options.client, { ...hourly(1), maxQueue: 2 }).forKey('key');
    await key.consume();
    const { waitMany, starts } = follow(time, allOf(key, new TokenBucket(hourly(100))));
    waitMany(50);
    await time.settle();
    expect(starts).toEqual(['waiting', 'waiting', ...Array(48).fill('ERR_LIMIT_QUEUE_FULL')]);
  });

  test('an abort among 100,000 waiters sends nothing, even if it is the first', async () => {
    const client = await newClient();
    const time = redisTime(client);
    const limiter = limiterOn(time.options.client, hourly(1));
    await limiter.consume('key');
    const controllers = [0, 1].map(() => new AbortController());
    for (let call = 0; call < 100_000; call++)
      limiter.acquire('key', 1, { signal: controllers[call % 50_000 === 0 ? 0 : 1].signal }).catch(() => {});
    await time.settle();
    await time.settle();
    const runs = vi.spyOn(client, 'evalsha');
    controllers[0].abort();
    await time.settle();
    expect([runs.mock.calls.length, limiter.stats().waiting]).toEqual([0, 99_998]);
    controllers[1].abort('over');
  });
});
