// The six rules of waiting, on every kind of limiter. Unless a test says otherwise, the limit is one call in 100 ms.
import { RateLimitError } from 'atomic-bucket';
import { describe, expect, test } from 'vitest';
import { describeEachKind, largestBurst } from './support/kinds.js';

const TIMEOUT = 'ERR_LIMIT_TIMEOUT';
const skipped = () => {};

describeEachKind((make, { form, isOwn, isRemote }) => {
  const isQuota = form === 'fixed' || form === 'rolling';
  const testIf = (applies) => (applies ? test : skipped);
  const testWithTokens = testIf(form !== 'pacer');

  async function drained(amounts) {
    const made = await make(amounts);
    const cost = form === 'pacer' ? 1 : (amounts?.capacity ?? 1);
    expect((await made.limiter.consume(cost)).allowed).toBe(true);
    return made;
  }

  describe('calls start within the bound', () => {
    test('each starts when its tokens come, and not a millisecond sooner', async () => {
      const { waitMany, run, starts } = await make();
      waitMany(3);
      await run(99, 99);
      expect(starts).toEqual([0, 'waiting', 'waiting']);
      await run(1);
      await run(100);
      expect(starts).toEqual([0, 100, 200]);
    });

    test('a stall of a second releases one waiter, not ten', async () => {
      const { waitMany, run, stall, settle, granted } = await drained();
      waitMany(30);
      await settle();
      stall(1000);
      await run(1000);
      expect(granted().filter((time) => time === 1000)).toHaveLength(1);
      expect(granted()).toHaveLength(11);
    });

    test('a late timer adds 20 ms of tokens at most, and nothing on a quota', async () => {
      const { waitMany, stall, settle, granted } = await drained({ capacity: 10, rate: 1000 });
      waitMany(100);
      await settle();
      stall(500);
      await settle();
      await settle();
      expect(granted()).toHaveLength({ bucket: 30, pacer: 21, fixed: 10, rolling: 10 }[form]);
    });
  });

  describe('the rate is used', () => {
    testIf(!isRemote)(
      'by one caller in a loop at 10,000 a second, on timers of whole milliseconds',
      async () => {
        const { loop, run } = await make({ capacity: isQuota ? 100 : 1, rate: 10_000, bothWait: true });
        const { starts } = loop();
        await run(199, 1);
        expect(starts.length).toBeGreaterThanOrEqual(1990);
        expect(starts.length).toBeLessThanOrEqual(2000);
      },
    );

    test('by two threads whose waits mostly give up', async () => {
      const { wait, other, run, granted } = await drained({ capacity: 5, rate: 50, bothWait: true });
      const made = [];
      for (let step = 0; step < 50; step++) {
        made.push([wait(), wait(1, { on: other }), wait(1, { timeoutMs: 150 })]);
        for (const each of made[step - 10] ?? []) each.abort();
        await run(20);
      }
      await run(20);
      expect(granted().length).toBeGreaterThanOrEqual(49);
      expect(
        largestBurst(
          granted()
            .sort((a, b) => a - b)
            .map((time) => [time, 1]),
          50,
        ),
      ).toBeLessThanOrEqual(7);
    });
  });

  describe('nobody starves', () => {
    test('waiters go by priority, and then by arrival', async () => {
      const { wait, run, starts } = await drained();
      for (const priority of [-1, 0, 2.5, undefined, 2.5]) wait(1, { priority });
      await run(100);
      wait(1, { priority: 9 });
      await run(500);
      expect(starts).toEqual([600, 400, 100, 500, 300, 200]);
    });

    test('two threads take turns, one call each', async () => {
      const { waitMany, other, run, starts } = await drained({ bothWait: true });
      waitMany(3);
      await run(20);
      waitMany(3, 1, { on: other });
      await run(620);
      expect(starts.map((time) => Math.floor(time / 100))).toEqual([1, 3, 5, 2, 4, 6]);
    });

    testIf(!isQuota)('at a high rate, a turn is about 20 ms of it', async () => {
      const { waitMany, other, run, starts } = await drained({ rate: 500, bothWait: true });
      waitMany(60);
      waitMany(60, 1, { on: other });
      await run(120, 2);
      const threads = starts
        .map((time, index) => [time, index < 60 ? 'a' : 'b'])
        .filter(([time]) => time > 0);
      const turns = threads
        .sort(([one], [other]) => one - other)
        .map(([, thread]) => thread)
        .join('')
        .match(/a+|b+/g);
      expect(turns.length).toBeGreaterThanOrEqual(4);
      for (const turn of turns.slice(1, -1)) expect(Math.abs(turn.length - 11)).toBeLessThanOrEqual(2);
    });

    testWithTokens("a large cost gets its turn, among small ones and another thread's", async () => {
      const { wait, loop, other, run, starts } = await drained({ capacity: 5, rate: 50, bothWait: true });
      const small = [loop(), loop(1, other)];
      await run(200);
      wait(5);
      await run(500);
      expect(starts[0]).toBeLessThanOrEqual(500);
      for (const progress of small) expect(progress.starts.at(-1)).toBeGreaterThan(starts[0]);
    });

    testWithTokens('waiters go before consume, on this thread and on another', async () => {
      const { limiter, other, wait, settle, run, starts } = await make({ capacity: 5, rate: 50 });
      await limiter.consume(2);
      wait(5);
      await settle();
      expect([(await limiter.consume()).allowed, (await other.consume()).allowed]).toEqual([false, false]);
      await run(100);
      expect(starts).toEqual([isQuota ? 100 : 40]);
    });
  });

  describe('timeoutMs is a deadline', () => {
    test('a wait is refused at once if those ahead make it too long', async () => {
      const { wait, settle, run, starts } = await drained();
      const waits = [99, 101, 199, 201].map((timeoutMs) => wait(1, { timeoutMs }));
      await settle();
      expect(starts).toEqual([TIMEOUT, 'waiting', TIMEOUT, 'waiting']);
      expect([waits[0].error.retryAfterMs, waits[2].error.retryAfterMs]).toEqual([100, 200]);
      expect(waits[0].error).toBeInstanceOf(RateLimitError);
      await run(100);
      expect(starts[1]).toBe(100);
    });

    test('those of a lower priority do not count as ahead', async () => {
      const { wait, waitMany, run, starts } = await drained();
      waitMany(3);
      for (const timeoutMs of [150, 150]) wait(1, { timeoutMs, priority: 1 });
      await run(100);
      expect(starts.slice(3)).toEqual([100, TIMEOUT]);
    });

    test('a wait that is put back is refused when its deadline comes', async () => {
      const { limiter, wait, settle, run } = await drained();
      const waiting = wait(1, { timeoutMs: 160 });
      await settle();
      await limiter.pause(1000);
      await run(200);
      expect(waiting).toMatchObject({ refusedAt: 160, error: { code: TIMEOUT } });
    });

    test('a wait whose deadline passed in a stall does not start', async () => {
      const { wait, stall, settle, starts } = await drained();
      wait(1, { timeoutMs: 150 });
      wait();
      await settle();
      stall(1000);
      await settle();
      expect(starts).toEqual([TIMEOUT, 1000]);
    });

    test('a timeoutMs of 0 takes tokens that are there', async () => {
      const { waitMany, settle, starts } = await make();
      waitMany(2, 1, { timeoutMs: 0 });
      await settle();
      expect(starts).toEqual([0, TIMEOUT]);
    });
  });

  describe('waiters follow every change', () => {
    async function twoWaiting(amounts) {
      const made = await drained(amounts);
      made.waitMany(2);
      await made.settle();
      return made;
    }

    for (const verb of ['refund', 'reset']) {
      testIf(verb === 'reset' || form !== 'pacer')(`${verb} brings them forward at once`, async () => {
        const { limiter, run, starts } = await twoWaiting();
        await limiter[verb]();
        await run(100);
        expect(starts).toEqual([0, 100]);
      });
    }

    testWithTokens('penalize puts them back', async () => {
      const { limiter, run, starts } = await twoWaiting();
      await run(40);
      await limiter.penalize(1);
      await run(260);
      expect(starts).toEqual(form === 'rolling' ? [140, 240] : [200, 300]);
    });

    testIf(!isOwn && !isQuota)(
      'a higher rate brings them forward, and a lower one puts them back',
      async () => {
        const { host, run, starts } = await twoWaiting();
        host.reconfigure({ rate: 50 });
        await run(20);
        host.reconfigure({ rate: 5 });
        await run(200);
        expect(starts).toEqual([20, 220]);
      },
    );

    testIf(isQuota)('a higher quota brings them forward', async () => {
      const { host, run, starts } = await twoWaiting();
      host.reconfigure({ quota: 2 });
      await run(100);
      expect(starts).toEqual([0, 100]);
    });

    for (const who of ['limiter', 'other']) {
      const whose = who === 'other' ? "another thread's" : "this thread's";

      test(`none starts during ${whose} pause`, async () => {
        const made = await twoWaiting();
        await made[who].pause(300);
        await made.run(500);
        // A paused bucket starts again from empty. A quota's window has moved on meanwhile.
        expect(made.starts).toEqual(isQuota ? [300, 400] : [400, 500]);
      });

      test(`none starts during ${whose} block`, async () => {
        const made = await twoWaiting();
        await made[who].block(300);
        await made.run(400);
        expect(made.starts).toEqual([300, 400]);
      });
    }

    test.each([
      [10_000, 1000],
      [3_600_000, 360_000],
    ])("a wait of %s ms hears of another thread's reset within %s ms", async (waitMs, withinMs) => {
      const { other, run, starts } = await twoWaiting({ rate: 1000 / waitMs });
      await other.reset();
      await run(withinMs, withinMs / 20);
      expect(starts[0]).toBeLessThanOrEqual(withinMs);
    });

    test('a block for ever refuses those who wait and those who come', async () => {
      const { limiter, wait, settle, starts } = await twoWaiting();
      await limiter.block(Infinity);
      wait();
      await settle();
      await settle();
      expect(starts).toEqual(Array(3).fill('ERR_LIMIT_BLOCKED'));
    });
  });

  describe('a wait that ends early takes no tokens', () => {
    test('those behind it move up', async () => {
      const { waitMany, run, starts } = await drained();
      const waits = waitMany(4);
      await run(60);
      waits[2].abort();
      waits[0].abort();
      await run(140);
      expect(starts).toEqual(['aborted', 100, 'aborted', 200]);
    });

    test('the last one to leave gives up the turn', async () => {
      const { host, other, waitMany, run } = await drained();
      const waits = waitMany(50);
      await run(80);
      expect(host.stats().waiting).toBe(50);
      for (const each of waits) each.abort();
      await run(20);
      expect([host.stats().waiting, (await other.consume()).allowed]).toEqual([0, true]);
    });
  });

  describe('refusals', () => {
    test("retryAfterMs includes this thread's waiters", async () => {
      const { limiter, waitMany, settle } = await drained();
      waitMany(3);
      await settle();
      expect([(await limiter.peek()).retryAfterMs, (await limiter.consume()).retryAfterMs]).toEqual([
        400, 400,
      ]);
    });

    test.each([0, 2])('a maxQueue of %s refuses the rest', async (maxQueue) => {
      const { waitMany, settle, starts } = await make({ maxQueue });
      waitMany(6);
      await settle();
      const full = Array(5 - maxQueue).fill('ERR_LIMIT_QUEUE_FULL');
      expect(starts).toEqual([0, ...Array(maxQueue).fill('waiting'), ...full]);
    });

    testWithTokens('a cost that can never fit is refused, and holds up nobody', async () => {
      const { wait, run, starts } = await drained();
      const waits = [wait(), wait(2), wait()];
      await run(200);
      expect(starts).toEqual([100, 'ERR_LIMIT_COST', 200]);
      expect(waits[1]).toMatchObject({ refusedAt: 0, error: { retryAfterMs: Infinity } });
    });

    test('a cost of 0 never waits', async () => {
      const { wait, settle, starts } = await drained();
      wait();
      wait(0);
      await settle();
      expect(starts).toEqual(['waiting', 0]);
    });
  });
});
