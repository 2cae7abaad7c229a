// Seeded random waits, aborts, timeouts and changes of rate. Whatever happens, grants keep the bound and their order.
import { allOf, KeyedTokenBucket, ManualClock, Pacer, TokenBucket } from 'atomic-bucket';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { settle } from '../support/buckets.js';
import { heard, otherCopy, sharedCounter, startWorker } from '../support/threads.js';

const CAPACITY = 4;

/** `grants` have the tokens `made` by their time, in order. No span may hold more than the bucket and its refill. */
function expectBound(grants, capacity) {
  let empty = -Infinity;
  for (const { made, cost } of grants) {
    empty = Math.max(empty, made - capacity) + cost;
    expect(empty).toBeLessThanOrEqual(made + 1e-6);
  }
}

function expectOrder(grants) {
  for (const thread of new Set(grants.map((grant) => grant.thread))) {
    const ids = grants.filter((grant) => grant.thread === thread && grant.waited).map(({ id }) => id);
    expect(ids).toEqual(ids.toSorted((a, b) => a - b));
  }
}

const actions = fc.array(
  fc.record({
    kind: fc.constantFrom(
      'wait',
      'wait',
      'wait',
      'timed',
      'abort',
      'abort',
      'try',
      'rate',
      'pause',
      'tick',
      'tick',
    ),
    amount: fc.integer({ min: 1, max: CAPACITY }),
    pick: fc.nat(),
  }),
  { minLength: 30, maxLength: 80 },
);

const limit = { capacity: CAPACITY, rate: 500 };
const SUBJECTS = {
  'a single bucket': (clock) => ({ limiter: new TokenBucket({ ...limit, clock }) }),
  'a key': (clock) => ({
    limiter: new KeyedTokenBucket({ ...limit, maxKeys: 1, clock }),
    open: (table) => table.forKey(1),
  }),
  'a pacer': (clock) => ({ limiter: new Pacer({ rate: limit.rate, clock }) }),
  allOf: (clock) => {
    const other = new TokenBucket({ capacity: 6, rate: 400, clock });
    return {
      limiter: new TokenBucket({ ...limit, clock }),
      open: (bucket) => allOf(bucket, other),
      otherRate: 0.4,
    };
  },
};

async function play(subject, script) {
  const clock = new ManualClock();
  const { limiter, open = (same) => same, otherRate } = SUBJECTS[subject](clock);
  // The other build takes tokens as another thread would.
  const twin = otherCopy[limiter.constructor.name].attach(limiter.share());
  const target = open(limiter);
  const stranger = limiter instanceof KeyedTokenBucket ? twin.forKey(1) : twin;
  const [grants, controllers] = [[], []];
  let [made, pausedUntil, pending] = [0, 0, 0];
  const note = (id, cost, waited) => grants.push({ id, cost, waited, made, thread: 0, ms: clock.now() });
  const tick = async () => {
    made += clock.now() < pausedUntil ? 0 : limiter.rate / 4000;
    clock.advance(0.25);
    for (let turn = 0; turn < 4; turn++) await undefined;
  };
  for (const [id, { kind, amount, pick }] of script.entries()) {
    if (kind === 'abort') controllers[pick % controllers.length]?.abort();
    else if (kind === 'try') {
      if ((pick % 2 || otherRate ? target : stranger).tryAcquire(amount)) note(id, amount, false);
    } else if (kind === 'rate') limiter.reconfigure({ rate: [250, 500, 1000, 2000][amount - 1] });
    else if (kind === 'pause') {
      if (limiter instanceof KeyedTokenBucket) continue;
      limiter.pause(amount);
      pausedUntil = Math.max(pausedUntil, clock.now() + amount);
    } else if (kind === 'tick') for (let quarter = 0; quarter < amount * 3; quarter++) await tick();
    else {
      controllers.push(new AbortController());
      pending++;
      const options = {
        signal: controllers.at(-1).signal,
        timeoutMs: kind === 'timed' ? pick % 20 : Infinity,
      };
      target
        .acquire(amount, options)
        .then(
          () => note(id, amount, true),
          () => {},
        )
        .then(() => pending--);
    }
    for (let turn = 0; turn < 4; turn++) await undefined;
  }
  while (pending > 0 && clock.now() < 5000) await tick();
  expect(pending).toBe(0);
  return { grants, otherRate };
}

test.each(Object.keys(SUBJECTS))('on %s', async (subject) => {
  const property = fc.asyncProperty(actions, async (script) => {
    const { grants, otherRate } = await play(subject, script);
    expectOrder(grants);
    // A grant is seen at the end of its tick, up to half a token late. A pacer's next caller pays.
    if (subject === 'a pacer') {
      for (const [index, { made }] of grants.slice(1).entries()) {
        expect(made - grants[index].made).toBeGreaterThanOrEqual(grants[index].cost - 0.5);
      }
    } else expectBound(grants, CAPACITY + 0.5);
    if (otherRate)
      expectBound(
        grants.map(({ ms, cost }) => ({ made: ms * otherRate, cost })),
        6.1,
      );
  });
  await fc.assert(property, { seed: 4, numRuns: 150 });
});

test.each(['bucket', 'allOf'])('with three workers on one %s', async (subject) => {
  const clock = new ManualClock();
  const buckets = [50, 80].map((rate) => new TokenBucket({ capacity: CAPACITY, rate, clock }));
  const madeInTenths = sharedCounter();
  const task = async ({ TokenBucket, allOf }, { handles, madeInTenths, subject, thread }) => {
    const [first, second] = handles.map((handle) => TokenBucket.attach(handle));
    const target = subject === 'allOf' ? allOf(first, second) : first;
    let state = thread + 1;
    const random = (below) => {
      state = (state * 48271) % 2147483647;
      return state % below;
    };
    const grants = [];
    for (let round = 0; round < 10; round++) {
      const controller = new AbortController();
      const waits = Array.from({ length: 8 }, (_, index) => {
        const cost = 1 + random(4);
        const options = [{}, {}, { signal: controller.signal }, { timeoutMs: random(500) }][random(4)];
        const grant = () =>
          grants.push({
            id: round * 8 + index,
            cost,
            thread,
            waited: true,
            made: Atomics.load(madeInTenths, 0) / 10,
          });
        return target.acquire(cost, options).then(grant, () => {});
      });
      await waits[random(4)];
      controller.abort();
      await Promise.all(waits);
    }
    return grants;
  };
  const handles = buckets.map((bucket) => bucket.share());
  let grants;
  const working = Promise.all(
    [0, 1, 2].map((thread) => heard(startWorker(task, { handles, madeInTenths, subject, thread }))),
  );
  const done = working.then((results) => {
    grants = results.flat();
  });
  // Time crawls while the bucket is full, so that tokens lost to overflow cannot hide an early grant.
  for (let tick = 0, held = 0; grants === undefined; await Promise.race([done, settle()])) {
    if (buckets[0].getAvailableTokens() >= CAPACITY && ++held % 1000 !== 0) continue;
    if (++tick % 100 === 0) buckets[0].reconfigure({ rate: 150 - buckets[0].rate });
    Atomics.add(madeInTenths, 0, buckets[0].rate / 50);
    clock.advance(2);
  }
  expectOrder(grants);
  expect(grants.length).toBeGreaterThan(100);
  // A worker notes a grant late, never early, so what has run by each time is within what was made by then.
  let taken = 0;
  for (const { made, cost } of grants.toSorted((a, b) => a.made - b.made)) {
    taken += cost;
    expect(taken).toBeLessThanOrEqual(CAPACITY + made);
  }
});
