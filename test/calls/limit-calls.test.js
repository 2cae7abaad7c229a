import { AsyncLocalStorage } from 'node:async_hooks';
import { getEventListeners } from 'node:events';
import { createRequire } from 'node:module';
import { allOf, KeyedTokenBucket, Pacer, TokenBucket } from 'atomic-bucket';
import { limitCalls } from 'atomic-bucket/calls';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { heldWork, manual, watch } from './support.js';

const second = (_name, value) => value;

describe('a call', () => {
  test('gets its arguments and `this`, and passes on a result or an error', async () => {
    const { limiter } = manual();
    function divide(by) {
      if (by === 0) throw new Error('by zero');
      return this.value / by;
    }
    const object = { value: 6, divide: limitCalls(divide, { limiter, concurrency: 1 }) };
    const [failed, next] = [object.divide(0), object.divide(2)];
    await expect(failed).rejects.toThrow('by zero');
    expect(await next).toBe(3);
  });

  test("runs in its own caller's async context", async () => {
    const context = new AsyncLocalStorage();
    const read = limitCalls(async () => context.getStore(), { limiter: manual().limiter, concurrency: 1 });
    expect(await Promise.all([1, 2, 3].map((id) => context.run(id, read)))).toEqual([1, 2, 3]);
  });

  test('starts at the moment of its take, even if the caller does not yield', () => {
    const { clock, limiter } = manual({ capacity: 1, rate: 10 });
    const times = [];
    const call = limitCalls(() => times.push(clock.now()), { limiter });
    for (let round = 0; round < 3; round++) {
      call();
      clock.advance(100);
    }
    expect(times).toEqual([0, 100, 200]);
  });

  test('takes no tokens while it waits for a place', async () => {
    const { limiter, pass } = manual({ capacity: 2, rate: 1 });
    const { work, started, end } = heldWork();
    const call = limitCalls(work, { limiter, concurrency: 2 });
    for (const name of 'abcdef') call(name);
    await pass(60_000);
    expect([call.running, call.waiting, limiter.getAvailableTokens()]).toEqual([2, 4, 2]);
    for (const name of 'abcd') await end(name);
    expect(started).toEqual([...'abcd']);
    await pass(1000);
    expect(started).toEqual([...'abcde']);
  });

  test.each([
    ['a pacer', (clock) => new Pacer({ rate: 1, clock })],
    ['a key', (clock) => new KeyedTokenBucket({ capacity: 1, rate: 1, clock }).forKey('k')],
    [
      'an own limit',
      (clock) => new KeyedTokenBucket({ capacity: 9, rate: 9, clock }).forKey('k', { quota: 1, per: 1000 }),
    ],
  ])('waits for %s', async (_kind, make) => {
    const { clock, pass } = manual();
    const call = limitCalls(() => clock.now(), { limiter: make(clock), concurrency: 1 });
    const times = Promise.all([call(), call(), call()]);
    await pass(2000, 500);
    expect(await times).toEqual([0, 1000, 2000]);
  });

  test('works on a limiter from the other build', async () => {
    const { limiter, clock, pass } = manual({ capacity: 1, rate: 1 });
    const other = createRequire(import.meta.url)('atomic-bucket/calls');
    const call = other.limitCalls(() => clock.now(), { limiter, concurrency: 1, priority: (value) => value });
    const times = Promise.all([call(0), call(0), call(1)]);
    await pass(2000, 1000);
    expect(await times).toEqual([0, 2000, 1000]);
  });
});

