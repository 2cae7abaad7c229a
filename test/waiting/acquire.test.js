import { AsyncLocalStorage } from 'node:async_hooks';
import { getEventListeners } from 'node:events';
import { KeyedTokenBucket, RateLimitError, TokenBucket } from 'atomic-bucket';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { collectGarbage, keyed, play, settle, single, track } from '../support/buckets.js';
import { runScript } from '../support/process.js';
import { otherCopy, seeded } from '../support/threads.js';
import { manualTime } from './support/time.js';

afterEach(() => vi.useRealTimers());

function keyBucket(options) {
  const { table, ...rest } = keyed(options);
  return { ...rest, bucket: table.forKey('key') };
}

function ownLimit({ maxQueue, ...limit }) {
  const { table, ...rest } = keyed({ capacity: 20, rate: 7, maxQueue });
  return { ...rest, bucket: table.forKey('key', limit) };
}

describe.each([
  ['a single bucket', single],
  ['a key', keyed],
  ["a key's bucket", keyBucket],
  ['a key with its own limit', ownLimit],
])('waiting on %s', (_, make) => {
  function drained(options) {
    const made = make({ capacity: 1, rate: 1, ...options });
    made.bucket.tryAcquire(options?.capacity);
    const wait = (cost, options) => track(made.bucket.acquire(cost, options), made.clock);
    const abortable = (cost) => {
      const controller = new AbortController();
      return Object.assign(wait(cost, { signal: controller.signal }), {
        abort: () => controller.abort('gone'),
      });
    };
    return { ...made, wait, abortable };
  }
  const times = (waits) => waits.map(({ at }) => at);

  test('a large waiter is not starved, and tryAcquire does not jump ahead', async () => {
    const { bucket, clock, wait } = drained({ capacity: 5 });
    const waits = [wait(5)];
    for (const ms of [500, 1000, 1000]) {
      await play(clock, ms);
      expect(bucket.tryAcquire()).toBe(false);
      waits.push(wait(1));
    }
    await play(clock, 6000, 500);
    expect(times(waits)).toEqual([5000, 6000, 7000, 8000]);
  });

  test('a wait ends at its nanosecond', async () => {
    const { clock, wait } = drained({ rate: 10_000 });
    const waiter = wait();
    await play(clock, 0.099999);
    expect(waiter.state).toBe('pending');
    await play(clock, 0.000001);
    expect(waiter.state).toBe('granted');
  });

  test('a cost above the capacity fails at once, every way', async () => {
    const { bucket } = make({ capacity: 3, rate: 1 });
    await expect(bucket.acquire(4)).rejects.toMatchObject({ name: 'RateLimitError', retryAfterMs: Infinity });
    expect(bucket.reserve(4)).toMatchObject({ ok: false, waitMs: Infinity });
    expect([bucket.acquireSync(4), bucket.tryAcquire(4), bucket.acquireSync(3)]).toEqual([
      false,
      false,
      true,
    ]);
  });

  test('a wait that is due at its very deadline is granted, and one due later is refused at once', async () => {
    const { bucket, clock, wait } = drained();
    const waits = [wait(1, { timeoutMs: 999 }), wait(1, { timeoutMs: 1000 }), wait(1, { timeoutMs: 1999 })];
    expect(bucket.acquireSync(1, { timeoutMs: 1999 })).toBe(false);
    waits.push(...[2 ** 31, 2 ** 53 - 1, Infinity].map((timeoutMs) => wait(1, { timeoutMs })));
    await play(clock, 4000, 1000);
    expect(times(waits)).toEqual([undefined, 1000, undefined, 2000, 3000, 4000]);
    expect([waits[0].error.retryAfterMs, waits[2].error.retryAfterMs]).toEqual([1000, 2000]);
    expect(waits[0].error.message).toBe('The wait would be 1000 ms, and timeoutMs is 999');
  });

  test.each([100, 0])('a queue of %s refuses the rest at once', async (maxQueue) => {
    const { bucket } = make({ capacity: 1, rate: 1, maxQueue });
    const controller = new AbortController();
    const waits = Array.from({ length: 1000 }, () => track(bucket.acquire(1, { signal: controller.signal })));
    await settle();
    const counts = ['granted', 'pending', 'rejected'].map(
      (state) => waits.filter((wait) => wait.state === state).length,
    );
    expect(counts).toEqual([1, maxQueue, 999 - maxQueue]);
    expect(waits[999].error).toMatchObject({
      retryAfterMs: (maxQueue + 1) * 1000,
      message: `The queue is full: maxQueue is ${maxQueue}`,
    });
    controller.abort();
  });

  test('an abort rejects with its reason and moves later waiters up', async () => {
    const { clock, wait, abortable } = drained({ capacity: 5 });
    const waits = [abortable(5), wait(1), abortable(3), wait(2)];
    await play(clock, 1500);
    waits[2].abort();
    waits[0].abort();
    await play(clock, 2000, 500);
    expect(times(waits)).toEqual([undefined, 1500, undefined, 3000]);
    expect(waits[0].error).toBe('gone');
  });

  test('a signal that has already fired takes nothing', async () => {
    const { bucket } = make({ capacity: 1, rate: 1 });
    await expect(bucket.acquire(1, { signal: AbortSignal.abort('early') })).rejects.toBe('early');
    expect(bucket.getAvailableTokens()).toBe(1);
  });

  test('a reservation goes ahead of waiters, and an abort after it loses no tokens', async () => {
    const { bucket, clock, wait, abortable } = drained();
    const first = abortable();
    expect(bucket.reserve().waitMs).toBe(1000);
    const last = wait();
    first.abort();
    await play(clock, 2000, 1000);
    expect(last.at).toBe(2000);
  });

  test('a cancelled reservation returns its tokens once, unless another is behind it', async () => {
    const { bucket, clock, wait } = drained();
    const [first, second] = [bucket.reserve(), bucket.reserve()];
    first.cancel();
    expect(bucket.consume().retryAfterMs).toBe(3000);
    const waiter = wait();
    second.cancel();
    second.cancel();
    await play(clock, 2000, 1000);
    expect([waiter.at, second.waitMs, bucket.consume().retryAfterMs]).toEqual([2000, 2000, 1000]);
  });

  test('an abort does not uncover a pause', () => {
    const { bucket, abortable } = drained({ capacity: 10 });
    const waiter = abortable(10);
    bucket.pause(5000);
    waiter.abort();
    expect(bucket.consume().retryAfterMs).toBeGreaterThanOrEqual(6000);
  });

  test('neither an abort nor a refund lets a call through a pause', async () => {
    const { bucket, clock, abortable } = drained({ capacity: 5 });
    const waiter = abortable(5);
    await play(clock, 4000);
    bucket.pause(20_000);
    waiter.abort();
    bucket.refund(3);
    expect(bucket.tryAcquire()).toBe(false);
  });

  test('a reservation cancelled late moves waiters up no further than the bound allows', async () => {
    const { bucket, clock } = make({ capacity: 5, rate: 1 });
    const reservation = bucket.reserve(5);
    const waits = [5, 5].map((cost) => track(bucket.acquire(cost), clock));
    await play(clock, 4900);
    reservation.cancel();
    await play(clock, 5100, 100);
    expect(times(waits)).toEqual([4900, 9900]);
  });

  test('a waiter whose tokens are there goes as soon as those ahead have left', async () => {
    const { clock, wait, abortable } = drained({ capacity: 5 });
    const waits = [abortable(5), abortable(4), wait(2)];
    await play(clock, 2000);
    waits[0].abort();
    await settle();
    expect(waits[2].state).toBe('pending');
    waits[1].abort();
    await settle();
    expect(waits[2].at).toBe(2000);
  });

  test('a wait that would fit the capacity but for rounding is not refused', async () => {
    const { bucket, clock } = make({ capacity: 0.3, rate: 0.3 });
    const waits = [0, 1].map(() => track(bucket.acquire(0.1 + 0.2), clock));
    await play(clock, 1000);
    expect(times(waits)).toEqual([0, 1000]);
  });

  test('bad options are refused, and take nothing', async () => {
    const { bucket } = make({ capacity: 1, rate: 1 });
    await expect(bucket.acquire(-1)).rejects.toThrow(RangeError);
    await expect(bucket.acquire(1, { timeoutMs: NaN })).rejects.toThrow(/^timeoutMs must be/);
    await expect(bucket.acquire(1, { timeout: 5 })).rejects.toThrow(/Unknown option 'timeout'/);
    await expect(bucket.acquire(1, { priority: Infinity })).rejects.toThrow(/^priority must be finite/);
    await expect(bucket.acquire(1, null)).rejects.toThrow(/^options must be an object/);
    await expect(bucket.acquire(1, { signal: {} })).rejects.toThrow(/^signal must be/);
    await expect(bucket.acquire(1, new AbortController().signal)).rejects.toThrow(/such as { signal }/);
    expect(() => bucket.reserve(1, { signal: new AbortController().signal })).toThrow(TypeError);
    expect(() => bucket.pause(Infinity)).toThrow(/^ms must be/);
    expect(bucket.getAvailableTokens()).toBe(1);
  });
});

