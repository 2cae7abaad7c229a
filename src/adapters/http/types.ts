import type { KeyedTokenBucket, KeyedTokenBucketOptions, ManualClock } from 'atomic-bucket';
import type { Chargeable } from '../../core/gate.js';
import type { MaybeAsync } from '../../core/maybe-async.js';
import type { Costs, Decision, Key, LimitDecision, LimitOptions } from '../../core/types.js';

export type { MaybeAsync };

/** A limiter with a bucket for each key: a `KeyedTokenBucket` or a `RedisTokenBucket`. */
export interface KeyedLimiter {
  /** The bucket of a key, under the limiter's limit or under one of the key's own. */
  forKey(key: Key, limit?: LimitOptions): Chargeable;
  /** Refills a key, and lifts its block. */
  reset(key: Key): MaybeAsync<unknown>;
}

/** What a request can be charged to: a keyed limiter, or a `TokenBucket`, an `allOf` or what `forKey` returns. */
export type RequestLimiter = Chargeable | KeyedLimiter;

/** One limit, or several that are charged together. */
export type Limits = LimitOptions | readonly LimitOptions[];

/**
 * A value, or a function that gives it for each request. `address` is the client's, with IPv6 cut to
 * `ipv6Prefix`. On a connection that has none, such as a Unix socket, it is `undefined`.
 */
export type PerRequest<Request, Value, More extends unknown[] = []> =
  Value | ((request: Request, address: string, ...more: More) => MaybeAsync<Value>);

/** What handlers find as `rateLimit`. */
export interface RateLimitInfo extends Decision {
  /** The key that was charged. It is `undefined` only for a single bucket and a client with no address. */
  key: Key | undefined;
  /** The capacity or the quota. Of several limits, it is that of the one with the least left. */
  limit: number;
  /** `limit` less `remaining`. */
  used: number;
  /** What each limit answered, if there are several. */
  limits?: LimitDecision[];
}

/** Every field of every form of limit. */
type LimitFields = { [Field in keyof LimitOptions]?: LimitOptions[Field] };

/** The options that are the same in every framework. */
export interface CommonOptions<Request, More extends unknown[] = []> extends LimitFields {
  /** The limit or limits of the request's key, in place of the limit's fields. */
  limit?: PerRequest<Request, Limits, More>;
  /** The limiter to charge, in place of one that the middleware makes. */
  limiter?: PerRequest<Request, RequestLimiter, More>;
  // Typed by its shape, so that Fastify's route config agrees between the ESM and CJS declarations.
  /** A `ManualClock` for the middleware's own limiter. */
  clock?: Pick<ManualClock, 'now' | 'advance'>;
  /** The most keys that the middleware's own limiter holds. */
  maxKeys?: number;
  /** Keeps the middleware's own limiter in a file, which processes share. See `sharedFile`. */
  store?: KeyedTokenBucketOptions['store'];
  /** Picks the bucket of a keyed limiter. Default: the address. `undefined` is an error. */
  key?: PerRequest<Request, Key | undefined, More>;
  /** The tokens a request takes; for several limits, it may be one number for each. Default 1. */
  cost?: PerRequest<Request, Costs, More>;
  /** Lets a request through uncounted. */
  skip?: PerRequest<Request, boolean, More>;
  /** Addresses and CIDR ranges that skip the limit. */
  allow?: readonly string[];
  /** Addresses and CIDR ranges that get 403. Wins over `allow` and `skip`. */
  deny?: readonly string[];
  /** How many leading bits of an IPv6 address name one client. Default 56. */
  ipv6Prefix?: number;
  /** Queues a request for at most this long, instead of refusing it. Default 0. */
  maxWaitMs?: number;
  /** The status of a refusal. Default 429. */
  statusCode?: number;
  /** `'standard'` (default) sends `RateLimit` and `RateLimit-Policy`; `'legacy'` sends `X-RateLimit-*`. */
  headers?: 'standard' | 'legacy' | 'both' | false;
  /** Names the policy in the standard headers, in printable ASCII. Default `'default'`. */
  name?: string;
  /** Counts and reports, but lets every request through at once. */
  dryRun?: boolean;
  /** Told of every counted request, under `dryRun` too. It cannot change the answer. */
  onDecision?: (request: Request, decision: RateLimitInfo) => unknown;
}

/** The options that are asked about an admitted request once its reply has been sent in full. */
export interface SettleOptions<Arguments extends unknown[]> {
  /** `true` undoes this request's take. */
  refundWhen?: (...args: Arguments) => MaybeAsync<boolean>;
  /** `true` refills the key's buckets, as after a login. It needs `key`, which should include the account. */
  resetWhen?: (...args: Arguments) => MaybeAsync<boolean>;
}

/** The options of an adapter whose callbacks take a request and a reply. */
export interface ReplyOptions<Request, Reply>
  extends CommonOptions<Request>,
    SettleOptions<[request: Request, reply: Reply]> {
  /** Writes the reply to a limited request. The status and the headers are already set. */
  onLimited?: (request: Request, reply: Reply, info: RateLimitInfo) => unknown;
}

/** The proxies whose `X-Forwarded-For` is believed. */
export interface ProxyOptions {
  /**
   * Addresses, CIDR ranges, `'loopback'`, `'linklocal'` or `'uniquelocal'`, or a test of each hop, where
   * hop 0 is the socket's peer. Default: none, with a warning if the header is seen; `false` is silent.
   */
  trustProxy?: false | string | readonly string[] | ((address: string, hop: number) => boolean);
}

/** Options that name a limit: by its fields, by `limit` or by `limiter`. */
export type WithLimit<Options> = Options & (LimitOptions | { limit: unknown } | { limiter: unknown });

/** A middleware's `limiter` property, given the type of its `limiter` option. */
export interface HasLimiter<Given = unknown> {
  /** The keyed limiter that requests are charged to, for `peek`, `reset` and `block`. */
  readonly limiter: undefined extends Given
    ? KeyedTokenBucket
    : Given extends KeyedLimiter
      ? Given
      : KeyedTokenBucket | undefined;
}
