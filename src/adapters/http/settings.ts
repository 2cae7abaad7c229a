import { KeyedTokenBucket, type KeyedTokenBucketOptions } from 'atomic-bucket';
import {
  badNumber,
  checkAmount,
  checkCallback,
  checkInteger,
  checkKey,
  checkOptions,
  wrongType,
} from '../../core/checks.js';
import { LIMIT_OPTIONS, parseLimit } from '../../core/limit.js';
import { after, type MaybeAsync } from '../../core/maybe-async.js';
import type { Key, LimitOptions } from '../../core/types.js';
import { AddressSet } from './address-set.js';
import type { CommonOptions, PerRequest, ReplyOptions, RequestLimiter } from './types.js';

const OWN_LIMIT_OPTIONS = [...LIMIT_OPTIONS, 'clock'] as const;
const OPTIONS = [
  ...OWN_LIMIT_OPTIONS,
  ...['limiter', 'key', 'cost', 'skip', 'allow', 'deny', 'ipv6Prefix', 'maxWaitMs'],
  ...['statusCode', 'onLimited', 'refundWhen', 'headers', 'name', 'dryRun'],
];

type Getter<Request, Value> = (request: Request, address: string) => MaybeAsync<Value>;

/** Refuses unknown options, and callbacks that are not functions. `extra` are the adapter's own options. */
export function checkAdapterOptions(options: object, extra: readonly string[] = []): void {
  checkOptions('the rateLimit options', options, [...OPTIONS, ...extra]);
  const { onLimited, refundWhen } = options as ReplyOptions<unknown, unknown>;
  checkCallback('onLimited', onLimited);
  checkCallback('refundWhen', refundWhen);
}

function checkBoolean(name: string, value: unknown): boolean {
  if (typeof value === 'boolean') return value;
  throw wrongType(name, 'true or false', value);
}

/** An array is passed on as the number would be: an `allOf` takes it, and any other limiter refuses it. */
function checkCost(cost: unknown): number {
  for (const each of Array.isArray(cost) ? cost : [cost]) checkAmount('cost', each);
  return cost as number;
}

function checkLimiter(limiter: unknown): RequestLimiter {
  const { forKey, consume } = (limiter ?? {}) as Record<string, unknown>;
  if (typeof forKey === 'function' || typeof consume === 'function') return limiter as RequestLimiter;
  throw wrongType('limiter', 'a limiter that has consume(), such as a TokenBucket', limiter);
}

/** A fixed value is checked now, and a function's result on each request. */
function getter<Request, Value>(
  option: PerRequest<Request, unknown>,
  check: (value: unknown) => Value,
): Getter<Request, Value> {
  if (typeof option === 'function') return (request, address) => after(option(request, address), check);
  const value = check(option);
  return () => value;
}

function addressSet(name: string, entries: readonly string[] | undefined): AddressSet | undefined {
  const set = entries === undefined ? undefined : new AddressSet(name, entries);
  return set?.isEmpty ? undefined : set;
}

function chooseLimiter<Request>(options: CommonOptions<Request>): PerRequest<Request, RequestLimiter> {
  const { capacity, rate, per, clock, limiter } = options;
  if (limiter === undefined) {
    if (capacity === undefined && rate === undefined) {
      throw new TypeError('rateLimit needs capacity and rate, or a limiter');
    }
    return new KeyedTokenBucket({ capacity, rate, per, clock } as KeyedTokenBucketOptions);
  }
  const extra = OWN_LIMIT_OPTIONS.find((name) => options[name as keyof LimitOptions] !== undefined);
  if (extra !== undefined) throw new TypeError(`${extra} cannot be set beside limiter, which has its own`);
  return limiter;
}

/** The options, checked and with their defaults. */
export function parseSettings<Request>(options: CommonOptions<Request>) {
  const {
    key,
    cost = 1,
    skip = false,
    ipv6Prefix = 56,
    maxWaitMs = 0,
    statusCode = 429,
    dryRun = false,
  } = options;
  if (!(typeof maxWaitMs === 'number' && maxWaitMs >= 0))
    throw badNumber('maxWaitMs', '0 or more', maxWaitMs);
  const limiter = chooseLimiter(options);
  const fixed = skip === false && [key, limiter, cost].every((option) => typeof option !== 'function');
  return {
    /** Set when no callback has a say in a request. */
    fixed: fixed
      ? { key: key as Key | undefined, limiter: limiter as RequestLimiter, cost: cost as number }
      : undefined,
    /** A limit that only this middleware holds cannot change, so it is read once. */
    ownLimit: options.limiter === undefined ? parseLimit(options as LimitOptions) : undefined,
    key: key === undefined ? undefined : getter<Request, Key>(key, checkKey),
    cost: getter<Request, number>(cost, checkCost),
    skip: getter<Request, boolean>(typeof skip === 'function' ? skip : checkBoolean('skip', skip), Boolean),
    allow: addressSet('allow', options.allow),
    deny: addressSet('deny', options.deny),
    ipv6Prefix: checkInteger('ipv6Prefix', ipv6Prefix, 1, 128),
    statusCode: checkInteger('statusCode', statusCode, 200, 599),
    dryRun: checkBoolean('dryRun', dryRun),
    maxWaitMs: dryRun ? 0 : maxWaitMs,
    limiter: getter<Request, RequestLimiter>(limiter, checkLimiter),
  };
}
