// What a user's own tests do with the package. Jest and Vitest each run this, with and without jsdom.

/** `timers` is the runner's `jest` or `vi`. */
module.exports = function suite(
  { afterEach, expect, test, timers },
  { KeyedTokenBucket, Pacer, TokenBucket },
) {
  const HOUR = 3_600_000;
  const realSleep = (
    (start) => (ms) =>
      new Promise((resolve) => start(resolve, ms))
  )(setTimeout);

  /** Each gives a function that takes the one token that its limiter has in each `per`. */
  const takers = Object.entries({
    'a token bucket': (per) => single(new TokenBucket({ capacity: 1, rate: 1, per })),
    'a pacer': (per) => single(new Pacer({ rate: 1, per })),
    'a rolling window': (per) => single(new TokenBucket({ quota: 1, per, rolling: true })),
    'a key': (per) => single(new KeyedTokenBucket({ capacity: 1, rate: 1, per }).forKey('ann')),
  });
  function single(limiter) {
    return () => limiter.tryAcquire();
  }

  afterEach(() => {
    timers.useRealTimers();
  });

  for (const [name, make] of takers) {
    const madeAtModuleLevel = make(HOUR);

    test(`${name} made at module level follows fake timers`, () => {
      timers.useFakeTimers();
      expect([madeAtModuleLevel(), madeAtModuleLevel()]).toEqual([true, false]);
      timers.advanceTimersByTime(HOUR / 2);
      expect(madeAtModuleLevel()).toBe(false);
      timers.advanceTimersByTime(HOUR / 2);
      expect([madeAtModuleLevel(), madeAtModuleLevel()]).toEqual([true, false]);
    });

    test(`${name} follows the next test's fake timers, even if they move before it is used`, () => {
      timers.useFakeTimers();
      timers.advanceTimersByTime(HOUR);
      expect([madeAtModuleLevel(), madeAtModuleLevel()]).toEqual([true, false]);
    });

    test(`${name} made under fake timers follows the real clock afterwards`, async () => {
      timers.useFakeTimers();
      const take = make(20);
      expect([take(), take()]).toEqual([true, false]);
      timers.useRealTimers();
      await realSleep(30);
      take();
      await realSleep(30);
      expect(take()).toBe(true);
    });
  }

  const daily = new TokenBucket({ quota: 1, per: 'day' });
  test('a fixed window follows a fake date', () => {
    timers.useFakeTimers({ now: Date.UTC(new Date().getUTCFullYear() + 1, 5, 1, 23) });
    expect([daily.tryAcquire(), daily.tryAcquire()]).toEqual([true, false]);
    timers.advanceTimersByTime(HOUR);
    expect(daily.tryAcquire()).toBe(true);
  });

  const hourly = new TokenBucket({ capacity: 1, rate: 1, per: 'hour' });
  test('a wait ends when fake timers reach its time', async () => {
    timers.useFakeTimers();
    hourly.tryAcquire();
    let ended = false;
    hourly.acquire().then(() => {
      ended = true;
    });
    await timers.advanceTimersByTimeAsync(HOUR - 1000);
    expect(ended).toBe(false);
    await timers.advanceTimersByTimeAsync(1001);
    expect(ended).toBe(true);
  });

  test("the environment's own AbortSignal ends a wait", async () => {
    const bucket = new TokenBucket({ capacity: 1, rate: 1, per: 'hour' });
    bucket.tryAcquire();
    const controller = new AbortController();
    const wait = bucket.acquire(1, { signal: controller.signal });
    controller.abort('enough');
    await expect(wait).rejects.toBe('enough');
  });

  test('a promise is refused as a new limit, and changes nothing', () => {
    const bucket = new TokenBucket({ capacity: 1, rate: 1 });
    expect(() => bucket.reconfigure(Promise.resolve({ rate: 2 }))).toThrow(/promise/i);
    expect(bucket.rate).toBe(1);
  });

  test('a signal that is no AbortSignal is refused by name, and takes nothing', async () => {
    const bucket = new TokenBucket({ capacity: 1, rate: 1, per: 'hour' });
    await expect(async () => bucket.acquire(1, { signal: {} })).rejects.toThrow(/signal.*AbortSignal/);
    expect(bucket.tryAcquire()).toBe(true);
  });

  test('keys of any text and length stay apart', () => {
    const table = new KeyedTokenBucket({ capacity: 1, rate: 1, per: 'hour' });
    const keys = ['é', 'e', '鍵'.repeat(500), `${'鍵'.repeat(500)}!`];
    expect(keys.map((key) => table.tryAcquire(key))).toEqual([true, true, true, true]);
    expect(Array.from(table.tryAcquireMany(keys))).toEqual([0, 0, 0, 0]);
  });
};
