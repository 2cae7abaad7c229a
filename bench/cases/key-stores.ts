// Each contender as one function from a key to an answer. No key is ever denied, expires or refills.
import { memoryStore } from '@joint-ops/hitlimit/stores/memory';
import { ThrottlerStorageService } from '@nestjs/throttler';
import { KeyedTokenBucket } from 'atomic-bucket';
import { MemoryStore, type Options } from 'express-rate-limit';
// @ts-expect-error: it ships no types
import { FastRateLimit } from 'fast-ratelimit';
import { TokenBucket } from 'limiter';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import { MemorySlidingWindowRateLimiter } from 'sliding-window-rate-limiter';

const LIMIT = 1e8;
const HOUR_MS = 3_600_000;

/** A peer's own answer is passed on as it is, so that it pays for no extra promise. `IS_ADMISSION` reads it. */
export type Take = (key: string) => unknown;

function onTable(table: KeyedTokenBucket): Take {
  return (key) => table.tryAcquire(key);
}

export function newTable(keys: number): KeyedTokenBucket {
  return new KeyedTokenBucket({ capacity: LIMIT, rate: 1, per: 'hour', maxKeys: Math.max(keys, 4_000_000) });
}

export const STORES = {
  'atomic-bucket': (keys: number): Take => onTable(newTable(keys)),
  'fixed window': (): Take => onTable(new KeyedTokenBucket({ quota: LIMIT, per: 'day' })),
  'rolling window': (): Take => onTable(new KeyedTokenBucket({ quota: LIMIT, per: 'hour', rolling: true })),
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
  '@nestjs/throttler'(): Take {
    const store = new ThrottlerStorageService();
    return (key) => store.increment(key, HOUR_MS, LIMIT, HOUR_MS, 'default');
  },
  'sliding-window-rate-limiter'(): Take {
    const store = new MemorySlidingWindowRateLimiter({ interval: HOUR_MS });
    return (key) => store.reserve(key, LIMIT);
  },
};
export type Store = keyof typeof STORES;

type Answer = Partial<Record<'totalHits' | 'remainingPoints' | 'token', number> & { isBlocked: boolean }>;

/** For each store that answers by promise, whether an answer admits the call. */
export const IS_ADMISSION: Partial<Record<Store, (answer: Answer) => boolean>> = {
  'express-rate-limit': ({ totalHits = 0 }) => totalHits >= 1 && totalHits <= LIMIT,
  'rate-limiter-flexible': ({ remainingPoints = LIMIT }) => remainingPoints < LIMIT,
  '@nestjs/throttler': ({ isBlocked }) => isBlocked === false,
  'sliding-window-rate-limiter': ({ token }) => token !== undefined,
};
