import { KeyedTokenBucket, TokenBucket } from 'atomic-bucket';
import Bottleneck from 'bottleneck';
import { TokenBucket as PeerBucket } from 'limiter';
import pThrottle from 'p-throttle';
import { caseInput, caseResult } from '../lib/isolate.js';
import { LIMITS } from '../lib/limits.js';
import { timeCalls } from '../lib/time.js';

const { capacity, rate } = LIMITS.admitted;
const { signal } = new AbortController();

function peerBucket(): PeerBucket {
  const bucket = new PeerBucket({ bucketSize: capacity, tokensPerInterval: rate, interval: 'second' });
  bucket.content = capacity;
  return bucket;
}

const throttled = (options?: { signal: AbortSignal }): (() => unknown) =>
  pThrottle({ limit: capacity, interval: 1000, ...options })(() => {});

/** Calls by 1,000 keys in turn. The keys are made beforehand, so that no contender pays for that. */
function byKey(call: (key: string) => unknown): () => unknown {
  const keys = Array.from({ length: 1000 }, (_, index) => `user:${index}`);
  let next = 0;
  return () => {
    next = next === keys.length - 1 ? 0 : next + 1;
    return call(keys[next]);
  };
}

/** A peer that has no keys gets a limiter for each in a `Map`, which nothing ever cleans up. */
function inMap<Limiter>(make: () => Limiter, call: (limiter: Limiter) => unknown): () => unknown {
  const limiters = new Map<string, Limiter>();
  return byKey((key) => call(limiters.get(key) ?? (limiters.set(key, make()).get(key) as Limiter)));
}

const cases = {
  plain: {
    'atomic-bucket': () => {
      const bucket = new TokenBucket({ capacity, rate });
      return () => bucket.acquire();
    },
    limiter: () => {
      const bucket = peerBucket();
      return () => bucket.removeTokens(1);
    },
    'p-throttle': () => throttled(),
    // No limiter can do less than read the clock and give a promise.
    floor: () => {
      const resolved = Promise.resolve();
      const { bigint } = process.hrtime;
      return () => (bigint() > 0n ? resolved : undefined);
    },
    bottleneck: () => {
      const limiter = new Bottleneck({ reservoir: capacity });
      return () => limiter.schedule(async () => {});
    },
  },
  'with a deadline and a signal': {
    'atomic-bucket': () => {
      const bucket = new TokenBucket({ capacity, rate });
      return () => bucket.acquire(1, { timeoutMs: 1000, signal });
    },
    'p-throttle': () => throttled({ signal }),
  },
  'by key': {
    'atomic-bucket': () => {
      const table = new KeyedTokenBucket({ capacity, rate });
      return byKey((key) => table.acquire(key));
    },
    limiter: () => inMap(peerBucket, (bucket) => bucket.removeTokens(1)),
    'p-throttle': () => inMap(throttled, (call) => call()),
  },
  'by key, with a deadline and a signal': {
    'atomic-bucket': () => {
      const table = new KeyedTokenBucket({ capacity, rate });
      return byKey((key) => table.acquire(key, 1, { timeoutMs: 1000, signal }));
    },
    'p-throttle': () =>
      inMap(
        () => throttled({ signal }),
        (call) => call(),
      ),
  },
};
export type Way = keyof typeof cases;
export type Contender = keyof typeof cases.plain;

const [way, name] = caseInput<[Way, Contender]>();
const acquire: () => unknown = (cases[way] as typeof cases.plain)[name]();
// Bottleneck sets timers for every job, so it takes milliseconds where the others take nanoseconds.
const calls = name === 'bottleneck' ? 10 : 10_000;
const { ns } = await timeCalls({
  calls,
  async run() {
    for (let call = 0; call < calls; call++) await acquire();
    return calls;
  },
});
caseResult(ns);
