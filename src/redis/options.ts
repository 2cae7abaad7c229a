import {
  badNumber,
  checkCallback,
  checkInteger,
  checkOptions,
  outOfRange,
  parseMaxQueue,
  wrongType,
} from '../core/checks.js';
import { isQuota, LIMIT_OPTIONS, parseLimit, type Rule } from '../core/limit.js';
import type { LimitOptions } from '../core/types.js';
import { type Connection, connectionOf, type RedisClient } from './client.js';

/**
 * What answers while Redis is out of reach. `{ instances: n }`: each of n instances keeps 1/n of the limit in
 * memory. `'allow'` and `'deny'` answer every call alike, and `'throw'` rejects it.
 */
export type UnavailablePolicy = 'allow' | 'deny' | 'throw' | { instances: number };

/** Takes tokens from Redis in lots, and spends them in this process. */
export interface LeaseOptions {
  /** The size of a lot. Each instance can run this far ahead of the limit, on each key. */
  tokens: number;
  /** How long a lot is kept before what is left goes back, and the longest that a denial is remembered. */
  maxAgeMs: number;
}

/** The options of a `RedisTokenBucket`: a limit in any form, and where to keep it. */
export type RedisTokenBucketOptions = LimitOptions & RedisOptions;

/** The options of a `RedisTokenBucket` besides its limit. */
export interface RedisOptions {
  /** Your own ioredis, iovalkey or node-redis client. Connecting and closing it are left to you. */
  client: RedisClient;
  /** Limiters with one name share their buckets; different names never do. */
  name: string;
  /** Required, since no choice is safe for everyone. */
  whenUnavailable: UnavailablePolicy;
  /** How long a call waits for Redis. Default 250. */
  timeoutMs?: number;
  /** Told of each Redis failure. Without it, each outage gives one process warning. */
  onError?: (error: Error) => void;
  /** Called when Redis answers again after a failure. */
  onRecover?: () => void;
  /** Off by default. Only for a token bucket. */
  lease?: LeaseOptions;
  /** The most calls of `acquire` that wait on one key in this instance. Default 100,000. */
  maxQueue?: number;
}

export interface Settings {
  connection: Connection;
  name: string;
  rule: Rule;
  policy: UnavailablePolicy;
  timeoutMs: number;
  onError: ((error: Error) => void) | undefined;
  onRecover: (() => void) | undefined;
  lease: LeaseOptions | undefined;
  maxQueue: number;
}

const OPTIONS = [
  'client',
  ...LIMIT_OPTIONS,
  'whenUnavailable',
  'timeoutMs',
  'onError',
  'onRecover',
  'lease',
  'maxQueue',
];
const DAY_MS = 86_400_000;

function checkPositive(name: string, value: unknown, most: number): number {
  if (typeof value === 'number' && value > 0 && value <= most) return value;
  throw badNumber(name, `above 0 and at most ${most}`, value);
}

function parsePolicy(policy: UnavailablePolicy): UnavailablePolicy {
  if (policy === 'allow' || policy === 'deny' || policy === 'throw') return policy;
  if (typeof policy !== 'object') {
    const expected = "{ instances: n }, 'allow', 'deny' or 'throw'";
    throw (typeof policy === 'string' ? outOfRange : wrongType)('whenUnavailable', expected, policy);
  }
  checkOptions('whenUnavailable', policy, ['instances']);
  return { instances: checkInteger('whenUnavailable.instances', policy.instances, 1, 1_000_000) };
}

function parseLease(lease: LeaseOptions): LeaseOptions {
  checkOptions('lease', lease, ['tokens', 'maxAgeMs']);
  return {
    tokens: checkPositive('lease.tokens', lease.tokens, 1e12),
    maxAgeMs: checkPositive('lease.maxAgeMs', lease.maxAgeMs, DAY_MS),
  };
}

export function parseOptions(options: RedisTokenBucketOptions): Settings {
  checkOptions('options', options, OPTIONS);
  const { client, name, whenUnavailable, timeoutMs = 250, onError, onRecover, lease, maxQueue } = options;
  if (typeof name !== 'string') throw wrongType('name', 'a string', name);
  if (name === '') throw outOfRange('name', 'at least one character', name);
  checkCallback('onError', onError);
  checkCallback('onRecover', onRecover);
  const rule = parseLimit(options);
  if (lease !== undefined && isQuota(rule)) {
    throw new TypeError(
      'A quota cannot have a lease: leased tokens could be spent after their window has ended',
    );
  }
  return {
    connection: connectionOf(client),
    name,
    rule,
    policy: parsePolicy(whenUnavailable),
    timeoutMs: checkPositive('timeoutMs', timeoutMs, DAY_MS),
    onError,
    onRecover,
    lease: lease === undefined ? undefined : parseLease(lease),
    maxQueue: parseMaxQueue(maxQueue),
  };
}