test.each([single, keyed])('a new rate speeds up or slows those already waiting', async (make) => {
  const { bucket, clock } = make({ capacity: 1, rate: 1 });
  const waits = Array.from({ length: 4 }, () => track(bucket.acquire(), clock));
  bucket.reconfigure({ rate: 10 });
  await play(clock, 200, 100);
  bucket.reconfigure({ rate: 0.5 });
  await play(clock, 2000, 100);
  expect(waits.map(({ at }) => at)).toEqual([0, 100, 200, 2200]);
});

test('40 jobs that each pause for 20 s stall the pool for 20 s, and nobody runs meanwhile', async () => {
  const { bucket, clock } = single({ capacity: 40, rate: 10 });
  const waits = Array.from({ length: 42 }, () => track(bucket.acquire(), clock));
  for (let job = 0; job < 40; job++) bucket.pause(20_000);
  waits.push(track(bucket.acquire(), clock));
  await play(clock, 21_000, 100);
  expect(waits.slice(39).map(({ at }) => at)).toEqual([0, 20_100, 20_200, 20_300]);
});

test("one key's pause and full queue hold up no other key", async () => {
  const { table, clock } = keyed({ capacity: 1, rate: 1, maxQueue: 1 });
  const waits = ['a', 'a', 'b', 'b'].map((key) => track(table.acquire(key), clock));
  table.pause('a', 2000);
  await play(clock, 3000, 1000);
  expect(waits.map(({ at }) => at)).toEqual([0, 3000, 0, 1000]);
});

