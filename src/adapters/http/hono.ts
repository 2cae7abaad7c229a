import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Context, MiddlewareHandler } from 'hono';
import type { ContentfulStatusCode, StatusCode } from 'hono/utils/http-status';
import { after } from '../../core/maybe-async.js';
import { type Connection, nodeConnection } from './connection.js';
import { warnOfError } from './errors.js';
import type { Framework } from './framework.js';
import { createGuard } from './guard.js';
import { checkAdapterOptions } from './settings.js';
import { clientFinder } from './trust-proxy.js';
import type { CommonOptions, ProxyOptions, RateLimitInfo } from './types.js';

export type { RateLimitInfo };

/** The options of `rateLimit` for Hono. */
export interface RateLimitOptions extends CommonOptions<Context>, ProxyOptions {
  /** Returns the reply to a limited request. The status and the headers are already set on `c`. */
  onLimited?: (c: Context, info: RateLimitInfo) => Response | PromiseLike<Response>;
  /** Asked once an admitted request's reply has been sent in full. `true` gives the cost back. */
  refundWhen?: (c: Context) => boolean | PromiseLike<boolean>;
}

declare module 'hono' {
  interface ContextVariableMap {
    /** The decision of the last limiter that counted this request. */
    rateLimit: RateLimitInfo | undefined;
  }
}

/** What `@hono/node-server` passes. Under `app.request()` there is neither. */
function bindings(c: Context): { incoming?: IncomingMessage; outgoing?: ServerResponse } {
  return c.env?.server ?? c.env ?? {};
}

/** With no socket, a reply is finished when the handler returns it. These wait for that. */
const finishListeners = new WeakMap<Context, () => void>();

function connection(c: Context): Connection {
  const { incoming, outgoing } = bindings(c);
  if (incoming && outgoing) return nodeConnection(incoming, outgoing);
  const { signal } = c.req.raw;
  return {
    abandoned: () => signal,
    onFinished: (listener) => finishListeners.set(c, () => signal.aborted || listener()),
  };
}

function hono(trustProxy: ProxyOptions['trustProxy']): Framework<Context, Context> {
  const finder = clientFinder(trustProxy);
  return {
    address(c) {
      const { incoming } = bindings(c);
      return incoming && finder.address(incoming);
    },
    incoming: (c) => bindings(c).incoming,
    proxyFault: () => finder.proxyFault(),
    connection,
    expose: (c, info) => c.set('rateLimit', info),
    // Headers set with `c.header` would be lost when a handler returns a `Response` of its own making.
    getHeader(c, name) {
      const { outgoing } = bindings(c);
      return outgoing ? outgoing.getHeader(name) : (c.res.headers.get(name) ?? undefined);
    },
    setHeader(c, name, value) {
      const { outgoing } = bindings(c);
      if (outgoing) outgoing.setHeader(name, value);
      else c.res.headers.set(name, value);
    },
    setStatus: (c, status) => c.status(status as StatusCode),
    send(c, status, message) {
      c.res = c.text(message, status as ContentfulStatusCode);
    },
    reportLate: (error) => warnOfError(error),
  };
}

/**
 * Rate-limiting middleware for Hono on Node. Handlers find the decision in `c.get('rateLimit')`.
 *
 * @example
 * app.use(rateLimit({ capacity: 100, rate: 10 }));
 */
export function rateLimit(options: RateLimitOptions): MiddlewareHandler {
  checkAdapterOptions(options, ['trustProxy']);
  const { onLimited, refundWhen, trustProxy } = options;
  const guard = createGuard(hono(trustProxy), {
    ...options,
    onLimited:
      onLimited &&
      ((c, _reply, info) =>
        after(onLimited(c, info), (response) => {
          if (response) c.res = response;
        })),
  });
  return function rateLimit(c, next) {
    // Hono awaits whatever a middleware returns, so a refusal needs no promise.
    return after<boolean, unknown>(guard(c, c), (admitted) => {
      if (!admitted) return c.finalized ? c.res : c.body(null);
      const finish = refundWhen && finishListeners.get(c);
      if (finish === undefined) return next();
      finishListeners.delete(c);
      return next().then(finish);
    }) as ReturnType<MiddlewareHandler>;
  };
}
