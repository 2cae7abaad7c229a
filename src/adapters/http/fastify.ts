import { type KeyedTokenBucket, TokenBucket } from 'atomic-bucket';
import type {
  FastifyInstance,
  FastifyPluginAsync,
  FastifyReply,
  FastifyRequest,
  HookHandlerDoneFunction,
} from 'fastify';
import {
  createHookedGuard,
  HOOKS,
  type Hook,
  type HookedGuard,
  type RateLimitOptions,
} from './fastify-guard.js';
import { hasLimit, inherit, type RouteLimits, routeGuardMaker } from './fastify-routes.js';
import { runGuard, withLimiter } from './guard.js';
import { checkAdapterOptions } from './settings.js';
import type { HasLimiter, RateLimitInfo, WithLimit } from './types.js';

export type * from './types.js';
export type { RateLimitOptions };

/** Charges a request. Resolves to `true` if it may go on, and to `false` once the refusal has been sent. */
export type RateLimitCheck = (request: FastifyRequest, reply: FastifyReply) => Promise<boolean>;

declare module 'fastify' {
  interface FastifyInstance {
    /** The plugin's keyed limiter, if it has one, for `peek`, `reset` and `block`. */
    rateLimiter: KeyedTokenBucket;
    /** Makes a limit that a handler applies itself. It takes the plugin's options as a route's limit does. */
    rateLimitCheck<Given = unknown>(
      options: WithLimit<Omit<RateLimitOptions, 'hook'>> & { limiter?: Given },
    ): RateLimitCheck & HasLimiter<Given>;
  }
  interface FastifyRequest {
    /** The decision of the last limiter that counted this request, or of one that refused it. */
    rateLimit?: RateLimitInfo;
  }
  interface FastifyContextConfig {
    /** Limits to add to the plugin's own, or `false` for no limit on this route. */
    rateLimit?: RouteLimits | false;
  }
}

type RouteConfig = FastifyRequest['routeOptions']['config'];

/** Routes whose own limits some registration applies, so that a second does not charge them again. */
const claimed = new WeakSet<RouteConfig>();

/** Runs the guards that belong to `hook`, or all of them if it is `undefined`. */
function runInTurn(
  guards: readonly HookedGuard[],
  from: number,
  hook: Hook | undefined,
  request: FastifyRequest,
  reply: FastifyReply,
  done: HookHandlerDoneFunction,
): void {
  let index = from;
  while (index < guards.length && hook !== undefined && guards[index].hook !== hook) index++;
  if (index >= guards.length) done();
  else if (index === guards.length - 1) runGuard(guards[index], request, reply, done, done);
  else
    runGuard(
      guards[index],
      request,
      reply,
      () => runInTurn(guards, index + 1, hook, request, reply, done),
      done,
    );
}

function createCheck(options: RateLimitOptions): RateLimitCheck {
  const guard = createHookedGuard(options);
  return withLimiter<RateLimitCheck, unknown>(async (request, reply) => {
    if (await guard.judge(request, reply)) return true;
    // Until the refusal has passed the `onSend` hooks, Fastify would send what the handler returns as well.
    await new Promise<unknown>((resolve) => reply.then(() => resolve(undefined), resolve));
    return false;
  }, guard);
}

function decorate(app: FastifyInstance, options: RateLimitOptions, own: HookedGuard | undefined): void {
  if (!app.hasRequestDecorator('rateLimit')) app.decorateRequest('rateLimit', undefined);
  // Of two registrations in one context the first holds, and a child context has its own.
  if (own?.limiter !== undefined && !Object.hasOwn(app, 'rateLimiter')) {
    app.decorate('rateLimiter', own.limiter as KeyedTokenBucket);
  }
  if (!Object.hasOwn(app, 'rateLimitCheck')) {
    const make = (limit: RateLimitOptions): RateLimitCheck => createCheck(inherit(options, limit));
    app.decorate<unknown>('rateLimitCheck', make);
  }
}

/** A guard that skips every request, which leaves only the deny list in force. */
function denyingGuard(options: RateLimitOptions): HookedGuard {
  const limiter = new TokenBucket(1, 1);
  return createHookedGuard(inherit(options, { deny: options.deny, skip: true, limiter }));
}

async function plugin(app: FastifyInstance, options: RateLimitOptions): Promise<void> {
  checkAdapterOptions(options, ['hook']);
  // One options object may be registered in a context and again in its child.
  const limiting = hasLimit(options) ? createHookedGuard(options, { identity: options }) : undefined;
  const denyOnly = limiting && options.deny === undefined ? [] : [denyingGuard(options)];
  const own = limiting ? [limiting] : denyOnly;
  const routeGuards = routeGuardMaker(options);
  const plans = new WeakMap<RouteConfig, HookedGuard[]>();
  const installed = new Set<Hook>();
  // `onRoute` misses routes declared before the plugin loads, as when `register` is not awaited.
  const missedRoutes = app.printRoutes() !== '(empty tree)';
  let routesDiffer = missedRoutes;

  function planFor({ routeOptions: { config } }: FastifyRequest): HookedGuard[] {
    let plan = plans.get(config);
    if (plan !== undefined) return plan;
    const { rateLimit: limits, method, url } = config;
    plan = limits === false ? denyOnly : own;
    if (limits !== undefined && limits !== false && !claimed.has(config)) {
      plan = [...own, ...routeGuards(limits, method, url)];
      claimed.add(config);
    }
    plans.set(config, plan);
    return plan;
  }

  /** Hooks go on the instance, to cover missed routes and 404s. Each slows every request, so none is idle. */
  function install(hook: Hook): void {
    if (installed.has(hook)) return;
    installed.add(hook);
    const run = (request: FastifyRequest, reply: FastifyReply, done: HookHandlerDoneFunction): void =>
      runInTurn(routesDiffer || request.is404 ? planFor(request) : own, 0, hook, request, reply, done);
    if (hook === 'preParsing')
      app.addHook(hook, (request, reply, _payload, done) => run(request, reply, done));
    else app.addHook(hook as 'onRequest', run);
  }

  /**
   * Nothing announces a not-found handler, so its limits may name a hook that is not installed. And after
   * `reply.callNotFound()` only `preHandler` runs. Those that have not counted the request yet do so there.
   */
  function runNotFoundLimits(
    request: FastifyRequest,
    reply: FastifyReply,
    done: HookHandlerDoneFunction,
  ): void {
    if (request.is404) runInTurn(planFor(request), own.length, undefined, request, reply, done);
    else done();
  }

  decorate(app, options, limiting);
  for (const hook of missedRoutes ? HOOKS : [own[0].hook]) install(hook);
  app.addHook('preHandler', runNotFoundLimits);
  app.addHook('onRoute', ({ config, method, url }) => {
    const limits = config?.rateLimit;
    if (limits === undefined) return;
    routesDiffer = true;
    if (limits !== false) for (const { hook } of routeGuards(limits, method, url)) install(hook);
  });
}

/**
 * A rate-limiting plugin for Fastify. It covers the context that registers it, and handlers find the
 * decision in `request.rateLimit`.
 *
 * @example
 * await app.register(rateLimit, { capacity: 100, rate: 10 });
 */
export const rateLimit: FastifyPluginAsync<RateLimitOptions> = Object.assign(plugin, {
  [Symbol.for('skip-override')]: true,
  [Symbol.for('fastify.display-name')]: 'atomic-bucket',
  [Symbol.for('plugin-meta')]: { name: 'atomic-bucket', fastify: '5.x' },
});
