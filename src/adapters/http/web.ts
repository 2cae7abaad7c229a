import { checkCallback, wrongType } from '../../core/checks.js';
import { after, type MaybeAsync } from '../../core/maybe-async.js';
import { warnOfError } from './errors.js';
import { fetchConnection, isResponse, takesHeaders, unshared, withHeaders } from './fetch-api.js';
import type { Framework } from './framework.js';
import { createGuard, withLimiter } from './guard.js';
import { isKeyed } from './limits.js';
import { checkAdapterOptions, PER_REQUEST_OPTIONS } from './settings.js';
import { clientFinder } from './trust-proxy.js';
import type {
  CommonOptions,
  HasLimiter,
  ProxyOptions,
  RateLimitInfo,
  ReplyOptions,
  SettleOptions,
  WithLimit,
} from './types.js';

export type * from './types.js';

declare global {
  interface Request {
    /** The decision of the last limiter that counted this request, or of one that refused it. */
    rateLimit?: RateLimitInfo;
  }
}

/** The first argument of a handler: a `Request`, or an event that has one, as in SvelteKit. */
export type RequestSource = Request | { request: Request };

interface WebOptions<Arguments extends unknown[]>
  extends CommonOptions<Request, Arguments>,
    SettleOptions<[request: Request, response: Response]>,
    ProxyOptions {
  /** Gives the client's address, from the handler's arguments. A keyed limit needs this or `key`. */
  address?: (...args: Arguments) => string | null | undefined;
  /** Returns the reply to a limited request, with its status. The limiter's headers are added to it. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a callback that only logs returns void
  onLimited?: (request: Request, info: RateLimitInfo) => MaybeAsync<Response | void>;
}

/** The options of `rateLimit` for a web handler that takes `Arguments`. */
export type RateLimitOptions<Arguments extends unknown[] = [request: Request]> = WithLimit<
  WebOptions<Arguments>
>;

/** One call of a handler. It is both the request and the reply that the guard sees. */
interface Call {
  readonly request: Request;
  readonly args: unknown[];
  /** The status and the text of the default refusal. */
  status: number;
  message: string | undefined;
  /** Set by the guard, or by the handler. */
  response: Response | undefined;
  /** The limiter's headers. */
  readonly headers: Record<string, string>;
  /** Fills `headers`. It runs once there is a response, so that it can append to those of an inner limiter. */
  writeHeaders: (() => void) | undefined;
  onReturn: (() => void) | undefined;
  info: RateLimitInfo | undefined;
}

/** Refusals whose call has ended. Tests often send one `Request` many times, and the next call starts afresh. */
const pastRefusals = new WeakSet<RateLimitInfo>();

function web({ address, trustProxy = false }: WebOptions<unknown[]>): Framework<Call, Call> {
  const source = {
    peer: (call: Call) => address?.(...call.args) ?? undefined,
    header: (call: Call, name: string) => call.request.headers.get(name) ?? undefined,
    app: (): object => source,
  };
  return {
    ...clientFinder(trustProxy, source),
    connection: (call) =>
      fetchConnection(call.request, (listener) => {
        call.onReturn = listener;
      }),
    exposed: ({ request: { rateLimit } }) =>
      rateLimit && pastRefusals.has(rateLimit) ? undefined : rateLimit,
    expose(call, info) {
      call.info = info;
      call.request.rateLimit = info;
    },
    deferHeaders(call, write) {
      call.writeHeaders = write;
    },
    getHeader: (call, name) => call.response?.headers.get(name) ?? undefined,
    setHeader(call, name, value) {
      call.headers[name] = value;
    },
    progress: () => 'open',
    setStatus(call, status) {
      call.status = status;
    },
    send(call, status, message) {
      call.status = status;
      call.message = message;
    },
    runOnLimited: (call, onLimited, sendDefault) =>
      after(onLimited(), (response) => {
        if (isResponse(response)) call.response = response;
        else sendDefault();
      }),
    reportLate: (error) => warnOfError(error),
  };
}

/** The options with callbacks that take a `Call`, as the guard passes. */
function forCalls(options: WebOptions<unknown[]>): ReplyOptions<Call, Call> {
  const { onLimited, onDecision, refundWhen, resetWhen } = options;
  const perRequest = PER_REQUEST_OPTIONS.map((name) => {
    const option = options[name];
    if (typeof option !== 'function') return [name, option];
    return [name, (call: Call, address: string) => option(call.request, address, ...call.args)];
  });
  return {
    ...options,
    ...Object.fromEntries(perRequest),
    onLimited: onLimited && ((call, _reply, info) => onLimited(call.request, info)),
    onDecision: onDecision && ((call, info) => onDecision(call.request, info)),
    refundWhen: refundWhen && ((call) => refundWhen(call.request, call.response as Response)),
    resetWhen: resetWhen && ((call) => resetWhen(call.request, call.response as Response)),
  };
}

function checkAddressOption({ address, key, limit, limiter, allow, deny }: WebOptions<unknown[]>): void {
  checkCallback('address', address);
  if (address !== undefined) return;
  const example = 'such as (request, server) => server.requestIP(request)?.address';
  if (allow !== undefined || deny !== undefined) {
    throw new TypeError(`allow and deny need the address option, ${example}`);
  }
  if (key === undefined && (limiter === undefined || limit !== undefined || isKeyed(limiter))) {
    throw new TypeError(`A Request does not say who sent it, so rateLimit needs key or address, ${example}`);
  }
}

function startCall(args: unknown[]): Call {
  const first = args[0] as Partial<Request & { request: Request }> | null | undefined;
  const request = first?.request ?? first;
  if (typeof request?.headers?.get !== 'function') {
    throw wrongType("The handler's first argument", 'a Request, or an object with a request', first);
  }
  return {
    request: request as Request,
    args,
    status: 0,
    message: undefined,
    response: undefined,
    headers: {},
    writeHeaders: undefined,
    onReturn: undefined,
    info: undefined,
  };
}

function defaultRefusal({ status, message }: Call): Response {
  const hasBody = message !== undefined && ![204, 205, 304].includes(status);
  const headers = { 'content-type': 'text/plain; charset=utf-8' };
  return new Response(hasBody ? message : null, { status, headers });
}

/**
 * Wraps a function that gives a `Response` in a rate limit: a Next.js or SvelteKit route handler, or the handler
 * of `Bun.serve` or `Deno.serve`. The handler finds the decision in `request.rateLimit`.
 *
 * @example
 * Deno.serve(rateLimit({ capacity: 100, rate: 10, address: (_, info) => info.remoteAddr.hostname }, handler));
 */
export function rateLimit<
  First extends RequestSource = Request,
  Rest extends unknown[] = [],
  Result extends Response | undefined = Response,
  Given = unknown,
>(
  options: RateLimitOptions<[First, ...Rest]> & { limiter?: Given },
  handler: (first: First, ...rest: Rest) => MaybeAsync<Result>,
): ((first: First, ...rest: Rest) => Promise<Response | Result>) & HasLimiter<Given>;
export function rateLimit(
  options: RateLimitOptions<unknown[]>,
  handler: (...args: unknown[]) => MaybeAsync<Response | undefined>,
): unknown {
  checkAdapterOptions(options, ['address', 'trustProxy']);
  if (typeof handler !== 'function') throw wrongType('handler', 'a function', handler);
  checkAddressOption(options);
  const guard = createGuard(web(options), forCalls(options));

  async function limited(this: unknown, ...args: unknown[]): Promise<Response | undefined> {
    const call = startCall(args);
    const judged = guard.judge(call, call);
    const admitted = typeof judged === 'boolean' ? judged : await judged;
    const response = admitted ? await handler.apply(this, args) : (call.response ?? defaultRefusal(call));
    if (call.info?.allowed === false) pastRefusals.add(call.info);
    if (!takesHeaders(response) || call.writeHeaders === undefined) return response;
    call.response = unshared(response, call.request);
    call.writeHeaders();
    call.onReturn?.();
    return withHeaders(call.response, call.headers);
  }
  return withLimiter(limited, guard);
}
