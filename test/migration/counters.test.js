import { allOf, KeyedTokenBucket, TokenBucket } from 'atomic-bucket';
import { RedisTokenBucket } from 'atomic-bucket/redis';
import { RateLimiter, TokenBucket as TheirBucket } from 'limiter';
import {
  RateLimiterMemory,
  RateLimiterQueue,
  RateLimiterRedis,
  RateLimiterUnion,
} from 'rate-limiter-flexible';
import { expect } from 'vitest';
import {
  acrossWindows,
  compare,
  fakeTime,
  onRedis,
  outcomes,
  play,
  redisClients,
  rolling,
  stopwatch,
  testRows,
} from './support.js';

const isResolved = (promise) =>
  promise.then(
    () => true,
    () => false,
  );
const WINDOWS = [
  [true, true, false, true, true, false],
  [true, true, false, true, false, false],
];

/** The guide's pairs of methods, under one set of names. */
function theirKey(options) {
  const limiter = new RateLimiterMemory({ points: 2, duration: 60, ...options });
  return {
    take: (cost) => isResolved(limiter.consume('k', cost)),
    async describe() {
      const { remainingPoints, msBeforeNext } = await limiter.consume('k').catch((refusal) => refusal);
      return [remainingPoints, msBeforeNext];
    },
    left: async () => (await limiter.get('k'))?.remainingPoints,
    penalize: (cost) => limiter.penalty('k', cost),
    refund: (cost) => limiter.reward('k', cost),
    reset: () => limiter.delete('k'),
    block: (seconds) => limiter.block('k', seconds),
  };
}

function ourKey(options) {
  const limiter = new KeyedTokenBucket({ ...rolling(2), ...options });
  return {
    take: (cost) => limiter.consume('k', cost).allowed,
    describe() {
      const { remaining, retryAfterMs } = limiter.consume('k');
      return [remaining, retryAfterMs];
    },
    left: () => limiter.peek('k').remaining,
    penalize: (cost) => limiter.penalize('k', cost),
    refund: (cost) => limiter.refund('k', cost),
    reset: () => limiter.reset('k'),
    block: (seconds) => limiter.block('k', seconds === 0 ? Infinity : seconds * 1000),
  };
}

function onFakeTime(theirs, ours, scenario) {
  fakeTime();
  return compare(theirs, ours, scenario);
}

/** A step is ms to pass, `'take'` or another method's name, or `[name, argument]`. Changes give no answer. */
function onKeys(steps, theirs = {}, ours = {}) {
  const isQuestion = (name) => ['take', 'describe', 'left'].includes(name);
  const scenario = async (key) => {
    const call = (name, argument) => async () => {
      const answer = await key[name](argument);
      return isQuestion(name) ? [answer] : [];
    };
    return (
      await play(steps.map((step) => (typeof step === 'number' ? step : call(...[step].flat()))))
    ).flat();
  };
  return onFakeTime(
    () => theirKey(theirs),
    () => ourKey(ours),
    scenario,
  );
}

const timesOf = (count) => (wait) => {
  const elapsed = stopwatch();
  return outcomes(Array.from({ length: count }, () => wait().then(elapsed)));
};

