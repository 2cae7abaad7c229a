// Each contender as one function from a key to an answer. No key is ever denied, expires or refills.
import { memoryStore } from '@joint-ops/hitlimit/stores/memory';
import { KeyedTokenBucket } from 'atomic-bucket';
import { MemoryStore, type Options } from 'express-rate-limit';
// @ts-expect-error: it ships no types
import { FastRateLimit } from 'fast-ratelimit';
import { TokenBucket } from 'limiter';
import { RateLimiterMemory } from 'rate-limiter-flexible';

const LIMIT = 1e9;
const HOUR_MS = 3_600_000;

export type Take = (key: string) => unknown;

export function newTable(keys: number): KeyedTokenBucket {
  return new KeyedTokenBucket({ capacity: LIMIT, rate: 1, per: 'hour', maxKeys: Math.max(keys, 4_000_000) });
}

export const STORES = {
  'atomic-bucket'(keys: number): Take {
    const table = newTable(keys);
    return (key) => table.tryAcquire(key);
  },
  'fast-ratelimit'(): Take {
    const store = new FastRateLimit({ threshold: LIMIT, ttl: HOUR_MS / 1000 });
    return (key) => store.consumeSync(key);
  },
  hitlimit(): Take {
    const store = memoryStore();
    return (key) => (store.hit(key, HOUR_MS, LIMIT) as { count: number }).count <= LIMIT;
  },
  'Map of limiter'(): Take {
    const buckets = new Map<string, TokenBucket>();
    return (key) => {
      let bucket = buckets.get(key);
      if (bucket === undefined) {
        bucket = new TokenBucket({ bucketSize: LIMIT, tokensPerInterval: 1, interval: 'hour' });
        bucket.content = LIMIT;
        buckets.set(key, bucket);
      }
      return bucket.tryRemoveTokens(1);
    };
  },
  'express-rate-limit'(): Take {
    const store = new MemoryStore();
    store.init({ windowMs: HOUR_MS } as Options);
    return (key) => store.increment(key);
  },
  'rate-limiter-flexible'(): Take {
    const store = new RateLimiterMemory({ points: LIMIT, duration: HOUR_MS / 1000 });
    return (key) => store.consume(key);
  },
};
export type Store = keyof typeof STORES;

export function isAsync(store: Store): boolean {
  return store === 'express-rate-limit' || store === 'rate-limiter-flexible';
}
