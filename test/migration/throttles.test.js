import { allOf, KeyedTokenBucket, Pacer, TokenBucket } from 'atomic-bucket';
import { limitCalls } from 'atomic-bucket/calls';
import { RedisTokenBucket } from 'atomic-bucket/redis';
import Bottleneck from 'bottleneck';
import pThrottle from 'p-throttle';
import { expect, onTestFinished, vi } from 'vitest';
import {
  compare,
  fakeTime,
  onRedis,
  outcomes,
  redisClients,
  rolling,
  stopwatch,
  testRows,
} from './support.js';

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Gives the time at which it started, after running for `ms`. */
async function work({ elapsed, ms }) {
  const startedAt = elapsed();
  if (ms) await sleep(ms);
  return startedAt;
}

/**
 * Each side is made on fake time, and is a function that runs a job. A job's `at` delays its submission.
 * `meanwhile` is called with the side at 500 ms, and what it gives is added to the jobs' start times.
 */
function onJobs(theirs, ours, jobs, meanwhile) {
  fakeTime();
  return compare(theirs, ours, (run) => {
    const elapsed = stopwatch();
    const submit = (job) => run({ ...job, elapsed });
    const starts = jobs.map((job) => (job.at ? sleep(job.at).then(() => submit(job)) : submit(job)));
    if (meanwhile) starts.push(sleep(500).then(() => meanwhile(run)));
    return outcomes(starts, 6000);
  });
}

const jobs = (count, job = {}) => Array(count).fill(job);
const ourCalls = (limiter, options) => Object.assign(limitCalls(work, { limiter, ...options }), { limiter });
const perSecond = (quota, options) => new TokenBucket({ ...rolling(quota, 1000), ...options });
const unlimited = (options) => ourCalls(perSecond(1), { cost: 0, ...options });
const paced = (options) => new Pacer({ rate: 1, per: 1000, ...options });
const cost = ({ weight }) => weight;
const lateInWindow = [{}, { at: 800 }, ...jobs(2, { at: 900 })];

function bottleneck(options, limiter = new Bottleneck(options)) {
  const run = (job) =>
    limiter.schedule({ weight: job.weight, priority: job.priority, expiration: job.expiration }, work, job);
  return Object.assign(run, { limiter });
}

const reservoir = (amount) => ({
  reservoir: amount,
  reservoirRefreshAmount: amount,
  reservoirRefreshInterval: 1000,
});

