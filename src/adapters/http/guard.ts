import { STATUS_CODES } from 'node:http';
import { after, attempt, type MaybeAsync } from '../../core/maybe-async.js';
import type { Decision, Key } from '../../core/types.js';
import { addressKey, parseClientAddress } from './address.js';
import { noAddress, rethrow, toError } from './errors.js';
import type { Framework } from './framework.js';
import { headerWriters, retryAfterSeconds } from './headers.js';
import { isForwarded, warnOfProxy } from './proxy-warning.js';
import { consumeWithin } from './queue.js';
import { parseSettings } from './settings.js';
import type { RateLimitInfo, ReplyOptions, RequestBucket, RequestLimiter } from './types.js';

/** Judges a request: `true` to let it go on, `false` once it has been answered or abandoned. */
export type Guard<Request, Reply> = (request: Request, reply: Reply) => MaybeAsync<boolean>;

const FORBIDDEN = 403;
/** What nginx logs for a client that hung up. */
const CLIENT_CLOSED = 499;

/** Field by field, since a spread costs as much as the decision did. */
function describe(key: Key | undefined, decision: Decision): RateLimitInfo {
  const { allowed, remaining, retryAfterMs, resetAfterMs, degraded } = decision;
  const info: RateLimitInfo = { key, allowed, remaining, retryAfterMs, resetAfterMs };
  if (degraded) info.degraded = degraded;
  return info;
}

/** The whole policy of one `rateLimit` call, for any framework. */
export function createGuard<Request, Reply>(
  framework: Framework<Request, Reply>,
  options: ReplyOptions<Request, Reply>,
): Guard<Request, Reply> {
  const { onLimited, refundWhen } = options;
  const writers = headerWriters(framework, options.headers, options.name);
  const settings = parseSettings(options);
  const { fixed, ownLimit, allow, deny, ipv6Prefix, maxWaitMs, statusCode, dryRun } = settings;
  let seenForwarded = false;

  function watchForProxy(request: Request): void {
    const incoming = framework.incoming(request);
    seenForwarded = incoming !== undefined && isForwarded(incoming);
    if (seenForwarded) warnOfProxy(framework.proxyFault(request));
  }

  function screen(request: Request, reply: Reply): MaybeAsync<boolean> {
    if (!seenForwarded) watchForProxy(request);
    const reported = framework.address(request);
    const client = parseClientAddress(reported);
    if (deny !== undefined && !dryRun) {
      if (client === undefined) throw noAddress('the deny list', reported);
      if (deny.has(client)) return refuse(reply, FORBIDDEN);
    }
    if (client !== undefined && allow?.has(client)) return true;
    const address = (client && addressKey(client, ipv6Prefix)) as string;
    if (fixed === undefined) return consult(request, reply, address);
    return charge(request, reply, fixed.limiter, fixed.key ?? address, fixed.cost);
  }

  function consult(request: Request, reply: Reply, address: string): MaybeAsync<boolean> {
    return after(settings.skip(request, address), (skipped) => {
      if (skipped) return true;
      return after(settings.key === undefined ? address : settings.key(request, address), (key) =>
        after(settings.limiter(request, address), (limiter) =>
          after(settings.cost(request, address), (cost) => charge(request, reply, limiter, key, cost)),
        ),
      );
    });
  }

  function charge(
    request: Request,
    reply: Reply,
    limiter: RequestLimiter,
    key: Key | undefined,
    cost: number,
  ): MaybeAsync<boolean> {
    let bucket: RequestBucket;
    if (!('forKey' in limiter)) bucket = limiter;
    else if (key !== undefined) bucket = limiter.forKey(key);
    else throw noAddress('a key, as there is no key option', framework.address(request));
    const outcome =
      maxWaitMs === 0
        ? bucket.consume(cost)
        : consumeWithin(bucket, cost, maxWaitMs, framework.connection(request, reply));
    return after(outcome, (decision: Decision | undefined) => {
      if (decision === undefined) {
        framework.setStatus(reply, CLIENT_CLOSED);
        return false;
      }
      const info = describe(key, decision);
      framework.expose(request, info);
      for (const write of writers) write(reply, ownLimit ?? bucket, decision);
      if (!decision.allowed) return dryRun || limit(request, reply, info);
      if (refundWhen !== undefined) refundLater(request, reply, bucket, cost);
      return true;
    });
  }

  function refundLater(request: Request, reply: Reply, bucket: RequestBucket, cost: number): void {
    framework.connection(request, reply).onFinished(() =>
      attempt(
        () => after(refundWhen?.(request, reply), (wanted) => (wanted ? bucket.refund(cost) : undefined)),
        (error) => framework.reportLate(toError(error), request, reply),
      ),
    );
  }

  function limit(request: Request, reply: Reply, info: RateLimitInfo): MaybeAsync<boolean> {
    const retryAfter = retryAfterSeconds(info);
    if (retryAfter !== undefined) framework.setHeader(reply, 'retry-after', `${retryAfter}`);
    if (onLimited === undefined) return refuse(reply, statusCode);
    framework.setStatus(reply, statusCode);
    return after(onLimited(request, reply, info), () => false);
  }

  function refuse(reply: Reply, status: number): false {
    framework.send(reply, status, STATUS_CODES[status] ?? 'Too Many Requests');
    return false;
  }

  return (request, reply) => {
    try {
      const verdict = screen(request, reply);
      return typeof verdict === 'boolean' ? verdict : verdict.then(undefined, rethrow);
    } catch (thrown) {
      return rethrow(thrown);
    }
  };
}

/** Runs a guard for a framework that uses callbacks. An error in `proceed` is not the guard's to catch. */
export function runGuard<Request, Reply>(
  guard: Guard<Request, Reply>,
  request: Request,
  reply: Reply,
  proceed: () => unknown,
  fail: (error: Error) => unknown,
): unknown {
  let verdict: MaybeAsync<boolean>;
  try {
    verdict = guard(request, reply);
  } catch (error) {
    return fail(error as Error);
  }
  if (typeof verdict === 'boolean') return verdict ? proceed() : undefined;
  return verdict.then((admitted) => (admitted ? proceed() : undefined), fail);
}
