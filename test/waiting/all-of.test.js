import { allOf, KeyedTokenBucket, LockedTokenBucket, ManualClock, Pacer, TokenBucket } from 'atomic-bucket';
import { expect, test } from 'vitest';
import { play, track } from '../support/buckets.js';
import { inWorkers, otherCopy, seeded, sum } from '../support/threads.js';
import { follow } from './support/kinds.js';
import { manualTime } from './support/time.js';

function make(...limits) {
  const clock = new ManualClock();
  const buckets = limits.map((limit) => new TokenBucket({ ...limit, clock }));
  const wait = (limiter, cost, options) => track(limiter.acquire(cost, options), clock);
  return {
    clock,
    buckets,
    both: allOf(...buckets),
    wait,
    tokens: () => buckets.map((bucket) => bucket.getAvailableTokens()),
  };
}

const times = (waits) => waits.map(({ at }) => at);

test('charges every limiter or none, each its own cost', () => {
  const { both, tokens, buckets } = make({ capacity: 5, rate: 1 }, { capacity: 1000, rate: 100 });
  expect(both.consume([1, 850])).toMatchObject({
    allowed: true,
    remaining: 4,
    retryAfterMs: 0,
    resetAfterMs: 8500,
  });
  expect(both.consume([1, 850])).toMatchObject({
    allowed: false,
    remaining: 4,
    retryAfterMs: 7000,
    resetAfterMs: 8500,
  });
  expect([both.tryAcquire(5), both.tryAcquire(4), tokens()]).toEqual([false, true, [0, 146]]);
  both.refund([2, 4]);
  expect([tokens(), both.capacity, both.rate]).toEqual([[2, 150], 5, 1]);
  expect(buckets.map((bucket) => bucket.stats().denied)).toEqual([1, 1]);
});

test('refuses bad members and costs, and charges nothing', async () => {
  const { both, tokens } = make({ capacity: 5, rate: 1 }, { capacity: 5, rate: 1 });
  expect(() => allOf()).toThrow(TypeError);
  for (const member of [undefined, new KeyedTokenBucket(1, 1), new LockedTokenBucket(1, 1), [both]]) {
    expect(() => allOf(both, member)).toThrow(/^limiter 2 must be .*forKey/);
  }
  expect(() => both.tryAcquire([1])).toThrow(/one for each of the 2 limiters/);
  expect(() => both.consume([1, -1])).toThrow(RangeError);
  await expect(both.acquire([1, 6])).rejects.toMatchObject({ retryAfterMs: Infinity });
  expect(tokens()).toEqual([5, 5]);
});

test('takes a pacer, a nested allOf and a bucket from the other build', async () => {
  const { clock, both, tokens, wait } = make({ capacity: 5, rate: 0.001 }, { capacity: 9, rate: 0.001 });
  const joint = allOf(
    new Pacer({ rate: 10, clock }),
    both,
    new otherCopy.TokenBucket({ capacity: 9, rate: 1, clock }),
  );
  const waits = [wait(joint, [1, 2, 1]), wait(joint, [1, 2, 1])];
  await play(clock, 200, 50);
  expect([times(waits), tokens()]).toEqual([
    [0, 100],
    [1, 5],
  ]);
});

test('a lost race leaves no member charged', async () => {
  const { buckets, tokens } = make({ capacity: 1e6, rate: 1 }, { capacity: 1, rate: 1 });
  const taken = await inWorkers(
    4,
    ({ allOf, TokenBucket }, { handles }) => {
      const [wide, narrow] = handles.map((handle) => TokenBucket.attach(handle));
      const both = allOf(wide, narrow);
      let taken = 0;
      for (let call = 0; call < 50_000; call++) {
        if (!both.tryAcquire()) continue;
        taken++;
        narrow.refund();
      }
      return taken;
    },
    { handles: buckets.map((bucket) => bucket.share()) },
  );
  expect(tokens()).toEqual([1e6 - sum(taken), 1]);
});

test('a bucket that is named twice pays both costs at once', async () => {
  const clock = new ManualClock();
  const users = new KeyedTokenBucket({ capacity: 3, rate: 1, clock });
  const twice = allOf(users.forKey(1), users.forKey('1'));
  expect([twice.tryAcquire(), twice.consume().retryAfterMs, twice.consume(2).retryAfterMs]).toEqual([
    true,
    1000,
    Infinity,
  ]);
  const wait = track(twice.acquire([1, 2]), clock);
  await play(clock, 2000, 1000);
  expect(wait.at).toBe(2000);
});