testRows('Bottleneck', {
  async wrap() {
    const started = [];
    const note = (name) => started.push(name);
    const calls = [
      new Bottleneck().wrap(note)('theirs'),
      limitCalls(note, { limiter: perSecond(1) })('ours'),
    ];
    expect(started).toEqual(['ours']);
    expect(await Promise.all(calls)).toEqual([2, 1]);
  },
  minTime: () =>
    onJobs(
      () => bottleneck({ minTime: 1000 }),
      () => ourCalls(paced()),
      [...jobs(2), ...jobs(2, { at: 4000 })],
    ).gives([0, 1000, 4000, 5000]),
  maxConcurrent: () =>
    onJobs(
      () => bottleneck({ maxConcurrent: 2 }),
      () => unlimited({ concurrency: 2 }),
      jobs(5, { ms: 1000 }),
    ).gives([0, 0, 1000, 1000, 2000]),
  'reservoir: n': () =>
    onJobs(
      () => bottleneck(reservoir(2)),
      () => ourCalls(perSecond(2)),
      lateInWindow,
    ).gives([0, 800, 1000, 1000], [0, 800, 1000, 1800]),
  'reservoir: r': () =>
    onJobs(
      () =>
        bottleneck({
          reservoir: 1,
          reservoirIncreaseAmount: 2,
          reservoirIncreaseInterval: 1000,
          reservoirIncreaseMaximum: 3,
        }),
      () => ourCalls(new TokenBucket({ initialTokens: 1, rate: 2, per: 1000, capacity: 3 })),
      [...jobs(3), ...jobs(4, { at: 4500 })],
    ).gives([0, 1000, 1000, 4500, 4500, 4500, 5000], [0, 500, 1000, 4500, 4500, 4500, 5000]),
  async weight() {
    const heavy = jobs(2, { weight: 2, ms: 2000 });
    await onJobs(
      () => bottleneck(reservoir(3)),
      () => ourCalls(perSecond(3), { cost }),
      heavy,
    ).gives([0, 1000]);
    await onJobs(
      () => bottleneck({ maxConcurrent: 2 }),
      () => ourCalls(perSecond(9), { cost, concurrency: 2 }),
      heavy,
    ).gives([0, 2000], [0, 0]);
  },
  priority: () =>
    onJobs(
      () => bottleneck({ maxConcurrent: 1 }),
      () => unlimited({ concurrency: 1, priority: ({ priority = 5 }) => 5 - priority }),
      [{ ms: 1000 }, ...[9, undefined, 0].map((priority) => ({ priority, at: 100, ms: 1000 }))],
    ).gives([0, 3000, 2000, 1000]),
  async highWater() {
    const options = { highWater: 1, strategy: Bottleneck.strategy.OVERFLOW };
    const spread = [0, 100, 200].map((at) => ({ at, ms: 1000 }));
    await onJobs(
      () => bottleneck({ ...options, maxConcurrent: 1 }),
      () => ourCalls(perSecond(9, { maxQueue: 1 }), { concurrency: 1 }),
      spread,
    ).gives([0, 1000, 'refused']);
    await onJobs(
      () => bottleneck({ ...options, ...reservoir(1) }),
      () => ourCalls(perSecond(1, { maxQueue: 1 })),
      spread,
    ).gives([0, 1000, 'refused']);
  },
  expiration: () =>
    onJobs(
      () => bottleneck({}),
      () => unlimited({ timeoutMs: 500 }),
      [{ ms: 1000, expiration: 500 }],
    ).gives(['refused'], [0]),
  stop() {
    const stop = new AbortController();
    const stopping = ({ limiter }) => void (limiter.stop ? limiter.stop() : stop.abort());
    return onJobs(
      () => bottleneck({ maxConcurrent: 1 }),
      () => unlimited({ concurrency: 1, signal: stop.signal }),
      [...jobs(2, { ms: 1000 }), { at: 2000 }],
      stopping,
    ).gives([0, 'refused', 'refused', undefined]);
  },
  counts: () =>
    onJobs(
      () => bottleneck({ maxConcurrent: 1 }),
      () => unlimited({ concurrency: 1 }),
      jobs(3, { ms: 1000 }),
      (run) => {
        const { EXECUTING = run.running, QUEUED = run.waiting } = run.limiter.counts?.() ?? {};
        return [EXECUTING, QUEUED];
      },
    ).gives([0, 1000, 2000, [1, 2]]),
  updateSettings: () =>
    onJobs(
      () => bottleneck({ minTime: 1000 }),
      () => ourCalls(paced()),
      jobs(3),
      ({ limiter }) =>
        void (limiter.updateSettings?.({ minTime: 2000 }) ?? limiter.reconfigure({ rate: 0.5 })),
    ).gives([0, 1000, 2000, undefined], [0, 1500, 3500, undefined]),
  incrementReservoir: () =>
    onJobs(
      () => bottleneck(reservoir(1)),
      () => ourCalls(perSecond(1)),
      jobs(3),
      ({ limiter }) => void (limiter.incrementReservoir?.(2) ?? limiter.refund(2)),
    ).gives([0, 500, 500, undefined], [0, 500, 1500, undefined]),
  chain: () =>
    onJobs(
      () => bottleneck({}, new Bottleneck({ minTime: 200 }).chain(new Bottleneck(reservoir(2)))),
      () => ourCalls(allOf(paced({ per: 200 }), perSecond(2))),
      jobs(3),
    ).gives([0, 200, 1000]),
  Group() {
    const byKey = (make) => {
      const made = { a: make('a'), b: make('b') };
      return (job) => made[job.key](job);
    };
    const theirs = (group = new Bottleneck.Group({ minTime: 1000 })) =>
      byKey((key) => bottleneck({}, group.key(key)));
    const ours = (table = new KeyedTokenBucket({ capacity: 1, rate: 1 })) =>
      byKey((key) => ourCalls(table.forKey(key)));
    return onJobs(
      theirs,
      ours,
      [...'aab'].map((key) => ({ key })),
    ).gives([0, 1000, 0]);
  },
  async datastore(context) {
    const connect = await redisClients(context);
    const theirs = async () => {
      const connection = new Bottleneck.IORedisConnection({ client: await connect() });
      onTestFinished(() => connection.subscriber.disconnect());
      const limiter = new Bottleneck({ connection, id: 'theirs', reservoir: 5, heartbeatInterval: 1e9 });
      await limiter.schedule(() => {});
      return limiter.currentReservoir();
    };
    const ours = async () => {
      const limiter = new RedisTokenBucket({
        ...rolling(5, 600_000),
        ...onRedis(await connect()),
        whenUnavailable: 'throw',
      });
      await limitCalls(() => {}, { limiter: limiter.forKey('id') })();
      return limiter.getAvailableTokens('id');
    };
    expect([await theirs(), await theirs(), await ours(), await ours()]).toEqual([4, 3, 4, 3]);
  },
});

