import { allOf, TokenBucket } from 'atomic-bucket';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { IOREDIS } from './support/clients.js';
import {
  connect,
  countAllowed,
  describeRedis,
  hourly,
  limiterOn,
  times,
  useServers,
} from './support/setup.js';
import { stopTime } from './support/time.js';

describeRedis('leases', () => {
  const server = useServers();
  const lease = { tokens: 10, maxAgeMs: 1000 };

  /** An instance with a lease, one without to see the shared bucket by, and a count of script runs. */
  async function start(limit) {
    const client = await connect(IOREDIS, server.current.port);
    const time = stopTime(client);
    const name = expect.getState().currentTestName;
    const shared = limiterOn(time.client, { name, ...limit }).forKey('k');
    await shared.getAvailableTokens();
    const api = limiterOn(time.client, { name, ...limit, lease });
    const runs = vi.spyOn(client, 'evalsha');
    return { ...time, api, leased: api.forKey('k'), shared, runs };
  }

  test('a lot is taken once and spent here', async () => {
    const { api, leased, shared, runs } = await start({ capacity: 100, rate: 1 });
    for (let call = 1; call <= 25; call++) {
      const decision = { allowed: true, remaining: 100 - call, retryAfterMs: 0, resetAfterMs: call * 1000 };
      expect(await leased.consume()).toEqual(decision);
    }
    expect(runs).toHaveBeenCalledTimes(3);
    expect([await shared.getAvailableTokens(), await leased.getAvailableTokens()]).toEqual([70, 75]);
    expect(api.stats()).toMatchObject({ allowed: 25, denied: 0 });
  });

  test('calls made together take all the lots they need in one round trip, and no more', async () => {
    const { leased, shared, runs } = await start(hourly(1000));
    expect(countAllowed(await times(91, () => leased.consume(6)))).toBe(91);
    expect(runs).toHaveBeenCalledTimes(1);
    expect(await shared.getAvailableTokens()).toBe(450);
  });

  test('the last tokens, and costs larger than a lot, are not out of reach', async () => {
    const { leased } = await start(hourly(37));
    expect((await leased.consume(24)).allowed).toBe(true);
    expect(countAllowed(await times(50, () => leased.consume()))).toBe(13);
    expect((await leased.consume(38)).retryAfterMs).toBe(Infinity);
  });

  test('what is left of a lot goes back at maxAgeMs, with no further call', async () => {
    const { leased, shared, advance, settle } = await start(hourly(100));
    await leased.consume(3);
    await advance(999);
    await settle();
    expect(await shared.getAvailableTokens()).toBe(90);
    await advance(1);
    await settle();
    expect(await shared.getAvailableTokens()).toBe(97);
  });

  test('a call that another limit refuses fetches no lot', async () => {
    const { leased, shared, settle } = await start(hourly(100));
    expect((await allOf(leased, new TokenBucket(hourly(1))).consume(60)).allowed).toBe(false);
    await settle();
    expect(await shared.getAvailableTokens()).toBe(100);
  });

  test('a plan can use the tokens that a lease was holding', async () => {
    const { api } = await start(hourly(100));
    await api.forKey('k', hourly(10)).consume();
    expect((await api.forKey('k', [hourly(10), { quota: 50, per: 'day' }]).consume(9)).allowed).toBe(true);
  });

  test('a refusal starts the block of blockMs, which is then remembered', async () => {
    const { leased, shared, runs } = await start({ ...hourly(12), blockMs: 1e8 });
    for (let call = 0; call < 12; call++) await leased.consume();
    expect((await leased.consume()).retryAfterMs).toBe(1e8);
    expect((await shared.peek()).retryAfterMs).toBe(1e8);
    await leased.consume();
    runs.mockClear();
    expect((await leased.consume()).retryAfterMs).toBe(1e8);
    expect(runs).not.toHaveBeenCalled();
  });

  test("a block ends the leases of all the key's limits", async () => {
    const { api, leased } = await start(hourly(100));
    const own = api.forKey('k', hourly(50));
    for (const [blocker, other] of [
      [leased, own],
      [own, leased],
    ]) {
      await blocker.reset();
      await other.consume();
      await blocker.block(5000);
      expect((await other.consume()).retryAfterMs).toBe(5000);
    }
  });

  test('a lot that arrives after its lease has ended goes back', async () => {
    const { leased, shared, settle } = await start(hourly(100));
    await Promise.all([leased.consume(), leased.penalize(20)]);
    await settle();
    expect(await shared.getAvailableTokens()).toBe(79);
  });

  test('a denial is remembered until the tokens could be there', async () => {
    const { leased, shared, advance, runs } = await start({ capacity: 10, rate: 2 });
    await shared.consume(10);
    expect((await leased.consume()).retryAfterMs).toBe(500);
    runs.mockClear();
    await advance(499);
    expect((await leased.consume()).retryAfterMs).toBe(1);
    expect(runs).not.toHaveBeenCalled();
    await advance(1);
    expect((await leased.consume()).allowed).toBe(true);
  });

  test('a denial is remembered for no longer than maxAgeMs', async () => {
    const { leased, shared, advance } = await start(hourly(10));
    await shared.consume(10);
    await leased.consume();
    await shared.reset();
    await advance(999);
    expect((await leased.consume()).allowed).toBe(false);
    await advance(1);
    expect((await leased.consume()).allowed).toBe(true);
  });

  test('a refund, penalty or wait that fits the lot stays here', async () => {
    const { leased, runs } = await start(hourly(100));
    await leased.consume(4);
    await leased.refund(2);
    await leased.penalize(1);
    await leased.acquire(2);
    expect((await leased.consume()).remaining).toBe(94);
    expect(runs).toHaveBeenCalledTimes(1);
  });

  test("this instance's own pause, penalty, refund, reset and reconfigure act at once", async () => {
    const { api, leased } = await start(hourly(100));
    const allows = async (cost) => (await leased.consume(cost)).allowed;
    await Promise.all([leased.consume(), leased.pause(5000)]);
    expect(await allows()).toBe(false);
    await leased.reset();
    expect(await allows()).toBe(true);
    await leased.penalize(99);
    expect(await allows()).toBe(false);
    await leased.refund(50);
    expect(await allows()).toBe(true);
    api.reconfigure({ capacity: 2 });
    expect(countAllowed(await times(5, () => leased.consume()))).toBe(2);
  });

  test("a lot that goes back does not shorten another instance's pause", async () => {
    const { leased, shared, advance, settle } = await start({ capacity: 100, rate: 1 });
    await leased.consume();
    await shared.pause(5000);
    await advance(1000);
    await settle();
    expect((await shared.consume()).retryAfterMs).toBe(5000);
  });

  test('in any span, instances stray from the bound by at most a lot each', async () => {
    const time = stopTime(await connect(IOREDIS, server.current.port));
    const [capacity, rate, instances] = [30, 100, 3];
    const step = fc.record({
      afterMs: fc.constantFrom(0, 0, 7, 60, 400, 1100),
      instance: fc.nat(instances - 1),
      cost: fc.constantFrom(0.5, 1, 1, 6, 14),
      calls: fc.constantFrom(1, 1, 3, 50),
    });
    let worstStray = -Infinity;
    for (const [run, steps] of fc
      .sample(fc.array(step, { minLength: 60, maxLength: 60 }), { seed: 3, numRuns: 12 })
      .entries()) {
      const all = await times(instances, () =>
        limiterOn(time.client, { name: `stray${run}`, capacity, rate, lease }),
      );
      // The debt of an exact bucket that is charged for all that was admitted.
      let owed = 0;
      for (const { afterMs, instance, cost, calls } of steps) {
        vi.advanceTimersByTime(afterMs);
        const admitted = countAllowed(await times(calls, () => all[instance].consume('k', cost)));
        owed = Math.max(owed - (rate * afterMs) / 1000, 0) + admitted * cost;
        worstStray = Math.max(worstStray, owed - capacity);
      }
    }
    expect(worstStray).toBeGreaterThan(0);
    expect(worstStray).toBeLessThanOrEqual(instances * lease.tokens);
  });

  test('a flood of keys takes no more than 100,000 leases', async () => {
    const client = await connect(IOREDIS, server.current.port);
    const options = { name: 'flood', ...hourly(100) };
    const api = limiterOn(client, { ...options, lease: { tokens: 10, maxAgeMs: 60_000 } });
    await times(100_001, (key) => api.consume(key));
    const shared = limiterOn(client, options);
    expect([await shared.getAvailableTokens(99_999), await shared.getAvailableTokens(100_000)]).toEqual([
      90, 99,
    ]);
  });
});
