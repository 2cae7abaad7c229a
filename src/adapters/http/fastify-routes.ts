// The limits that a Fastify route, or a check inside a handler, adds to the plugin's own.
import { createHookedGuard, type HookedGuard, type RateLimitOptions } from './fastify-guard.js';
import { LIMIT_FIELDS } from './limits.js';
import { checkAdapterOptions } from './settings.js';

export type RouteLimits = RateLimitOptions | readonly RateLimitOptions[];

/** Any of these gives a set of options a limit. */
const LIMIT_SOURCES = [...LIMIT_FIELDS, 'limit', 'limiter', 'store'];

/** The options that describe the plugin's own limit. A route takes all the others as its defaults. */
const NOT_INHERITED = [...LIMIT_SOURCES, 'name', 'cost', 'maxWaitMs', 'refundWhen', 'resetWhen', 'deny'];

/** What `@fastify/rate-limit` reads from a route's `config.rateLimit`, which is the same object as ours. */
const PEER_OPTIONS = [
  ...['max', 'timeWindow', 'ban', 'cache', 'allowList', 'keyGenerator', 'groupId', 'ipv6Subnet', 'nameSpace'],
  ...['continueExceeding', 'exponentialBackoff', 'skipOnError', 'errorResponseBuilder', 'enableDraftSpec'],
  ...['onExceeding', 'onExceeded', 'onBanReach', 'addHeaders', 'addHeadersOnExceeding', 'global', 'redis'],
];

function omit(options: RateLimitOptions, names: readonly string[]): RateLimitOptions {
  return Object.fromEntries(Object.entries(options).filter(([name]) => !names.includes(name)));
}

export function hasLimit(options: RateLimitOptions): boolean {
  return Object.entries(options).some(([name, value]) => value !== undefined && LIMIT_SOURCES.includes(name));
}

/** The plugin's options, less those that describe its own limit, under `own`. */
export function inherit(plugin: RateLimitOptions, own: RateLimitOptions): RateLimitOptions {
  checkAdapterOptions(own, ['hook']);
  const { clock, maxKeys, ...shared } = omit(plugin, NOT_INHERITED);
  return own.limiter === undefined ? { ...shared, clock, maxKeys, ...own } : { ...shared, ...own };
}

/** A dry run may stand beside the plugin that it is to replace, and leaves that one's settings alone. */
function withoutPeerOptions(given: RateLimitOptions): RateLimitOptions[] {
  checkAdapterOptions(given, ['hook', ...PEER_OPTIONS]);
  return hasLimit(given) ? [omit(given, PEER_OPTIONS)] : [];
}

function guardsOf(plugin: RateLimitOptions, limits: RouteLimits): HookedGuard[] {
  return [limits]
    .flat()
    .flatMap((given) => ((given?.dryRun ?? plugin.dryRun) === true ? withoutPeerOptions(given) : [given]))
    .map((own) => createHookedGuard(inherit(plugin, own), { identity: {}, isKept: true }));
}

/** Gives the guards of a route's own limits, making them once. */
export function routeGuardMaker(
  plugin: RateLimitOptions,
): (limits: RouteLimits, method: string | string[], url: string) => HookedGuard[] {
  const made = new Map<RouteLimits, Map<string, HookedGuard[]>>();
  return (limits, method, url) => {
    // Fastify adds a HEAD route for each route that takes GET. It runs the same handler, so they share buckets.
    const takesGet = [method].flat().some((each) => each === 'GET' || each === 'HEAD');
    const route = `${takesGet ? 'GET' : method} ${url}`;
    const byRoute = made.get(limits) ?? new Map<string, HookedGuard[]>();
    const guards = byRoute.get(route) ?? guardsOf(plugin, limits);
    made.set(limits, byRoute.set(route, guards));
    return guards;
  };
}
