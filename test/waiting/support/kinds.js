// Every kind of limiter that can be waited for, each made from the same few numbers.
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as exported from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';
import { describe, onTestFinished } from 'vitest';
import { IOREDIS } from '../../redis/support/clients.js';
import { connect, describeRedis, limiterOn, useServers } from '../../redis/support/setup.js';
import { otherCopy } from '../../support/threads.js';
import { fakeTime, manualTime, redisTime } from './time.js';

/** The package's exports, to be looked up by name. */
export const library = { ...exported };

const ROOMY = { capacity: 1e6, rate: 1e6 };

/** Each form allows `capacity` at once, and `rate` a second. */
const FORMS = {
  bucket: ({ capacity, rate }) => ({ capacity, rate }),
  pacer: ({ rate }) => ({ rate }),
  fixed: ({ capacity, rate }) => ({ quota: capacity, per: (1000 * capacity) / rate }),
  rolling: (amounts) => ({ ...FORMS.fixed(amounts), rolling: true }),
};

// The functions called `open` travel to workers as source, so they use no outer name.
const itself = (host) => host;
const key = (host) => host.forKey('key');
const ownLimit = (host, limit) => host.forKey('key', limit);
const plan = (host, limit) => host.forKey('key', [{ name: 'roomy', quota: 1e9, per: 'day' }, limit]);
const joined = (host, _, { allOf, TokenBucket }, clock) =>
  allOf(new TokenBucket({ capacity: 1e6, rate: 1e6, clock }), host.forKey?.('key') ?? host);

/** `Host` is the class that keeps the limit. With `isOwn`, the limit is given to `open` and not to the host. */
export const IN_MEMORY = [
  { name: 'a single bucket', Host: 'TokenBucket', form: 'bucket', open: itself },
  { name: 'a key', Host: 'KeyedTokenBucket', form: 'bucket', open: key },
  { name: "a key's own limit", Host: 'KeyedTokenBucket', form: 'bucket', open: ownLimit, isOwn: true },
  { name: 'a plan', Host: 'KeyedTokenBucket', form: 'bucket', open: plan, isOwn: true },
  { name: 'a fixed quota', Host: 'TokenBucket', form: 'fixed', open: itself },
  { name: 'a rolling quota', Host: 'KeyedTokenBucket', form: 'rolling', open: key },
  { name: 'a pacer', Host: 'Pacer', form: 'pacer', open: itself },
  { name: 'an allOf', Host: 'TokenBucket', form: 'bucket', open: joined },
  { name: 'a key in a file', Host: 'KeyedTokenBucket', form: 'bucket', open: key, isInFile: true },
];

export const ON_REDIS = [
  { name: 'a key in Redis', form: 'bucket', open: key },
  { name: 'a plan in Redis', form: 'bucket', open: plan, isOwn: true },
  { name: 'a fixed quota in Redis', form: 'fixed', open: key },
  { name: 'a rolling quota in Redis', form: 'rolling', open: key },
  { name: 'an allOf with a member in Redis', form: 'bucket', open: joined },
];

function scratchFile() {
  const folder = mkdtempSync(join(tmpdir(), 'atomic-bucket-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return sharedFile(join(folder, 'waiting.limits'));
}

/** The limit in the kind's form, and the options of its host. */
export function settingsOf(kind, { capacity = 1, rate = 10, ...more } = {}) {
  const limit = FORMS[kind.form]({ capacity, rate });
  const table = kind.Host === 'KeyedTokenBucket' ? { maxKeys: 100 } : {};
  const store = kind.isInFile ? { store: scratchFile() } : {};
  return { limit, options: { ...(kind.isOwn ? ROOMY : limit), ...table, ...store, ...more } };
}

/** Follows waits. `starts` has the time at which each was granted, or the code or reason of its refusal. */
export function follow(time, limiter) {
  const [starts, controllers] = [[], []];
  onTestFinished(() => {
    for (const controller of controllers) controller.abort();
  });
  function wait(cost = 1, { on = limiter, ...options } = {}) {
    const controller = new AbortController();
    const index = starts.push('waiting') - 1;
    const outcome = { abort: () => controller.abort('aborted') };
    controllers.push(controller);
    outcome.ended = on.acquire(cost, { signal: controller.signal, ...options }).then(
      () => {
        starts[index] = time.now();
        return true;
      },
      (error) => {
        starts[index] = error.code ?? error;
        Object.assign(outcome, { error, refusedAt: time.now() });
        return false;
      },
    );
    return outcome;
  }
  /** One caller in a loop, to the end of the test. */
  function loop(cost = 1, on = limiter) {
    const progress = { starts: [] };
    const controller = new AbortController();
    controllers.push(controller);
    (async () => {
      for (;;) {
        await on.acquire(cost, { signal: controller.signal });
        progress.starts.push(time.now());
      }
    })().catch(() => {});
    return progress;
  }
  const waitMany = (count, ...rest) => Array.from({ length: count }, () => wait(...rest));
  return { starts, wait, waitMany, loop, granted: () => starts.filter(Number.isFinite) };
}

function subject(kind, time, limit, host, otherHost, otherLibrary) {
  const limiter = kind.open(host, limit, library, time.options.clock);
  const other = kind.open(otherHost, limit, otherLibrary, time.options.clock);
  return { ...time, ...follow(time, limiter), host, otherHost, limiter, other };
}

function makeInMemory(kind, { bothWait, ...amounts } = {}) {
  const time = bothWait || kind.isInFile ? fakeTime() : manualTime();
  const { limit, options } = settingsOf(kind, amounts);
  const host = new library[kind.Host]({ ...options, ...time.options });
  return subject(kind, time, limit, host, otherCopy[kind.Host].attach(host.share()), otherCopy);
}

async function makeOnRedis(kind, port, { bothWait: _, ...amounts } = {}) {
  const time = redisTime(await connect(IOREDIS, port));
  const { limit, options } = settingsOf(kind, amounts);
  const name = randomUUID();
  const [host, otherHost] = [0, 1].map(() => limiterOn(time.options.client, { name, ...options }));
  await Promise.all([host.peek('key'), otherHost.peek('key')]);
  return subject(kind, time, limit, host, otherHost, library);
}

/**
 * Runs `body(make, kind)` for each kind. `make({ capacity, rate, maxQueue })` gives a `limiter` on which time
 * stands still, and the same limit as an `other` thread or instance sees it. Set `bothWait` if that one waits too.
 */
export function describeEachKind(body) {
  for (const kind of IN_MEMORY)
    describe(kind.name, () => body(async (amounts) => makeInMemory(kind, amounts), kind));
  describeRedis('Redis', () => {
    const server = useServers();
    for (const kind of ON_REDIS) {
      const make = (amounts) => makeOnRedis(kind, server.current.port, amounts);
      describe(kind.name, () => body(make, { ...kind, isRemote: true }));
    }
  });
}

/** The most tokens by which calls outran `rate` a second in any span. `starts` are `[time, cost]`, in order. */
export function largestBurst(starts, rate) {
  let [owed, largest, last] = [0, 0, -Infinity];
  for (const [time, cost] of starts) {
    owed = Math.max(0, owed - ((time - last) * rate) / 1000) + cost;
    largest = Math.max(largest, owed);
    last = time;
  }
  return largest;
}