test("waits in order, and holds no limit's tokens meanwhile", async () => {
  const { clock, both, wait, tokens } = make(
    { capacity: 5, rate: 1, initialTokens: 0 },
    { capacity: 10, rate: 1 },
  );
  const waits = [wait(both, 5), wait(both, 1), wait(both, 1)];
  await play(clock, 4000, 1000);
  expect(tokens()).toEqual([4, 10]);
  await play(clock, 3000, 1000);
  expect(times(waits)).toEqual([5000, 6000, 7000]);
});

test('one long advance serves every waiter that it passes', async () => {
  const { clock, both, wait } = make({ capacity: 1, rate: 1 }, { capacity: 1, rate: 2 });
  const waits = Array.from({ length: 5 }, () => wait(both));
  await play(clock, 3000);
  expect(waits.map(({ state }) => state)).toEqual(['granted', 'granted', 'granted', 'granted', 'pending']);
  await play(clock, 1000);
});

test('joints made for each request take turns, and a slow user holds up no other', async () => {
  const { clock, buckets, wait } = make({ capacity: 1, rate: 10 });
  const users = new KeyedTokenBucket({ capacity: 1, rate: 1, clock });
  const waits = ['a', 'a', 'b', 'c', 'a', 'd'].map((user) => wait(allOf(users.forKey(user), buckets[0])));
  await play(clock, 2000, 100);
  expect(times(waits)).toEqual([0, 1000, 100, 200, 2000, 300]);
});

test('a timeout and maxQueue count those ahead, on this joint or another', async () => {
  const { clock, both, buckets, wait } = make(
    { capacity: 1, rate: 1, maxQueue: 3 },
    { capacity: 9, rate: 9 },
  );
  const waits = [both, both, both, allOf(...buckets)].map((joint) => wait(joint, 1, { timeoutMs: 1000 }));
  waits.push(wait(both), wait(both), wait(both));
  await play(clock, 3000, 1000);
  expect(times(waits)).toEqual([0, 1000, undefined, undefined, 2000, 3000, undefined]);
  expect([2, 3, 6].map((index) => waits[index].error.retryAfterMs)).toEqual([2000, 2000, 4000]);
  expect(waits[6].error.message).toMatch(/queue is full/);
});

test('an abort, a refund and a new rate each let waiters go sooner', async () => {
  const { clock, both, buckets, wait } = make(
    { capacity: 100, rate: 1, initialTokens: 0 },
    { capacity: 100, rate: 100 },
  );
  const controller = new AbortController();
  const waits = [
    wait(both, 100, { signal: controller.signal }),
    wait(both, 1),
    wait(both, 20),
    wait(both, 50),
  ];
  await play(clock, 1000);
  controller.abort();
  await play(clock, 1000);
  buckets[0].refund(19);
  await play(clock, 1000);
  buckets[0].reconfigure({ rate: 49 });
  await play(clock, 1000);
  expect(times(waits)).toEqual([undefined, 1000, 2000, 4000]);
});

test('100,000 waiters are served by one wake', async () => {
  const { both, buckets } = make({ capacity: 1e5, rate: 1, initialTokens: 0 });
  const waits = Array.from({ length: 1e5 }, () => both.acquire());
  buckets[0].reset();
  await Promise.all(waits);
  expect(buckets[0].getAvailableTokens()).toBe(0);
});

test('waits that share a signal are all rejected, and none is charged', async () => {
  const { both, wait, tokens, clock } = make({ capacity: 5, rate: 1, initialTokens: 3 });
  const controller = new AbortController();
  const waits = [5, 1, 1].map((cost) => wait(both, cost, { signal: controller.signal }));
  controller.abort();
  await play(clock, 0);
  expect([waits.map(({ state }) => state), tokens()]).toEqual([['rejected', 'rejected', 'rejected'], [3]]);
});

test('when a direct waiter leaves, the allOf behind it goes', async () => {
  const { both, buckets, wait, clock } = make({ capacity: 100, rate: 1, initialTokens: 0 });
  const controller = new AbortController();
  const waits = [wait(buckets[0], 100, { signal: controller.signal }), wait(both)];
  controller.abort();
  await play(clock, 1000);
  expect(times(waits)).toEqual([undefined, 1000]);
});

