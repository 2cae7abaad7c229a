// Checking the options of `rateLimit`, once, and filling in their defaults.
import {
  badNumber,
  checkAmount,
  checkCallback,
  checkInteger,
  checkKey,
  checkOptions,
  wrongType,
} from '../../core/checks.js';
import { after, type MaybeAsync } from '../../core/maybe-async.js';
import type { Costs, Key } from '../../core/types.js';
import { checkIPv6Prefix } from './address.js';
import { AddressSet } from './address-set.js';
import {
  chargeOf,
  checkLimiter,
  checkLimits,
  isKeyed,
  LIMIT_FIELDS,
  ownTable,
  TABLE_OPTIONS,
  underLimits,
} from './limits.js';
import type { KeyedLimiter, Limits, PerRequest, ReplyOptions, RequestLimiter } from './types.js';

/** The options that may be functions of `(request, address)`, in the order in which they are called. */
export const PER_REQUEST_OPTIONS = ['skip', 'key', 'limiter', 'limit', 'cost'] as const;
const CALLBACKS = ['onLimited', 'onDecision', 'refundWhen', 'resetWhen'] as const;
const OPTIONS = [
  ...LIMIT_FIELDS,
  ...TABLE_OPTIONS,
  ...PER_REQUEST_OPTIONS,
  ...CALLBACKS,
  ...['allow', 'deny', 'ipv6Prefix', 'maxWaitMs', 'statusCode', 'headers', 'name', 'dryRun'],
];

/** What one request is charged, and to what. */
export interface Terms {
  /** `undefined` if the key is the address, and there is none. */
  key: Key | undefined;
  limiter: RequestLimiter;
  limits: Limits | undefined;
  cost: Costs;
}

type Getter<Request, Value> = (request: Request, address: string | undefined) => MaybeAsync<Value>;

export interface Settings<Request> {
  /** Gives `undefined` for a request that is skipped. */
  terms: Getter<Request, Terms | undefined>;
  /** The middleware's own limiter, if it has one. */
  table: KeyedLimiter | undefined;
  /** What users get as `middleware.limiter`. */
  limiter: KeyedLimiter | undefined;
  allow: AddressSet | undefined;
  deny: AddressSet | undefined;
  ipv6Prefix: number;
  statusCode: number;
  dryRun: boolean;
  maxWaitMs: number;
}

/** Refuses unknown options, and callbacks that are not functions. `extra` are the adapter's own options. */
export function checkAdapterOptions(options: object, extra: readonly string[] = []): void {
  // Other limiters take a number here, beside options that are unknown here. That error would help less.
  const { limit } = (options ?? {}) as { limit?: unknown };
  if (typeof limit === 'number') checkLimits(limit);
  checkOptions('the rateLimit options', options, [...OPTIONS, ...extra]);
  for (const name of CALLBACKS) checkCallback(name, (options as Record<string, unknown>)[name]);
}

function checkBoolean(name: string, value: unknown): boolean {
  if (typeof value === 'boolean') return value;
  throw wrongType(name, 'true or false', value);
}

/** Whether an array is wanted here, and of what length, is for the limiter to say. */
function checkCost(cost: unknown): Costs {
  if (!Array.isArray(cost)) return checkAmount('cost', cost);
  for (const each of cost) checkAmount('cost', each);
  return cost;
}

/** A constant is checked now, and a function's result on each request. */
function getter<Request, Value>(
  option: PerRequest<Request, unknown>,
  check: (value: unknown) => Value,
): Getter<Request, Value> {
  if (typeof option === 'function') return (request, address) => after(option(request, address), check);
  const value = check(option);
  return () => value;
}

function termsGetter<Request>(
  options: ReplyOptions<Request, never>,
  table: KeyedLimiter | undefined,
): Getter<Request, Terms | undefined> {
  const { skip = false, key, limiter = table, limit, cost = 1 } = options;
  const isSkipped = getter<Request, boolean>(
    typeof skip === 'function' ? skip : checkBoolean('skip', skip),
    Boolean,
  );
  const keyOf: Getter<Request, Key | undefined> =
    key === undefined ? (_, address) => address : getter(key, checkKey);
  const limiterOf = getter<Request, RequestLimiter>(limiter, checkLimiter);
  const limitsOf = limit === undefined ? () => undefined : getter<Request, Limits>(limit, checkLimits);
  const costOf = getter<Request, Costs>(cost, checkCost);

  if (skip === false && PER_REQUEST_OPTIONS.every((name) => typeof options[name] !== 'function')) {
    return (_, address) => ({ key: key ?? address, limiter, limits: limit, cost }) as Terms;
  }
  return (request, address) =>
    after(isSkipped(request, address), (skipped) => {
      if (skipped) return undefined;
      return after(keyOf(request, address), (key) =>
        after(limiterOf(request, address), (limiter) =>
          after<Limits | undefined, Terms>(limitsOf(request, address), (limits) =>
            after(costOf(request, address), (cost) => ({ key, limiter, limits, cost })),
          ),
        ),
      );
    });
}

/** Finds at start-up the faults in a constant `limit` or `cost` that every request would meet. */
function rehearse(options: ReplyOptions<never, never>, table: KeyedLimiter | undefined): void {
  const { limiter = table, limit, cost = 1 } = options;
  if (typeof limit === 'function') return;
  if (typeof limiter !== 'function') {
    chargeOf(limiter as RequestLimiter, table, limit, '', typeof cost === 'function' ? 1 : cost);
  } else if (table !== undefined) {
    chargeOf(table, table, limit, '', 1);
  }
}

function addressSet(name: string, entries: readonly string[] | undefined): AddressSet | undefined {
  const set = entries === undefined ? undefined : new AddressSet(name, entries);
  return set?.isEmpty ? undefined : set;
}

export function parseSettings<Request>(options: ReplyOptions<Request, never>): Settings<Request> {
  const { limit, limiter, maxWaitMs = 0, statusCode = 429, dryRun = false } = options;
  if (!(typeof maxWaitMs === 'number' && maxWaitMs >= 0))
    throw badNumber('maxWaitMs', '0 or more', maxWaitMs);
  if (options.resetWhen !== undefined && options.key === undefined) {
    throw new TypeError(
      'resetWhen needs a key that includes the account. By address alone, a guesser could log in to an ' +
        'account of their own between guesses',
    );
  }
  if (limit !== undefined && typeof limit !== 'function') checkLimits(limit);
  const checked = {
    allow: addressSet('allow', options.allow),
    deny: addressSet('deny', options.deny),
    ipv6Prefix: checkIPv6Prefix(options.ipv6Prefix),
    statusCode: checkInteger('statusCode', statusCode, 200, 599),
    dryRun: checkBoolean('dryRun', dryRun),
    maxWaitMs: dryRun ? 0 : maxWaitMs,
  };
  // Opening a file can change its limit for every process, so a stand-in takes the checks that need a table.
  const standIn = options.store === undefined ? undefined : ownTable({ ...options, store: undefined });
  if (standIn !== undefined) {
    termsGetter(options, standIn);
    rehearse(options, standIn);
  }
  const table = ownTable(options);
  const terms = termsGetter(options, table);
  rehearse(options, table);
  const keyed = isKeyed(limiter) ? limiter : table;
  const isConstant = keyed !== undefined && typeof limit === 'object';
  return { ...checked, terms, table, limiter: isConstant ? underLimits(keyed, limit) : keyed };
}
