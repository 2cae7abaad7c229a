import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Context, MiddlewareHandler } from 'hono';
import type { ContentfulStatusCode, StatusCode } from 'hono/utils/http-status';
import { checkCallback } from '../../core/checks.js';
import { after, type MaybeAsync } from '../../core/maybe-async.js';
import { nodeConnection } from './connection.js';
import { warnOfError } from './errors.js';
import { fetchConnection, isResponse, takesHeaders, unshared, withHeaders } from './fetch-api.js';
import type { Connection, Framework } from './framework.js';
import { createGuard, withLimiter } from './guard.js';
import { progressOf } from './node-reply.js';
import { checkAdapterOptions } from './settings.js';
import { clientFinder } from './trust-proxy.js';
import type {
  CommonOptions,
  HasLimiter,
  ProxyOptions,
  RateLimitInfo,
  SettleOptions,
  WithLimit,
} from './types.js';

export type * from './types.js';

interface HonoOptions extends CommonOptions<Context>, SettleOptions<[c: Context]>, ProxyOptions {
  /** Gives the client's address. Default: the socket's, on Node, Bun and Deno. */
  address?: (c: Context) => string | null | undefined;
  /** Returns the reply to a limited request. The status is already set on `c`, and the headers are added. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a callback that only logs returns void
  onLimited?: (c: Context, info: RateLimitInfo) => MaybeAsync<Response | void>;
}

/** The options of `rateLimit` for Hono. */
export type RateLimitOptions = WithLimit<HonoOptions>;

declare module 'hono' {
  interface ContextVariableMap {
    /** The decision of the last limiter that counted this request, or of one that refused it. */
    rateLimit: RateLimitInfo | undefined;
  }
}

/** What a server passes to Hono as `c.env`. Under `app.request()` there is none of it. */
interface Bindings {
  /** From `@hono/node-server`. */
  incoming?: IncomingMessage;
  outgoing?: ServerResponse;
  /** From `Bun.serve`. */
  requestIP?(request: Request): { address: string } | null;
  /** From `Deno.serve`. */
  remoteAddr?: { hostname?: string };
}

function bindings(c: Context): Bindings {
  return c.env?.server ?? c.env ?? {};
}

function socketAddress(c: Context): string | undefined {
  const server = bindings(c);
  if (server.incoming) return server.incoming.socket.remoteAddress;
  return server.requestIP?.(c.req.raw)?.address ?? server.remoteAddr?.hostname;
}

/** What waits for the handler's response, where there is no Node response to write to or to follow. */
interface Pending {
  readonly headers: Record<string, string>;
  readonly onReturn: (() => void)[];
}

const pendings = new WeakMap<Context, Pending>();

function pendingOf(c: Context): Pending {
  if (!pendings.has(c)) pendings.set(c, { headers: {}, onReturn: [] });
  return pendings.get(c) as Pending;
}

/** Adds the headers that the handler has not set itself, as Node's response would. Only the first call acts. */
function finish(c: Context): void {
  const pending = pendings.get(c);
  if (pending === undefined || !c.finalized) return;
  pendings.delete(c);
  if (takesHeaders(c.res)) {
    const response = unshared(c.res, c.req.raw);
    const missing = Object.entries(pending.headers).filter(([name]) => !response.headers.has(name));
    const finished = withHeaders(response, Object.fromEntries(missing));
    if (finished !== c.res) {
      // Otherwise Hono would copy the headers of the old response over those of the new.
      c.res = undefined;
      c.res = finished;
    }
  }
  for (const listener of pending.onReturn) listener();
}

function connection(c: Context): Connection {
  const { incoming, outgoing } = bindings(c);
  if (incoming && outgoing) return nodeConnection(incoming, outgoing);
  return fetchConnection(c.req.raw, (listener) => pendingOf(c).onReturn.push(listener));
}

function hono({ address, trustProxy }: HonoOptions): Framework<Context, Context> {
  const source = {
    peer: address === undefined ? socketAddress : (c: Context) => address(c) ?? undefined,
    header(c: Context, name: string): unknown {
      const { incoming } = bindings(c);
      return incoming ? incoming.headers[name] : c.req.header(name);
    },
    app: (c: Context): object => (bindings(c).incoming?.socket as { server?: object })?.server ?? source,
  };
  return {
    ...clientFinder(trustProxy ?? (address === undefined ? undefined : false), source),
    connection,
    exposed: (c) => c.get('rateLimit'),
    expose: (c, info) => c.set('rateLimit', info),
    // Headers set with `c.header` would be lost when a handler returns a `Response` of its own making. Those set
    // on `c.res` would have Hono copy that response, which on Bun loses its content type.
    getHeader(c, name) {
      const { outgoing } = bindings(c);
      return outgoing ? outgoing.getHeader(name) : pendings.get(c)?.headers[name];
    },
    setHeader(c, name, value) {
      const { outgoing } = bindings(c);
      if (outgoing) outgoing.setHeader(name, value);
      else pendingOf(c).headers[name] = value;
    },
    progress(c) {
      const { outgoing } = bindings(c);
      if (c.finalized) return 'ended';
      return outgoing ? progressOf(outgoing) : 'open';
    },
    setStatus: (c, status) => c.status(status as StatusCode),
    send(c, status, message) {
      c.res = c.text(message, status as ContentfulStatusCode);
    },
    runOnLimited: (c, onLimited, sendDefault) =>
      after(onLimited(), (response) => {
        if (isResponse(response)) c.res = response;
        else sendDefault();
      }),
    reportLate: (error) => warnOfError(error),
  };
}

/**
 * Rate-limiting middleware for Hono on Node, Bun or Deno. Handlers find the decision in `c.get('rateLimit')`.
 *
 * @example
 * app.use(rateLimit({ capacity: 100, rate: 10 }));
 */
export function rateLimit<Given = unknown>(
  options: RateLimitOptions & { limiter?: Given },
): MiddlewareHandler & HasLimiter<Given> {
  checkAdapterOptions(options, ['trustProxy', 'address']);
  checkCallback('address', options.address);
  const { onLimited } = options;
  const guard = createGuard(
    hono(options),
    { ...options, onLimited: onLimited && ((c, _reply, info) => onLimited(c, info)) },
    { identity: {} },
  );
  return withLimiter<MiddlewareHandler, HasLimiter<Given>>(function rateLimit(c, next) {
    // Hono awaits whatever a middleware returns, so a refusal needs no promise.
    return after<boolean, unknown>(guard.judge(c, c), (admitted) => {
      if (admitted) return pendings.has(c) ? next().then(() => finish(c)) : next();
      if (!c.finalized) c.res = c.body(null);
      finish(c);
      return c.res;
    }) as ReturnType<MiddlewareHandler>;
  }, guard);
}