test('waiters who are due, but whose timer is late, do not fill the queue', async () => {
  const time = manualTime();
  const bucket = new TokenBucket({ capacity: 5, rate: 1, initialTokens: 0, maxQueue: 1, ...time.options });
  const waits = [track(bucket.acquire())];
  otherCopy.TokenBucket.attach(bucket.share()).refund(2);
  waits.push(track(bucket.acquire()));
  await settle();
  expect(waits.map(({ state }) => state)).toEqual(['granted', 'granted']);
});

test('a long wait sleeps in few naps, on one timer for all who share it', () => {
  vi.useFakeTimers();
  const bucket = new TokenBucket({ capacity: 1, rate: 1, per: 'hour', initialTokens: 0 });
  const controller = new AbortController();
  for (let call = 0; call < 100; call++) track(bucket.acquire(1, { signal: controller.signal }));
  let naps = 0;
  for (; bucket.stats().waiting === 100; naps++) {
    expect(vi.getTimerCount()).toBe(1);
    vi.advanceTimersToNextTimer();
  }
  expect(naps).toBeLessThan(80);
  controller.abort();
});

test('stats count each wait once, by how it ended', async () => {
  const { bucket, clock } = single({ capacity: 1, rate: 10 });
  const controller = new AbortController();
  const calls = [
    [1],
    [1],
    [2],
    [1, { timeoutMs: 0 }],
    [1, { timeoutMs: 250 }],
    [1, { signal: controller.signal }],
  ];
  for (const call of calls) track(bucket.acquire(...call));
  expect(bucket.stats()).toEqual({ allowed: 1, denied: 2, waiting: 3 });
  controller.abort();
  bucket.penalize(1);
  await play(clock, 300, 50);
  expect(bucket.stats()).toEqual({ allowed: 2, denied: 3, waiting: 0 });
});