describe('priority', () => {
  test('a late call passes those that hold the places and are waiting for tokens', async () => {
    const { limiter, clock, pass } = manual({ capacity: 1, rate: 1, initialTokens: 0 });
    const started = [];
    const call = limitCalls((name) => started.push(name), { limiter, concurrency: 2, priority: second });
    for (const name of 'abcd') call(name);
    await pass(999);
    call('urgent', 1);
    clock.advance(1);
    await pass(4000, 1000);
    expect(started).toEqual(['urgent', ...'abcd']);
    expect(limiter.stats()).toMatchObject({ allowed: 5, denied: 0, waiting: 0 });
  });

  test('a call that has just been given its tokens keeps its place', async () => {
    const { limiter, clock, pass } = manual({ capacity: 1, rate: 1, initialTokens: 0 });
    const { work, started } = heldWork();
    const call = limitCalls(work, { limiter, concurrency: 1, priority: second });
    call('a');
    clock.advance(1000);
    call('urgent', 1);
    await pass(5000);
    expect(started).toEqual(['a']);
  });

  test("a call that loses its place keeps its rank among the limiter's other waiters", async () => {
    const { limiter, pass } = manual({ capacity: 1, rate: 1, initialTokens: 0 });
    const started = [];
    const call = limitCalls((name) => started.push(name), { limiter, concurrency: 1, priority: second });
    call('a');
    limiter.acquire().then(() => started.push('direct'));
    call('urgent', 1);
    await pass(3000, 1000);
    expect(started).toEqual(['urgent', 'a', 'direct']);
  });

  test('random programs start the same calls at the same times as a plain model', async () => {
    const step = fc.oneof(
      { weight: 3, arbitrary: fc.record({ cost: fc.integer({ min: 1, max: 4 }), priority: fc.nat(2) }) },
      fc.record({ end: fc.nat() }),
      fc.record({ abort: fc.nat() }),
      fc.constant({ tick: true }),
    );
    const program = fc.array(step, { minLength: 30, maxLength: 60 });
    const property = fc.asyncProperty(fc.integer({ min: 1, max: 4 }), program, async (concurrency, steps) => {
      const { limiter, pass } = manual({ capacity: 4, rate: 1 });
      const { work, started, end } = heldWork();
      const terms = { cost: (_, { cost }) => cost, priority: (_, { priority }) => priority };
      const call = limitCalls(work, { limiter, concurrency, ...terms, signal: (_, { stop }) => stop.signal });
      const model = { tokens: 4, waiting: [], running: [], started: [] };
      const pick = (list, index) => list.splice(index % list.length, 1)[0];
      for (const [id, action] of steps.entries()) {
        if (action.cost) {
          model.waiting.push({ id, ...action, stop: new AbortController() });
          watch(call(id, model.waiting.at(-1)));
        } else if (action.tick) model.tokens = Math.min(4, model.tokens + 1);
        else if ('abort' in action) pick(model.waiting, action.abort)?.stop.abort();
        else if (model.running.length > 0) await end(pick(model.running, action.end));
        await pass(action.tick ? 1000 : 0);
        model.waiting.sort((one, other) => other.priority - one.priority || one.id - other.id);
        while (model.running.length < concurrency && model.waiting[0]?.cost <= model.tokens) {
          const next = model.waiting.shift();
          model.tokens -= next.cost;
          model.running.push(next.id);
          model.started.push(next.id);
        }
        expect([started, call.running, call.waiting]).toEqual([
          model.started,
          model.running.length,
          model.waiting.length,
        ]);
      }
      for (const { stop } of model.waiting) stop.abort();
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });
});

describe('timeoutMs', () => {
  const timeout = {
    code: 'ERR_LIMIT_TIMEOUT',
    message: 'The call cannot start within its timeoutMs of 1000',
  };

  test('ends a wait for a place, and never a running call', async () => {
    const { limiter, pass } = manual();
    const { work, end } = heldWork();
    const call = limitCalls(work, { limiter, concurrency: 1, timeoutMs: 1000 });
    const [running, waiting] = [watch(call('a')), watch(call('b'))];
    await pass(999);
    expect(waiting).toEqual({});
    await pass(1);
    expect(waiting.error).toMatchObject(timeout);
    await end('a');
    expect(running).toEqual({ value: 'a' });
  });

  test('counts the wait for a place against the wait for tokens', async () => {
    const { limiter, pass } = manual({ capacity: 1, rate: 1, per: 1200 });
    const { work, end } = heldWork();
    const call = limitCalls(work, { limiter, concurrency: 1, timeoutMs: 1000 });
    call('a');
    const waiting = watch(call('b'));
    await pass(600);
    await end('a');
    expect(waiting.error).toMatchObject({ ...timeout, retryAfterMs: 600 });
    expect([call.running, call.waiting]).toEqual([0, 0]);
  });

  test('holds for a call that has lost its place', async () => {
    const { limiter, pass } = manual({ capacity: 1, rate: 2, initialTokens: 0 });
    const call = limitCalls(heldWork().work, { limiter, concurrency: 1, timeoutMs: 1000, priority: second });
    const passed = watch(call('a'));
    await pass(400);
    call('urgent', 1);
    await pass(600, 100);
    expect(passed.error).toMatchObject(timeout);
  });

  test('at 0, a call starts at once or is refused at once', async () => {
    const call = limitCalls(heldWork().work, { limiter: manual().limiter, concurrency: 1, timeoutMs: 0 });
    call('a');
    await expect(call('b')).rejects.toMatchObject({ code: 'ERR_LIMIT_TIMEOUT' });
  });

  test('a call does not start after a stall has carried it past its deadline', async () => {
    const stall = async () => {
      await null;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60);
    };
    const call = limitCalls(stall, { limiter: new TokenBucket(9, 9), concurrency: 1, timeoutMs: 5 });
    call();
    await expect(call()).rejects.toMatchObject({ code: 'ERR_LIMIT_TIMEOUT' });
  });
});

describe('a signal', () => {
  test('ends 5,000 waits through one listener, starts none of them, and takes nothing', async () => {
    const { limiter, pass } = manual({ capacity: 5, rate: 1, initialTokens: 2 });
    const { work, started } = heldWork();
    const stop = new AbortController();
    const call = limitCalls(work, { limiter, concurrency: 2, cost: second, signal: stop.signal });
    const calls = Array.from({ length: 5000 }, (_, id) => watch(call(id, id === 0 ? 5 : 1)));
    expect(getEventListeners(stop.signal, 'abort')).toHaveLength(1);
    stop.abort('enough');
    await pass(0);
    expect(calls.every(({ error }) => error === 'enough')).toBe(true);
    expect([started, limiter.getAvailableTokens(), limiter.stats().allowed]).toEqual([[], 2, 0]);
    expect(getEventListeners(stop.signal, 'abort')).toHaveLength(0);
    await expect(call('late', 1)).rejects.toBe('enough');
  });

  test('that is aborted just after the take gives back the tokens and the place', async () => {
    const { limiter, clock, pass } = manual({ capacity: 1, rate: 1, initialTokens: 0 });
    const { work, started } = heldWork();
    const stop = new AbortController();
    const call = limitCalls(work, { limiter, concurrency: 1, signal: second });
    const aborted = watch(call('a', stop.signal));
    call('b');
    clock.advance(1000);
    stop.abort('too late');
    await pass(0);
    expect([aborted, started]).toEqual([{ error: 'too late' }, ['b']]);
  });
});

test('a hopeless call does not stand in line, and the line has a bound', async () => {
  const { limiter } = manual({ capacity: 5, rate: 1, maxQueue: 1 });
  const call = limitCalls(heldWork().work, { limiter, concurrency: 1, cost: second });
  call('running', 1);
  await expect(call('huge', 6)).rejects.toMatchObject({ code: 'ERR_LIMIT_COST' });
  call('in line', 1);
  await expect(call('one too many', 1)).rejects.toMatchObject({ code: 'ERR_LIMIT_QUEUE_FULL' });
});

describe('trueCost', () => {
  const rolling = { quota: 100, per: 'minute', rolling: true };
  const spending = (limiter) =>
    limitCalls(async (_estimate, used) => used, {
      limiter,
      cost: (estimate) => estimate,
      trueCost: (used) => used,
    });

  test("gives a surplus back from the call's own take, and charges a shortfall", async () => {
    const { limiter, pass } = manual(rolling);
    const spend = spending(limiter);
    await spend(20, 30);
    await pass(30_000);
    await spend(60, 10);
    expect(limiter.getAvailableTokens()).toBe(60);
    await pass(30_000);
    expect(limiter.getAvailableTokens()).toBe(90);
  });

  test.each([rolling, { quota: 100, per: 'minute' }])(
    'frees nothing once the take has expired: %o',
    async (limit) => {
      const { limiter, pass } = manual(limit);
      const { work, end } = heldWork();
      limitCalls(work, { limiter, cost: 80, trueCost: () => 0 })('slow');
      await pass(61_000);
      limiter.tryAcquire(100);
      await end('slow');
      expect(limiter.getAvailableTokens()).toBe(0);
    },
  );

  test('brings a waiter forward, or holds back the next in line', async () => {
    const [freed, held] = [manual(rolling), manual(rolling)];
    const spend = spending(freed.limiter);
    expect(await Promise.all([spend(90, 10), spend(90, 90)])).toEqual([10, 90]);
    const { work, started, end } = heldWork();
    const call = limitCalls(work, { limiter: held.limiter, concurrency: 1, trueCost: () => 100 });
    for (const name of 'ab') call(name);
    await end('a');
    expect(started).toEqual(['a']);
  });

  test('settles each member of an allOf, may be async, and may decline', async () => {
    const [requests, tokens] = [manual(rolling).limiter, manual({ capacity: 100, rate: 1 }).limiter];
    const options = { limiter: allOf(requests, tokens), cost: [1, 50], trueCost: async (cost) => cost };
    const call = limitCalls((cost) => cost, options);
    await call([1, 20]);
    await call(undefined);
    expect([requests.getAvailableTokens(), tokens.getAvailableTokens()]).toEqual([98, 30]);
    await expect(limitCalls(() => Number.NaN, { ...options, cost: 1 })()).rejects.toThrow(
      /^trueCost gave .* NaN/,
    );
  });
});

describe('bad input', () => {
  const { limiter } = manual();

  test.each([
    [undefined, /options must be an object/],
    [limiter, /such as \{ limiter \}/],
    [{}, /limiter must be/],
    [{ limiter: new KeyedTokenBucket({ capacity: 1, rate: 1 }) }, /forKey/],
    [{ limiter, concurrency: 0 }, /concurrency/],
    [{ limiter, concurrency: 1.5 }, /concurrency/],
    [{ limiter, cost: -1 }, /cost/],
    [{ limiter, trueCost: 1 }, /trueCost/],
    [{ limiter, priority: 'high' }, /priority/],
    [{ limiter, signal: {} }, /signal/],
    [{ limiter, timeoutMs: -1 }, /timeoutMs/],
    [{ limiter, retries: 1 }, /Unknown option 'retries'/],
  ])('throws when the function is wrapped (%#)', (options, message) => {
    expect(() => limitCalls(() => {}, options)).toThrow(message);
  });

  test.each(['cost', 'priority', 'signal'])('from %s rejects that call, and takes nothing', async (name) => {
    const call = limitCalls(() => {}, { limiter, [name]: () => Number.NaN });
    await expect(call()).rejects.toThrow(name);
    expect([limiter.getAvailableTokens(), call.running, call.waiting]).toEqual([1000, 0, 0]);
  });
});
