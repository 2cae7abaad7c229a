import type { Costs, ManualClock } from 'atomic-bucket';
import type { Decision, Key, Limit, LimitOptions, WaitOptions } from '../../core/types.js';

/** One bucket, in memory or not: a `TokenBucket`, an `allOf`, or what `forKey` returns. */
export interface RequestBucket extends Limit {
  /** Takes `cost` tokens if all are there. */
  consume(cost: number): Decision | Promise<Decision>;
  /** Waits its turn for `cost` tokens. */
  acquire(cost: number, options?: WaitOptions): Promise<void>;
  /** Gives tokens back. */
  refund(cost: number): void | Promise<void>;
}

/** What a request can be charged to: one bucket, or a limiter with a bucket for each key. */
export type RequestLimiter = RequestBucket | { forKey(key: Key): RequestBucket };

/**
 * A value, or a function that gives it for each request. `address` is the client's, with IPv6 cut to
 * `ipv6Prefix`. On a connection that has none, such as a Unix socket, it is `undefined`.
 */
export type PerRequest<Request, Value> =
  Value | ((request: Request, address: string) => Value | PromiseLike<Value>);

/** What handlers find as `rateLimit`. */
export interface RateLimitInfo extends Decision {
  /** The request's key. It is `undefined` only for a single bucket and a client with no address. */
  key: Key | undefined;
}

/** The options that are the same in every framework. */
export interface CommonOptions<Request> extends Partial<LimitOptions> {
  // Typed by its shape, so that Fastify's route config agrees between the ESM and CJS declarations.
  /** A `ManualClock` for a limit given by `capacity` and `rate`. */
  clock?: Pick<ManualClock, 'now' | 'advance'>;
  /** The limiter to charge, in place of `capacity` and `rate`. */
  limiter?: PerRequest<Request, RequestLimiter>;
  /** Picks the bucket of a keyed limiter. Default: the address. `undefined` is an error. */
  key?: PerRequest<Request, Key | undefined>;
  /** The tokens a request takes; for an `allOf`, it may be one number for each member. Default 1. */
  cost?: PerRequest<Request, Costs>;
  /** Lets a request through uncounted. */
  skip?: PerRequest<Request, boolean>;
  /** Addresses and CIDR ranges that skip the limit. */
  allow?: readonly string[];
  /** Addresses and CIDR ranges that get 403. Wins over `allow` and `skip`. */
  deny?: readonly string[];
  /** How many leading bits of an IPv6 address name one client. Default 56. */
  ipv6Prefix?: number;
  /** Queues a request whose wait is at most this long, instead of refusing it. Default 0. */
  maxWaitMs?: number;
  /** The status of a refusal. Default 429. */
  statusCode?: number;
  /** `'standard'` (default) sends `RateLimit` and `RateLimit-Policy`; `'legacy'` sends `X-RateLimit-*`. */
  headers?: 'standard' | 'legacy' | 'both' | false;
  /** Names the policy in the standard headers, in printable ASCII. Default `'default'`. */
  name?: string;
  /** Counts and reports, but lets every request through at once. */
  dryRun?: boolean;
}

/** The proxies whose `X-Forwarded-For` is believed. */
export interface ProxyOptions {
  /**
   * Addresses, CIDR ranges, `'loopback'`, `'linklocal'` or `'uniquelocal'`, or a test of each hop, where
   * hop 0 is the socket's peer. Default: none, with a warning if the header is seen; `false` is silent.
   */
  trustProxy?: false | string | readonly string[] | ((address: string, hop: number) => boolean);
}

/** The options of an adapter whose callbacks take a request and a reply. */
export interface ReplyOptions<Request, Reply> extends CommonOptions<Request> {
  /** Writes the reply to a limited request. The status and the headers are already set. */
  onLimited?: (request: Request, reply: Reply, info: RateLimitInfo) => unknown;
  /** Asked once an admitted request's reply has been sent in full. `true` gives the cost back. */
  refundWhen?: (request: Request, reply: Reply) => boolean | PromiseLike<boolean>;
}
