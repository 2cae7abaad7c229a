import { LockedTokenBucket, TokenBucket } from 'atomic-bucket';
import { TokenBucket as PeerBucket } from 'limiter';
import { caseInput, caseResult } from '../lib/isolate.js';
import { expectOutcome, LIMITS, type Outcome } from '../lib/limits.js';
import { repeat, timeCalls } from '../lib/time.js';

const { name, outcome } = caseInput<{ name: Contender; outcome: Outcome }>();
const limit = LIMITS[outcome];
const kept = new Float64Array(1);

const contenders = {
  tryAcquire: () => {
    const bucket = new TokenBucket(limit);
    return () => bucket.tryAcquire();
  },
  consume: () => {
    const bucket = new TokenBucket(limit);
    return () => {
      const { allowed, remaining, retryAfterMs, resetAfterMs } = bucket.consume();
      kept[0] = remaining + retryAfterMs + resetAfterMs;
      return allowed;
    };
  },
  LockedTokenBucket: () => {
    const bucket = new LockedTokenBucket(limit);
    return () => bucket.tryAcquire();
  },
  limiter: () => {
    const bucket = new PeerBucket({
      bucketSize: limit.capacity,
      tokensPerInterval: limit.rate,
      interval: 'second',
    });
    bucket.content = limit.capacity;
    return () => bucket.tryRemoveTokens(1);
  },
};
export type Contender = keyof typeof contenders;

const { ns, share } = await timeCalls(repeat(contenders[name]()));
expectOutcome(outcome, share);
caseResult(ns);
