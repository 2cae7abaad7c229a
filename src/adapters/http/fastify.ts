import { TokenBucket } from 'atomic-bucket';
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
import { runGuard } from './guard.js';
import { checkAdapterOptions } from './settings.js';
import type { RateLimitInfo } from './types.js';

export type { RateLimitInfo, RateLimitOptions };

declare module 'fastify' {
  interface FastifyRequest {
    /** The decision of the last limiter that counted this request. */
    rateLimit?: RateLimitInfo;
  }
  interface FastifyContextConfig {
    /** Limits to add to the plugin's own, or `false` for no limit on this route. */
    rateLimit?: RateLimitOptions | readonly RateLimitOptions[] | false;
  }
}

type RouteConfig = FastifyRequest['routeOptions']['config'];

/** Routes whose own limits some registration applies, so that a second does not charge them again. */
const claimed = new WeakSet<RouteConfig>();

/** Gives the guards of a route's own limits, making them once. */
function routeGuardMaker(options: RateLimitOptions) {
  // A route's limits take from the plugin all options but those that describe the plugin's own limit.
  const { capacity, rate, per, limiter, name, cost, maxWaitMs, refundWhen, deny, clock, ...shared } = options;
  const made = new Map<unknown, Map<string, HookedGuard[]>>();
  return (limits: RateLimitOptions | readonly RateLimitOptions[], method: unknown, url: string) => {
    // HEAD runs the GET handler, so the two must draw on the same buckets.
    const route = `${method === 'HEAD' ? 'GET' : method} ${url}`;
    const byRoute = made.get(limits) ?? new Map<string, HookedGuard[]>();
    const guards =
      byRoute.get(route) ??
      [limits].flat().map((own) => {
        checkAdapterOptions(own, ['hook']);
        return createHookedGuard({ ...shared, clock: own.limiter ? undefined : clock, ...own });
      });
    made.set(limits, byRoute.set(route, guards));
    return guards;
  };
}

function runInTurn(
  guards: readonly HookedGuard[],
  from: number,
  hook: Hook,
  request: FastifyRequest,
  reply: FastifyReply,
  done: HookHandlerDoneFunction,
): void {
  let index = from;
  while (index < guards.length && guards[index].hook !== hook) index++;
  if (index === guards.length) done();
  else
    runGuard(
      guards[index].guard,
      request,
      reply,
      () => runInTurn(guards, index + 1, hook, request, reply, done),
      done,
    );
}

async function plugin(app: FastifyInstance, options: RateLimitOptions): Promise<void> {
  const { capacity, rate, per, limiter, clock, ...rest } = options;
  const hasLimit = [capacity, rate, per, limiter].some((value) => value !== undefined);
  // Skipping every request leaves only the deny list in force.
  const unlimited = () => createHookedGuard({ ...rest, skip: true, limiter: new TokenBucket(1, 1) });
  const denyOnly = options.deny === undefined && hasLimit ? [] : [unlimited()];
  const own = hasLimit ? [createHookedGuard(options)] : denyOnly;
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
      runInTurn(routesDiffer ? planFor(request) : own, 0, hook, request, reply, done);
    if (hook === 'preParsing')
      app.addHook(hook, (request, reply, _payload, done) => run(request, reply, done));
    else app.addHook(hook as 'onRequest', run);
  }

  if (!app.hasRequestDecorator('rateLimit')) app.decorateRequest('rateLimit', undefined);
  for (const hook of missedRoutes ? HOOKS : [own[0].hook]) install(hook);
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
