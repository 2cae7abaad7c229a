import type { Context, Middleware } from 'koa';
import { after } from '../../core/maybe-async.js';
import { nodeConnection } from './connection.js';
import type { Framework } from './framework.js';
import { createGuard } from './guard.js';
import { overtrusted, untrusted } from './proxy-warning.js';
import { checkAdapterOptions } from './settings.js';
import type { CommonOptions, RateLimitInfo } from './types.js';

export type { RateLimitInfo };

/** The options of `rateLimit` for Koa. */
export interface RateLimitOptions extends CommonOptions<Context> {
  /** Sets the reply to a limited request. The status and the headers are already set. */
  onLimited?: (ctx: Context, info: RateLimitInfo) => unknown;
  /** Asked once an admitted request's reply has been sent in full. `true` gives the cost back. */
  refundWhen?: (ctx: Context) => boolean | PromiseLike<boolean>;
}

declare module 'koa' {
  interface DefaultState {
    /** The decision of the last limiter that counted this request. */
    rateLimit?: RateLimitInfo;
  }
}

const koa: Framework<Context, Context> = {
  address: (ctx) => ctx.request.ip,
  incoming: (ctx) => ctx.req,
  proxyFault({ app }) {
    if (!app.proxy) return untrusted("Koa's proxy and maxIpsCount settings");
    if (app.maxIpsCount > 0 || app.proxyIpHeader.toLowerCase() !== 'x-forwarded-for') return undefined;
    return overtrusted("Koa's proxy setting", 'Set maxIpsCount to the number of your proxies.');
  },
  connection: (ctx) => nodeConnection(ctx.req, ctx.res),
  expose(ctx, info) {
    ctx.state.rateLimit = info;
  },
  getHeader: (ctx, name) => ctx.res.getHeader(name),
  setHeader: (ctx, name, value) => ctx.response.set(name, value),
  setStatus(ctx, status) {
    ctx.status = status;
  },
  send(ctx, status, message) {
    ctx.status = status;
    ctx.body = message;
  },
  reportLate: (error, ctx) => ctx.onerror(error),
};

/**
 * Rate-limiting middleware for Koa. Handlers find the decision in `ctx.state.rateLimit`.
 *
 * @example
 * app.use(rateLimit({ capacity: 100, rate: 10 }));
 */
export function rateLimit(options: RateLimitOptions): Middleware {
  checkAdapterOptions(options);
  const { onLimited } = options;
  const guard = createGuard(koa, {
    ...options,
    onLimited: onLimited && ((ctx, _reply, info) => onLimited(ctx, info)),
  });
  return function rateLimit(ctx, next) {
    return after(guard(ctx, ctx), (admitted) => (admitted ? next() : undefined));
  };
}
