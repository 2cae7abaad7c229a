import { KeyedTokenBucket } from 'atomic-bucket';
import { wrongType } from '../../core/checks.js';
import { type Charge, PEEK, TAKE, type Verdict } from '../../core/gate.js';
import { MAX_CAPACITY } from '../../core/limit.js';
import { adjust, decide } from '../../waiting/verbs.js';
import { chargeOf, isKeyed, UNUSED_LIMIT } from './limits.js';
import type { KeyedLimiter } from './types.js';

export type { KeyedLimiter };

/** What `@nestjs/throttler` asks of a hit. Times are in seconds. */
export interface ThrottlerRecord {
  /** The hits in the window, with this one. */
  totalHits: number;
  /** The time until the oldest hit leaves the window. */
  timeToExpire: number;
  /** Whether the request is refused. */
  isBlocked: boolean;
  /** The time until a refused client may try again. */
  timeToBlockExpire: number;
}

/** The `ThrottlerStorage` of `@nestjs/throttler`. */
export interface ThrottlerStorage {
  /** Counts a hit on `key`, which may have `limit` in any `ttl` ms, and is then blocked for `blockDuration` ms. */
  increment(
    key: string,
    ttl: number,
    limit: number,
    blockDuration: number,
    throttlerName: string,
  ): Promise<ThrottlerRecord>;
}

const LONGEST_MS = 1e12;

const seconds = (ms: number): number => Math.ceil(ms / 1000);
const within = (value: number, most: number): number => Math.min(Math.max(value, 0), most);

/**
 * In `@nestjs/throttler`, the end of a block refills the key. Nothing can be spent during a block, so it is the
 * same to refill the key now. A table may have had no room for the block, and then the key must stay spent.
 */
async function refillIfBlocked(charge: Charge): Promise<boolean> {
  const [{ reason }] = await decide(charge, PEEK);
  return reason === 'blocked' && adjust(charge.gates[0], 'refill', 0);
}

/** The time that a refused client must wait. */
async function refusalMs(charge: Charge, verdict: Verdict, blockMs: number, ttl: number): Promise<number> {
  if (verdict.reason === 'never') return blockMs || ttl;
  const isSpent = blockMs > 0 && verdict.remaining === 0 && verdict.reason !== 'unavailable';
  if (isSpent && (await refillIfBlocked(charge))) return Math.min(verdict.retryAfterMs, blockMs);
  return Math.min(verdict.retryAfterMs, LONGEST_MS);
}

/**
 * A storage for `@nestjs/throttler`, in a table of its own or in `limiter`, which may be in a file or on Redis.
 * The limits come from the throttler's options and decorators, and the limiter's own limit is not used.
 *
 * @example
 * ThrottlerModule.forRoot({ throttlers: [{ ttl: 60_000, limit: 10 }], storage: throttlerStorage() });
 */
export function throttlerStorage(
  limiter: KeyedLimiter = new KeyedTokenBucket(UNUSED_LIMIT),
): ThrottlerStorage {
  if (!isKeyed(limiter)) throw wrongType('limiter', 'a KeyedTokenBucket or a RedisTokenBucket', limiter);
  return {
    async increment(key, ttl, limit, blockDuration, throttlerName) {
      // The throttler takes any number for each of these. With no window, a hit expires as it is made.
      const quota = Math.floor(within(limit, MAX_CAPACITY));
      const per = Math.ceil(within(ttl, LONGEST_MS));
      const blockMs = within(blockDuration, LONGEST_MS);
      if (per === 0 && quota > 0)
        return { totalHits: 1, timeToExpire: 0, isBlocked: false, timeToBlockExpire: 0 };

      const window = { quota, per: per || 1, rolling: true, blockMs, name: throttlerName || undefined };
      const charge = chargeOf(limiter, undefined, window, key, 1);
      const [verdict] = await decide(charge, TAKE);
      const timeToExpire = seconds(verdict.moreAfterMs || per);
      if (verdict.allowed) {
        const totalHits = Math.max(1, quota - verdict.remaining);
        return { totalHits, timeToExpire, isBlocked: false, timeToBlockExpire: 0 };
      }
      const timeToBlockExpire = seconds(await refusalMs(charge, verdict, blockMs, per));
      return { totalHits: quota + 1, timeToExpire, isBlocked: true, timeToBlockExpire };
    },
  };
}