test('1,000 waits aborted in any order leave no debt, no timer and no listener', async () => {
  vi.useFakeTimers();
  const random = seeded(11);
  const bucket = new TokenBucket({ capacity: 10, rate: 1, initialTokens: 0 });
  const controllers = Array.from({ length: 1000 }, () => new AbortController());
  const waits = controllers.map(({ signal }) => bucket.acquire(0.1 + 9 * random(), { signal }));
  expect(vi.getTimerCount()).toBe(1);
  for (const left = [...controllers]; left.length > 0; ) left.splice(random() * left.length, 1)[0].abort();
  expect((await Promise.allSettled(waits)).every(({ status }) => status === 'rejected')).toBe(true);
  expect([bucket.consume().retryAfterMs, vi.getTimerCount()]).toEqual([1000, 0]);
  expect(controllers.flatMap(({ signal }) => getEventListeners(signal, 'abort'))).toEqual([]);
});

test('10,000 waits share one listener on their signal, and remove it when served', async () => {
  const { bucket, clock } = single({ capacity: 1, rate: 1000 });
  const { signal } = new AbortController();
  const waits = Array.from({ length: 10_000 }, () => bucket.acquire(1, { signal }));
  expect(getEventListeners(signal, 'abort')).toHaveLength(1);
  clock.advance(10_000);
  await Promise.all(waits);
  expect(getEventListeners(signal, 'abort')).toHaveLength(0);
});

test('a waiter resumes in its own async context, and nothing keeps a finished one alive', async () => {
  const storage = new AsyncLocalStorage();
  const bucket = new TokenBucket({ capacity: 1e6, rate: 1000, initialTokens: 0 });
  bucket.share();
  const controller = new AbortController();
  const contexts = [];
  const waitIn = (context) => {
    contexts.push(new WeakRef(context));
    return storage.run(context, async () => {
      await bucket.acquire(20);
      return storage.getStore().name;
    });
  };
  const names = Promise.all([waitIn({ name: 'first' }), waitIn({ name: 'second' })]);
  const lasting = track(bucket.acquire(1e6, { signal: controller.signal }));
  expect(await names).toEqual(['first', 'second']);
  await collectGarbage();
  expect(lasting.state).toBe('pending');
  expect(contexts.map((context) => context.deref())).toEqual([undefined, undefined]);
  controller.abort();
});

test('a shared table that has had a wait is freed', async () => {
  const waitOnce = async () => {
    const table = new KeyedTokenBucket({ capacity: 1, rate: 1000 });
    const memory = new WeakRef(table.share().state.memory.buffer);
    await Promise.all([table.acquire('key'), table.acquire('key'), table.acquire('key')]);
    return memory;
  };
  const memory = await waitOnce();
  await vi.waitUntil(() => collectGarbage().then(() => memory.deref() === undefined), {
    timeout: 20_000,
    interval: 300,
  });
});

test('an idle key keeps no queue', async () => {
  const { table, clock } = keyed({ capacity: 1, rate: 100, maxKeys: 100_000 });
  const waitOnKeys = async (from) => {
    for (let index = 0; index < 20_000; index++) table.acquire(from + (index >> 1));
    clock.advance(10);
    expect(table.stats().waiting).toBe(0);
    await collectGarbage();
    return process.memoryUsage().heapUsed;
  };
  const before = await waitOnKeys(0);
  expect((await waitOnKeys(1e6)) - before).toBeLessThan(1e6);
});

test("the other build's errors are RateLimitErrors too", async () => {
  await expect(new otherCopy.TokenBucket(1, 1).acquire(2)).rejects.toBeInstanceOf(RateLimitError);
  expect(new Error('other') instanceof RateLimitError).toBe(false);
});

describe('a process', () => {
  const script = (body) =>
    runScript(`import { TokenBucket } from 'atomic-bucket';\n${body}`, { timeout: 20_000 });

  test('is not held open by a bucket that is refilling', async () => {
    const { stdout } = await script(`
      const bucket = new TokenBucket({ capacity: 10, rate: 1, per: 'hour' });
      bucket.share();
      for (let call = 0; call < 6; call++) await bucket.acquire();
      await bucket.acquire(10, { signal: AbortSignal.timeout(1) }).catch(() => console.log('done'));`);
    expect(stdout).toBe('done\n');
  });

  test('is held open by a wait', async () => {
    const { stdout } = await script(`
      const start = performance.now();
      const bucket = new TokenBucket(2, 2);
      for (let call = 0; call < 3; call++) await bucket.acquire();
      console.log(String(performance.now() - start));`);
    expect(Number(stdout)).toBeGreaterThanOrEqual(500);
  });
});
