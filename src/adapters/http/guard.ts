// The policy of `rateLimit`, written once for every framework.
import { STATUS_CODES } from 'node:http';
import { type Charge, TAKE, TAKE_GENTLY, type Verdict } from '../../core/gate.js';
import { after, attempt, isThenable, type MaybeAsync } from '../../core/maybe-async.js';
import type { Key } from '../../core/types.js';
import { decide } from '../../waiting/verbs.js';
import { addressKey, parseClientAddress } from './address.js';
import { hasHttpStatus, noAddress, toError, warnOfFirstError } from './errors.js';
import type { Framework } from './framework.js';
import { headerWriter, retryAfterSeconds } from './headers.js';
import { infoOf } from './info.js';
import { chargeOf, isKeyed } from './limits.js';
import { proxyWatcher } from './proxy-warning.js';
import { decideWithin } from './queue.js';
import { remadeWatcher } from './remade-warning.js';
import { parseSettings, type Terms } from './settings.js';
import { settler } from './settle.js';
import { Trail } from './trail.js';
import type { KeyedLimiter, RateLimitInfo, ReplyOptions } from './types.js';

export interface Guard<Request, Reply> {
  /** Judges a request: `true` to let it go on, `false` once it has been answered or abandoned. */
  judge(request: Request, reply: Reply): MaybeAsync<boolean>;
  /** What users get as `middleware.limiter`. */
  readonly limiter: KeyedLimiter | undefined;
}

const FORBIDDEN = 403;
/** What nginx logs for a client that hung up. */
const CLIENT_CLOSED = 499;

/** How an adapter puts a guard into an app. */
export interface Mounting {
  /** For a guard that can be mounted twice on one path. Guards with the same identity count a request once. */
  identity?: object;
  /** Set if the adapter makes the guard during a request, and keeps it. */
  isKept?: boolean;
}