testRows('rate-limiter-flexible', {
  'points: n': () => onKeys(acrossWindows('take')).gives(...WINDOWS),
  consume: () => onKeys(['take', ['take', 2], 'take']).gives([true, false, false], [true, false, true]),
  remainingPoints: () =>
    onKeys(['describe', 'describe', 1000, 'describe']).gives(
      [
        [1, 60_000],
        [0, 60_000],
        [0, 59_000],
      ],
      [
        [1, 0],
        [0, 0],
        [0, 59_000],
      ],
    ),
  get: () => onKeys(['left', 'take', 'left', 'left']).gives([undefined, true, 1, 1], [2, true, 1, 1]),
  penalty: () =>
    onKeys(['take', 30_000, ['penalize', 5], 'take', 30_000, 'take', 30_000, 'take']).gives(
      [true, false, true, true],
      [true, false, false, true],
    ),
  reward: () =>
    onKeys([['take', 2], ['refund', 1], 'left', ['refund', 5], 'left']).gives([true, 1, 6], [true, 1, 2]),
  delete: () => onKeys([['take', 2], ['block', 600], 'reset', ['take', 2]]).gives([true, true]),
  async blockDuration() {
    // A user who retries all through the block is let in when it ends.
    const retrying = [['take', 2], ...Array(4).fill(['take', 100_000]).flat()];
    await onKeys(retrying, { blockDuration: 300 }, { blockMs: 300_000 }).gives([
      true,
      false,
      false,
      false,
      true,
    ]);
    const short = [['take', 2], 'take', 55_000, 'take', 5000, 'take', 5000, 'take'];
    await onKeys(short, { blockDuration: 10 }, { blockMs: 10_000 }).gives(
      [true, false, true, true, false],
      [true, false, false, false, true],
    );
  },
  async 'block(key, s)'() {
    await onKeys([['block', 10], 9999, 'take', 1, 'take']).gives([false, true]);
    await onKeys([['take', 2], ['block', 10], 10_000, 'take']).gives([true, true], [true, false]);
    await onKeys([['block', 100], ['block', 10], 10_000, 'take']).gives([true], [false]);
  },
  'block(key, 0)': () => onKeys([['block', 0], 1e9, 'take', 'reset', 'take']).gives([false, true]),
  execEvenly() {
    const theirs = new RateLimiterMemory({ points: 4, duration: 4, execEvenly: true });
    const ours = new KeyedTokenBucket({ capacity: 1, rate: 4, per: 4000 });
    return onFakeTime(
      () => () => theirs.consume('k'),
      () => () => ours.acquire('k'),
      timesOf(5),
    ).gives([0, 1000, 1350, 2000, 'refused'], [0, 1000, 2000, 3000, 4000]);
  },
  RateLimiterQueue() {
    fakeTime();
    const theirs = new RateLimiterQueue(new RateLimiterMemory({ points: 2, duration: 1 }), {
      maxQueueSize: 3,
    });
    const ours = new KeyedTokenBucket({ ...rolling(2, 1000), maxQueue: 3 });
    return compare(
      () => () => theirs.removeTokens(1, 'k'),
      () => () => ours.acquire('k', 1),
      timesOf(6),
    ).gives([0, 0, 1000, 1000, 2000, 'refused']);
  },
  async RateLimiterUnion() {
    const theirs = [1, 5].map(
      (points) => new RateLimiterMemory({ points, duration: 600, keyPrefix: `${points}` }),
    );
    const ours = [1, 5].map((quota) => new KeyedTokenBucket(rolling(quota, 600_000)).forKey('k'));
    const [union, both] = [new RateLimiterUnion(...theirs), allOf(...ours)];
    for (const allowed of [true, false, false]) {
      expect([await isResolved(union.consume('k')), both.tryAcquire()]).toEqual([allowed, allowed]);
    }
    expect([(await theirs[1].get('k')).remainingPoints, ours[1].getAvailableTokens()]).toEqual([2, 4]);
  },
  async RateLimiterRedis(context) {
    const client = await (await redisClients(context))();
    // Each call makes a limiter of its own, so only Redis can remember.
    for (const [name, allowed] of [
      ['a', true],
      ['a', false],
      ['b', true],
    ]) {
      const theirs = new RateLimiterRedis({ storeClient: client, keyPrefix: name, points: 1, duration: 600 });
      const ours = new RedisTokenBucket({
        ...rolling(1, 600_000),
        ...onRedis(client),
        name,
        whenUnavailable: 'throw',
      });
      expect([await isResolved(theirs.consume('k')), (await ours.consume('k')).allowed]).toEqual([
        allowed,
        allowed,
      ]);
    }
  },
  async insuranceLimiter(context) {
    const client = await (await redisClients(context))();
    await client.quit();
    const insuranceLimiter = new RateLimiterMemory({ points: 2, duration: 600 });
    const theirs = new RateLimiterRedis({ storeClient: client, points: 6, duration: 600, insuranceLimiter });
    const ours = new RedisTokenBucket({
      ...rolling(6, 600_000),
      ...onRedis(client),
      whenUnavailable: { instances: 3 },
    });
    for (const allowed of [true, true, false]) {
      expect([await isResolved(theirs.consume('k')), (await ours.consume('k')).allowed]).toEqual([
        allowed,
        allowed,
      ]);
    }
  },
});

const theirBucket = (size, parentBucket) =>
  new TheirBucket({ bucketSize: size, tokensPerInterval: 2, interval: 'second', parentBucket });
const ourBucket = (capacity) => new TokenBucket({ capacity, rate: 2, per: 'second', initialTokens: 0 });
const taker = (limiter) => () => limiter.tryAcquire?.(1) ?? limiter.tryRemoveTokens(1);
const draining = (limiter) => {
  const take = taker(limiter);
  return play([take, 600, take, take, 9000, take, take, take, take]);
};
const theirLimiter = () => new RateLimiter({ tokensPerInterval: 2, interval: 'minute' });
const ourLimiter = () => new TokenBucket(rolling(2));

testRows('limiter', {
  TokenBucket: () =>
    onFakeTime(
      () => theirBucket(3),
      () => ourBucket(3),
      draining,
    ).gives([false, true, false, true, true, true, false]),
  RateLimiter: () =>
    onFakeTime(theirLimiter, ourLimiter, (limiter) =>
      play([taker(limiter), taker(limiter), 30_000, taker(limiter), 30_000, taker(limiter)]),
    ).gives([true, true, false, true]),
  tryRemoveTokens: () =>
    onFakeTime(theirLimiter, ourLimiter, (limiter) =>
      play([taker(limiter), 15_000, () => limiter.getAvailableTokens?.() ?? limiter.getTokensRemaining()]),
    ).gives([true, 1.5], [true, 1]),
  removeTokens: () =>
    onFakeTime(
      () => theirBucket(3),
      () => ourBucket(3),
      (bucket) => timesOf(3)(() => bucket.acquire?.(1) ?? bucket.removeTokens(1)),
    ).gives([500, 1000, 1500]),
  parentBucket: () =>
    onFakeTime(
      () => theirBucket(3, theirBucket(2)),
      () => allOf(ourBucket(3), ourBucket(2)),
      draining,
    ).gives([false, true, false, true, true, false, false]),
});
