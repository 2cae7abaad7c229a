// Turning the options that name a limit into the gates that a request is charged to.
import { type AllOf, allOf, KeyedTokenBucket, type KeyedTokenBucketOptions } from 'atomic-bucket';
import { show, wrongType } from '../../core/checks.js';
import { CHARGE, type Charge, type Chargeable, isChargeable } from '../../core/gate.js';
import { LIMIT_OPTIONS } from '../../core/limit.js';
import { isThenable } from '../../core/maybe-async.js';
import type { Costs, Key, LimitOptions } from '../../core/types.js';
import type { CommonOptions, KeyedLimiter, Limits, RequestLimiter } from './types.js';

/** The fields of a limit, but for `name`, which here names the policy in the headers. */
export const LIMIT_FIELDS = LIMIT_OPTIONS.filter((field) => field !== 'name');

/** The options of the middleware's own limiter that are no part of its limit. */
export const TABLE_OPTIONS = ['clock', 'maxKeys', 'store'] as const;

/** A table must have a limit. This is for one in which every key brings its own. */
export const UNUSED_LIMIT: LimitOptions = { capacity: 1, rate: 1 };

export function isKeyed(limiter: unknown): limiter is KeyedLimiter {
  return typeof (limiter as Partial<KeyedLimiter> | null | undefined)?.forKey === 'function';
}

export function checkLimiter(limiter: unknown): RequestLimiter {
  if (isKeyed(limiter) || isChargeable(limiter)) return limiter;
  const expected =
    'a TokenBucket, KeyedTokenBucket, RedisTokenBucket, Pacer or allOf, or what forKey returns';
  throw wrongType('limiter', expected, limiter);
}

/** Checks the shape only. `forKey` checks the fields. */
export function checkLimits(limit: unknown): Limits {
  if (typeof limit === 'number') {
    throw new TypeError(
      `limit must be a limit, not a number: write { quota: ${limit}, per: 'minute' }, with your own window`,
    );
  }
  if (typeof limit === 'object' && limit !== null && !(Array.isArray(limit) && limit.length === 0)) {
    return limit as Limits;
  }
  throw wrongType('limit', "a limit such as { quota: 100, per: 'minute' }, or an array of them", limit);
}

function refuseBeside(options: object, names: readonly string[], other: string): void {
  const extra = names.find((name) => (options as Record<string, unknown>)[name] !== undefined);
  if (extra !== undefined) throw new TypeError(`${extra} cannot be set beside ${other}, which has its own`);
}

function pick(options: object, names: readonly string[]): object {
  return Object.fromEntries(
    Object.entries(options).filter(([name, value]) => names.includes(name) && value !== undefined),
  );
}

/** The middleware's own limiter, or `undefined` if it needs none. */
export function ownTable(options: CommonOptions<never>): KeyedTokenBucket | undefined {
  const { limit, limiter } = options;
  if (limit !== undefined) refuseBeside(options, LIMIT_FIELDS, 'limit');
  if (isKeyed(limiter) || (limiter !== undefined && limit === undefined)) {
    refuseBeside(options, [...LIMIT_FIELDS, ...TABLE_OPTIONS], 'limiter');
    return undefined;
  }
  let tableLimit = pick(options, LIMIT_FIELDS);
  // A constant limit stands as the table's too, so that metrics show it and a file can tell when it changes.
  if (typeof limit === 'function') tableLimit = UNUSED_LIMIT;
  else if (limit !== undefined) tableLimit = pick(checkLimits([limit].flat()[0]), LIMIT_FIELDS);
  else if (Object.keys(tableLimit).length === 0) {
    throw new TypeError('rateLimit needs capacity and rate, or quota and per, or a limit or a limiter');
  }
  return new KeyedTokenBucket({ ...tableLimit, ...pick(options, TABLE_OPTIONS) } as KeyedTokenBucketOptions);
}

function bucketOf(limiter: KeyedLimiter, key: Key, limits: Limits | undefined): Chargeable {
  // Both kinds of keyed limiter take an array too, through an overload that `KeyedLimiter` leaves out.
  const bucket = limiter.forKey(key, limits as LimitOptions | undefined);
  if (isChargeable(bucket)) return bucket;
  throw new TypeError(`limiter.forKey gave ${show(bucket)}, which is not a bucket of this package`);
}

/**
 * The gates of one request. `limits` apply to the key: in `limiter` if that is keyed, and otherwise in `table`,
 * together with `limiter`.
 */
export function chargeOf(
  limiter: RequestLimiter,
  table: KeyedLimiter | undefined,
  limits: Limits | undefined,
  key: Key,
  cost: Costs,
): Charge {
  if (isKeyed(limiter)) return bucketOf(limiter, key, limits)[CHARGE](cost);
  if (limits === undefined) return limiter[CHARGE](cost);
  const own = [limits].flat().map((limit) => bucketOf(table as KeyedLimiter, key, limit));
  return allOf(...own, limiter)[CHARGE](cost);
}

/**
 * A limiter's `peek` and `reset` concern its own limit, which requests under a constant `limit` never touch.
 * This view of it turns those two to the limit that they do. The limiter may be the user's, so it is not changed.
 */
export function underLimits(limiter: KeyedLimiter, limits: Limits): KeyedLimiter {
  const bucket = (key: Key) => bucketOf(limiter, key, limits) as Chargeable & Pick<AllOf, 'peek' | 'reset'>;
  const overrides: Record<string | symbol, unknown> = {
    __proto__: null,
    peek: (key: Key, cost?: number) => bucket(key).peek(cost),
    reset(key: Key) {
      const results: unknown[] = [limiter.reset(key), bucket(key).reset()];
      return isThenable(results[0]) ? Promise.all(results).then((all) => !all.includes(false)) : undefined;
    },
  };
  return new Proxy(limiter, {
    get(target, property) {
      const value = overrides[property] ?? Reflect.get(target, property);
      // Methods read private fields, which a proxy lacks.
      return typeof value === 'function' && property !== 'constructor' ? value.bind(target) : value;
    },
  });
}
