import type { Context, Middleware } from 'koa';
import { after } from '../../core/maybe-async.js';
import { nodeConnection } from './connection.js';
import type { Framework } from './framework.js';
import { createGuard, withLimiter } from './guard.js';
import { HEADER_NAMES } from './headers.js';
import { progressOf } from './node-reply.js';
import { nodeHeaders, overtrusted, untrusted } from './proxy-warning.js';
import { checkAdapterOptions } from './settings.js';
import type { CommonOptions, HasLimiter, RateLimitInfo, SettleOptions, WithLimit } from './types.js';

export type * from './types.js';

interface KoaOptions extends CommonOptions<Context>, SettleOptions<[ctx: Context]> {
  /** Sets the reply to a limited request. The status and the headers are already set. */
  onLimited?: (ctx: Context, info: RateLimitInfo) => unknown;
}

/** The options of `rateLimit` for Koa. */
export type RateLimitOptions = WithLimit<KoaOptions>;

declare module 'koa' {
  interface DefaultState {
    /** The decision of the last limiter that counted this request, or of one that refused it. */
    rateLimit?: RateLimitInfo;
  }
}

/**
 * Koa answers an error with no headers but those in `error.headers`, so the limiter's are put there. They are
 * taken out again, because an app may throw one error object for many requests.
 */
function keepHeadersOnError(ctx: Context): void {
  const { onerror } = ctx;
  ctx.onerror = (error: Error & { headers?: object }) => {
    // Koa also calls this with no error, at the end of every reply.
    if (typeof error !== 'object' || error === null) return onerror.call(ctx, error);
    const own = error.headers;
    const set = HEADER_NAMES.filter((name) => ctx.res.hasHeader(name));
    const ours = Object.fromEntries(set.map((name) => [name, ctx.res.getHeader(name)]));
    Reflect.set(error, 'headers', { ...ours, ...own });
    onerror.call(ctx, error);
    if (own === undefined) Reflect.deleteProperty(error, 'headers');
    else Reflect.set(error, 'headers', own);
  };
}

const koa: Framework<Context, Context> = {
  address: (ctx) => ctx.request.ip,
  proxy: {
    ...nodeHeaders<Context>((ctx) => ctx.req),
    app: (ctx) => ctx.app,
    fault({ app }) {
      if (!app.proxy) return untrusted("Koa's proxy and maxIpsCount settings");
      if (app.maxIpsCount > 0 || app.proxyIpHeader.toLowerCase() !== 'x-forwarded-for') return undefined;
      return overtrusted("Koa's proxy setting", 'Set maxIpsCount to the number of your proxies.');
    },
  },
  connection: (ctx) => nodeConnection(ctx.req, ctx.res),
  exposed: (ctx) => ctx.state.rateLimit,
  expose(ctx, info) {
    if (ctx.state.rateLimit === undefined) keepHeadersOnError(ctx);
    ctx.state.rateLimit = info;
  },
  getHeader: (ctx, name) => ctx.res.getHeader(name),
  setHeader: (ctx, name, value) => ctx.res.setHeader(name, value),
  progress: (ctx) => progressOf(ctx.res),
  setStatus(ctx, status) {
    ctx.status = status;
  },
  send(ctx, status, message) {
    ctx.status = status;
    ctx.body = message;
  },
  // With no body set, Koa sends the text of the status, which is the default refusal.
  runOnLimited: (_ctx, onLimited) => onLimited(),
  reportLate: (error, ctx) => ctx.onerror(error),
};

/**
 * Rate-limiting middleware for Koa. Handlers find the decision in `ctx.state.rateLimit`.
 *
 * @example
 * app.use(rateLimit({ capacity: 100, rate: 10 }));
 */
export function rateLimit<Given = unknown>(
  options: RateLimitOptions & { limiter?: Given },
): Middleware & HasLimiter<Given> {
  checkAdapterOptions(options);
  const { onLimited } = options;
  const guard = createGuard(
    koa,
    { ...options, onLimited: onLimited && ((ctx, _reply, info) => onLimited(ctx, info)) },
    { identity: {} },
  );
  return withLimiter<Middleware, HasLimiter<Given>>(function rateLimit(ctx, next) {
    return after(guard.judge(ctx, ctx), (admitted) => (admitted ? next() : undefined));
  }, guard);
}