const throttled = (options) => pThrottle({ limit: 2, interval: 1000, ...options })(work);

testRows('p-throttle', {
  'limit: n': () =>
    onJobs(throttled, () => ourCalls(perSecond(2)), lateInWindow).gives(
      [0, 800, 1000, 1000],
      [0, 800, 1000, 1800],
    ),
  async strict() {
    const sides = [() => throttled({ strict: true }), () => ourCalls(perSecond(2))];
    await onJobs(...sides, lateInWindow).gives([0, 800, 1000, 1800]);
    await onJobs(...sides, jobs(6)).gives([0, 0, 1000, 1500, 2000, 2500], [0, 0, 1000, 1000, 2000, 2000]);
  },
  weight: () =>
    onJobs(
      () => throttled({ limit: 3, strict: true, weight: cost }),
      () => ourCalls(perSecond(3), { cost }),
      [2, 2, 1].map((weight) => ({ weight })),
    ).gives([0, 1000, 0], [0, 1000, 1000]),
  'One throttle'() {
    const inTurn = (wrap) => {
      const wrappers = [wrap(), wrap(), wrap()];
      return (job) => wrappers.pop()(job);
    };
    const theirs = (throttle = pThrottle({ limit: 2, interval: 1000 })) => inTurn(() => throttle(work));
    return onJobs(theirs, (limiter = perSecond(2)) => inTurn(() => ourCalls(limiter)), jobs(3)).gives([
      0, 0, 1000,
    ]);
  },
  signal() {
    let stop;
    const signal = () => {
      stop = new AbortController();
      return { signal: stop.signal };
    };
    return onJobs(
      () => throttled(signal()),
      () => ourCalls(perSecond(2), signal()),
      [...jobs(3), { at: 3000 }],
      () => stop.abort(),
    ).gives([0, 0, 'refused', 3000, undefined], [0, 0, 'refused', 'refused', undefined]);
  },
  queueSize: () =>
    onJobs(
      throttled,
      () => ourCalls(perSecond(2)),
      jobs(4),
      (run) => run.queueSize ?? run.waiting,
    ).gives([0, 0, 1000, 1000, 2]),
  isEnabled: () =>
    onJobs(
      () => Object.assign(throttled(), { isEnabled: false }),
      () => ourCalls(perSecond(2), { cost: () => 0 }),
      jobs(3),
    ).gives([0, 0, 0]),
  onDelay() {
    const onDelay = vi.fn();
    const ours =
      (run = ourCalls(perSecond(2))) =>
      (job) => {
        if (!run.limiter.peek().allowed) onDelay();
        return run(job);
      };
    return onJobs(
      () => throttled({ onDelay }),
      ours,
      jobs(4),
      () => onDelay.mock.calls.splice(0).length,
    ).gives([0, 0, 1000, 1000, 2]);
  },
});
