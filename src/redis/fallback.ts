import { type KeyBucket, KeyedTokenBucket, RateLimitError } from 'atomic-bucket';
import { show } from '../core/checks.js';
import { perSecond } from '../core/limit.js';
import type { Decision, Limit, WaitOptions } from '../core/types.js';
import { PROBE } from '../memory/probe.js';
import type { Settings } from './options.js';

/** Stands in for one key's bucket while Redis is out of reach. */
export interface StandIn {
  decide(cost: number, spend: boolean): Decision;
  acquire(cost: number, options: WaitOptions | undefined): Promise<void>;
  getAvailableTokens(): number;
  refund(cost: number): void;
  penalize(cost: number): void;
  pause(ms: number): void;
  reset(): void;
}

/** Nothing says when Redis will be back, so a denied caller is told to ask again soon. */
const DENY_RETRY_MS = 1000;
const LEAST_PER_SECOND = 1 / (365 * 86_400);

/** Gives one answer to every call that could ever fit, and keeps no count. */
function fixedAnswer(allows: boolean, { capacity }: Limit): StandIn {
  const remaining = allows ? Math.floor(capacity) : 0;
  const waitMs = allows ? 0 : DENY_RETRY_MS;
  const ignore = (): void => {};
  return {
    decide: (cost) => {
      const allowed = cost === 0 || (allows && cost <= capacity);
      const retryAfterMs = cost > capacity ? Infinity : allowed ? 0 : waitMs;
      return { allowed, remaining, retryAfterMs, resetAfterMs: waitMs };
    },
    acquire: async () => {
      if (!allows) throw new RateLimitError("Redis is out of reach, and whenUnavailable is 'deny'", waitMs);
    },
    getAvailableTokens: () => remaining,
    refund: ignore,
    penalize: ignore,
    pause: ignore,
    reset: ignore,
  };
}

function shareOf(limit: Limit, instances: number): Limit {
  return {
    capacity: Math.max(limit.capacity / instances, Math.min(limit.capacity, 1)),
    rate: Math.max(perSecond(limit) / instances, LEAST_PER_SECOND),
    per: 1000,
  };
}

/** A cost that fits the limit but not the share passes when the share is full, and the rest is owed. */
function localShare(bucket: KeyBucket, { capacity }: Limit): StandIn {
  const upFront = (cost: number): number => (cost > capacity ? cost : Math.min(cost, bucket.capacity));
  return {
    decide: (cost, spend) => {
      const first = upFront(cost);
      if (!spend) return bucket[PROBE](first, false);
      const decision = bucket.consume(first);
      if (!decision.allowed || first === cost) return decision;
      bucket.penalize(cost - first);
      return bucket[PROBE](0, false);
    },
    acquire: async (cost, options) => {
      const first = upFront(cost);
      await bucket.acquire(first, options);
      if (cost > first) bucket.penalize(cost - first);
    },
    getAvailableTokens: () => bucket.getAvailableTokens(),
    refund: (cost) => bucket.refund(cost),
    penalize: (cost) => bucket.penalize(cost),
    pause: (ms) => bucket.pause(ms),
    reset: () => bucket.reset(),
  };
}

/** The `whenUnavailable` policy. */
export class Fallback {
  readonly #settings: Settings;
  readonly #shares: { table: KeyedTokenBucket; instances: number } | undefined;

  constructor(settings: Settings) {
    const { policy, limit, maxQueue } = settings;
    this.#settings = settings;
    if (typeof policy === 'string') return;
    const table = new KeyedTokenBucket({ ...shareOf(limit, policy.instances), maxQueue });
    this.#shares = { table, instances: policy.instances };
  }

  reconfigure(limit: Limit): void {
    this.#shares?.table.reconfigure(shareOf(limit, this.#shares.instances));
  }

  /** This instance's share of a key's bucket, if it keeps one. */
  share(key: string, limit: Limit, isOwnLimit: boolean): StandIn | undefined {
    if (this.#shares === undefined) return undefined;
    const { table, instances } = this.#shares;
    return localShare(table.forKey(key, isOwnLimit ? shareOf(limit, instances) : undefined), limit);
  }

  /** Throws under the policy `'throw'`. */
  standIn(key: string, limit: Limit, isOwnLimit: boolean, cause: Error): StandIn {
    const { policy, name } = this.#settings;
    if (policy !== 'throw')
      return this.share(key, limit, isOwnLimit) ?? fixedAnswer(policy === 'allow', limit);
    const error = new Error(`Limiter ${show(name)} cannot use Redis: ${cause.message}`, { cause });
    throw Object.assign(error, { code: 'ERR_REDIS_UNAVAILABLE' });
  }
}