export function createGuard<Request, Reply>(
  framework: Framework<Request, Reply>,
  options: ReplyOptions<Request, Reply>,
  { identity, isKept }: Mounting = {},
): Guard<Request, Reply> {
  const { onLimited, onDecision } = options;
  const writeHeaders = headerWriter(framework, options.headers, options.name);
  const settings = parseSettings(options);
  const { table, allow, deny, ipv6Prefix, maxWaitMs, statusCode, dryRun } = settings;
  const settleLater = settler(framework, options);
  const watchProxy = proxyWatcher(framework.proxy, options.key !== undefined);
  const mayBeRemade = table !== undefined && options.store === undefined && !isKept;
  const watchRemade = mayBeRemade ? remadeWatcher() : undefined;
  const warnOfObserver = warnOfFirstError('onDecision failed');
  const warnOfDryRun = warnOfFirstError('rateLimit failed, and dryRun let the request through');

  function screen(request: Request, reply: Reply): MaybeAsync<boolean> {
    if (identity !== undefined && Trail.has(framework.exposed(request), identity)) return true;
    const reported = framework.address(request);
    watchProxy(request, reported);
    const client = parseClientAddress(reported);
    if (client === undefined && framework.connection(request, reply).isGone()) {
      return dryRun || abandon(request, reply);
    }
    if (deny !== undefined && !dryRun) {
      if (client === undefined) throw noAddress('the deny list', reported);
      if (deny.hasClient(client)) return refuse(request, reply, FORBIDDEN);
    }
    if (client !== undefined && allow?.hasClient(client)) return true;
    const terms = settings.terms(request, client && addressKey(client, ipv6Prefix));
    // Not `after`, which would cost every request a closure.
    if (!isThenable(terms)) return take(request, reply, terms);
    return Promise.resolve(terms).then(
      (late) => framework.progress(reply) !== 'ended' && take(request, reply, late),
    );
  }

  function take(request: Request, reply: Reply, terms: Terms | undefined): MaybeAsync<boolean> {
    if (terms === undefined) return true;
    const { key, limiter, limits, cost } = terms;
    if (key === undefined && (limits !== undefined || isKeyed(limiter))) {
      throw noAddress('a key, as there is no key option', framework.address(request));
    }
    watchRemade?.(key);
    const charge = chargeOf(limiter, table, limits, key as Key, cost);
    const verdicts =
      maxWaitMs === 0
        ? decide(charge, dryRun ? TAKE_GENTLY : TAKE)
        : decideWithin(charge, maxWaitMs, framework.connection(request, reply));
    if (!isThenable(verdicts)) return answer(request, reply, terms, charge, verdicts);
    return verdicts.then((late) => answer(request, reply, terms, charge, late));
  }

  function answer(
    request: Request,
    reply: Reply,
    terms: Terms,
    charge: Charge,
    verdicts: Verdict[] | undefined,
  ): MaybeAsync<boolean> {
    if (verdicts === undefined) return abandon(request, reply);
    const { gates } = charge;
    const info = infoOf(gates, verdicts, terms.key);
    const { allowed } = info;
    // Something else, such as a timeout, may have answered while the key or a store was being asked.
    const progress = framework.progress(reply);
    if (framework.deferHeaders) framework.deferHeaders(reply, () => writeHeaders(reply, gates, verdicts));
    else if (progress === 'open') writeHeaders(reply, gates, verdicts);
    expose(request, info);
    if (onDecision !== undefined) attempt(() => onDecision(request, info), warnOfObserver);
    if (progress === 'ended') return false;
    if (allowed) settleLater?.(request, reply, terms, charge, verdicts);
    return allowed || dryRun || limit(request, reply, info);
  }

  function expose(request: Request, info: RateLimitInfo): void {
    const earlier = framework.exposed(request);
    // The refusal of an earlier dry run stays in sight.
    const shown = info.allowed && earlier?.allowed === false ? earlier : info;
    Trail.extend(shown, earlier, identity);
    if (shown === info) framework.expose(request, info);
  }

  function limit(request: Request, reply: Reply, info: RateLimitInfo): MaybeAsync<boolean> {
    if (framework.progress(reply) !== 'open') return abandon(request, reply);
    const retryAfter = retryAfterSeconds(info);
    if (retryAfter !== undefined) framework.setHeader(reply, 'retry-after', `${retryAfter}`);
    if (onLimited === undefined) return refuse(request, reply, statusCode);
    framework.setStatus(reply, statusCode);
    const replied = framework.runOnLimited(
      reply,
      () => onLimited(request, reply, info),
      () => refuse(request, reply, statusCode),
    );
    return after(replied, () => false);
  }

  function refuse(request: Request, reply: Reply, status: number): false {
    if (framework.progress(reply) !== 'open') return abandon(request, reply);
    framework.send(reply, status, STATUS_CODES[status] ?? 'Too Many Requests');
    return false;
  }

  /** Stops a request that cannot be answered: its client has left, or its status has been sent. */
  function abandon(request: Request, reply: Reply): false {
    const progress = framework.progress(reply);
    if (progress === 'open') framework.setStatus(reply, CLIENT_CLOSED);
    if (progress !== 'ended') framework.connection(request, reply).drop();
    return false;
  }

  function fail(thrown: unknown): true {
    const error = toError(thrown);
    // A dry run must not break an app. An error with a status is the app's own answer, such as a 401.
    if (!dryRun || hasHttpStatus(error)) throw error;
    warnOfDryRun(error);
    return true;
  }

  function judge(request: Request, reply: Reply): MaybeAsync<boolean> {
    try {
      const admitted = screen(request, reply);
      return typeof admitted === 'boolean' ? admitted : Promise.resolve(admitted).catch(fail);
    } catch (thrown) {
      return fail(thrown);
    }
  }

  return { judge, limiter: settings.limiter };
}

/** Runs a guard for a framework that uses callbacks. An error in `proceed` is not the guard's to catch. */
export function runGuard<Request, Reply>(
  guard: Guard<Request, Reply>,
  request: Request,
  reply: Reply,
  proceed: () => unknown,
  fail: (error: Error) => unknown,
): unknown {
  let admitted: MaybeAsync<boolean>;
  try {
    admitted = guard.judge(request, reply);
  } catch (error) {
    return fail(error as Error);
  }
  if (typeof admitted === 'boolean') return admitted ? proceed() : undefined;
  return admitted.then((late) => (late ? proceed() : undefined), fail);
}

/** Adds the guard's limiter to a middleware. Its type depends on the options, so the caller names it. */
export function withLimiter<Middleware extends object, Added>(
  middleware: Middleware,
  { limiter }: Pick<Guard<never, never>, 'limiter'>,
): Middleware & Added {
  return Object.assign(middleware, { limiter } as Added);
}