test('waits that reach a queue out of order, some of them aborted, leave it in order of arrival', async () => {
  const { buckets, clock } = make({ capacity: 1, rate: 1000 });
  const random = seeded(9);
  const users = new KeyedTokenBucket({ capacity: 1, rate: 1, clock });
  const [granted, controllers] = [[], []];
  buckets[0].tryAcquire();
  for (let user = 0; user < 500; user++) {
    users.tryAcquire(user, 0.1 + 0.9 * random());
    controllers.push(new AbortController());
    const options = { signal: controllers[user].signal };
    allOf(users.forKey(user), buckets[0])
      .acquire(1, options)
      .then(
        () => granted.push(user),
        () => {},
      );
  }
  buckets[0].pause(1000);
  await play(clock, 1000);
  for (const controller of controllers) if (random() < 0.3) controller.abort();
  await play(clock, 1000);
  expect(granted).toEqual([...controllers.keys()].filter((user) => !controllers[user].signal.aborted));
});

test('a cost that a pacer cannot hold charges no other member', () => {
  const { buckets, tokens } = make({ capacity: 5, rate: 1 });
  expect(() => allOf(buckets[0], new Pacer({ rate: 1 })).tryAcquire([1, 1e300])).toThrow(RangeError);
  expect(tokens()).toEqual([5]);
});

test('peek takes nothing, and limits has each member in order', () => {
  const { both, tokens } = make(
    { capacity: 5, rate: 1, name: 'calls' },
    { quota: 10, per: 1000, name: 'words' },
  );
  expect(both.peek([1, 11]).limits).toEqual([
    { name: 'calls', allowed: true, remaining: 5, retryAfterMs: 0, resetAfterMs: 0 },
    { name: 'words', allowed: false, remaining: 10, retryAfterMs: Infinity, resetAfterMs: 0 },
  ]);
  expect([both.peek().allowed, tokens()]).toEqual([true, [5, 10]]);
});

test('a change reaches every member before any waiter goes', async () => {
  const { both, buckets, wait, clock, tokens } = make({ capacity: 5, rate: 1 }, { capacity: 5, rate: 1 });
  both.penalize([5, 2]);
  const waiter = wait(both, 2);
  both.reset();
  await play(clock, 0);
  expect([waiter.at, tokens()]).toEqual([0, [3, 3]]);
  both.pause(1000);
  expect(buckets.map((bucket) => bucket.peek().retryAfterMs)).toEqual([2000, 2000]);
});

test("a slow user's waiters do not count against another's timeout on the site's limit", async () => {
  const { clock, buckets, wait } = make({ capacity: 1, rate: 10 });
  const users = new KeyedTokenBucket({ capacity: 1, rate: 1, per: 'minute', clock });
  const controller = new AbortController();
  for (let call = 0; call < 100; call++)
    wait(allOf(users.forKey('slow'), buckets[0]), 1, { signal: controller.signal });
  const other = wait(allOf(users.forKey('other'), buckets[0]), 1, { timeoutMs: 100 });
  await play(clock, 100);
  expect(other.at).toBe(100);
  controller.abort();
});

test("a user who waited out the site's pause, and must then wait for its own limit, holds up nobody", async () => {
  const time = manualTime();
  const site = new TokenBucket({ capacity: 1, rate: 10, ...time.options });
  const user = new TokenBucket({ capacity: 1, rate: 0.2, ...time.options });
  const { wait, starts } = follow(time, site);
  site.pause(10_000);
  wait(1, { on: allOf(user, site) });
  wait();
  await time.run(10_000, 1000);
  user.tryAcquire();
  await time.run(5000, 100);
  expect(starts).toEqual([15_000, 10_100]);
});

test.each([
  ['two buckets', { capacity: 1, rate: 10 }, { capacity: 1, rate: 7 }],
  ['a bucket and a quota', { capacity: 1, rate: 3 }, { quota: 20, per: 1000 }],
  ['two quotas', { quota: 20, per: 700 }, { quota: 20, per: 1000, rolling: true }],
])('a wait gets its turn on %s that tryAcquire keeps empty', async (_, ...limits) => {
  const { clock, both, buckets, wait } = make(...limits);
  const drain = () => {
    for (const bucket of buckets) while (bucket.tryAcquire());
  };
  drain();
  const waiter = wait(both);
  for (let step = 0; step < 500; step++) {
    clock.advance(10);
    drain();
  }
  await play(clock, 0);
  expect(waiter.state).toBe('granted');
});
