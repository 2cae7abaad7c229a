import { TokenBucket } from 'atomic-bucket';
import Bottleneck from 'bottleneck';
import { TokenBucket as PeerBucket } from 'limiter';
import pThrottle from 'p-throttle';
import { caseInput, caseResult } from '../lib/isolate.js';
import { LIMITS } from '../lib/limits.js';
import { timeCalls } from '../lib/time.js';

const { capacity, rate } = LIMITS.admitted;

const contenders = {
  'atomic-bucket': () => {
    const bucket = new TokenBucket({ capacity, rate });
    return () => bucket.acquire();
  },
  limiter: () => {
    const bucket = new PeerBucket({ bucketSize: capacity, tokensPerInterval: rate, interval: 'second' });
    bucket.content = capacity;
    return () => bucket.removeTokens(1);
  },
  'p-throttle': () => pThrottle({ limit: capacity, interval: 1000 })(() => {}),
  bottleneck: () => {
    const limiter = new Bottleneck({ reservoir: capacity });
    return () => limiter.schedule(async () => {});
  },
};
export type Waiter = keyof typeof contenders;

const name = caseInput<Waiter>();
const acquire: () => unknown = contenders[name]();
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
