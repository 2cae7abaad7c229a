import type { FastifyReply, FastifyRequest } from 'fastify';
import { outOfRange } from '../../core/checks.js';
import { after, type MaybeAsync } from '../../core/maybe-async.js';
import { nodeConnection } from './connection.js';
import type { Framework } from './framework.js';
import { createGuard, type Guard, type Mounting } from './guard.js';
import { progressOf, sendUnlessAnswered } from './node-reply.js';
import { nodeHeaders, overtrusted, untrusted } from './proxy-warning.js';
import { checkAdapterOptions } from './settings.js';
import type { ReplyOptions } from './types.js';

export const HOOKS = ['onRequest', 'preParsing', 'preValidation', 'preHandler'] as const;

export type Hook = (typeof HOOKS)[number];

/** The options of the plugin. With no limit among them, it serves only the routes that have their own. */
export interface RateLimitOptions extends ReplyOptions<FastifyRequest, FastifyReply> {
  /** When the limit is applied. Default `'onRequest'`; the body is there from `'preValidation'` on. */
  hook?: Hook;
}

export interface HookedGuard extends Guard<FastifyRequest, FastifyReply> {
  readonly hook: Hook;
}

/** Fastify does not show its `trustProxy`, so this asks whom it would believe of a long chain of strangers. */
function trustsEveryHop(request: FastifyRequest): boolean {
  const hops = Array.from({ length: 16 }, (_, hop) => `198.51.100.${hop}`);
  const raw = { headers: { 'x-forwarded-for': hops.join() }, socket: { remoteAddress: '203.0.113.1' } };
  return Object.create(request, { raw: { value: raw } }).ip === hops[0];
}

function runOnLimited(
  reply: FastifyReply,
  onLimited: () => unknown,
  sendDefault: () => void,
): MaybeAsync<unknown> {
  const type = reply.getHeader('content-type');
  const result = onLimited();
  // As in a handler, returning the reply says that it will be sent, and anything else is the payload.
  if (result === reply) return;
  return after(result, (payload) => {
    if (reply.sent) return;
    // A number or a boolean is what `push` or `emit` returned to a callback that only logs.
    if (typeof payload === 'string' || typeof payload === 'object') reply.send(payload);
    // A payload that is still in the `onSend` hooks shows only by the content type that `send` has set.
    else sendUnlessAnswered(reply.raw, () => reply.getHeader('content-type') === type && sendDefault());
  });
}

const fastify: Framework<FastifyRequest, FastifyReply> = {
  address: (request) => request.ip,
  proxy: {
    ...nodeHeaders<FastifyRequest>((request) => request.raw),
    app: (request) => request.server.server,
    fault(request) {
      // Fastify defines `ips` only when `trustProxy` is set.
      if (request.ips === undefined) return untrusted("Fastify's trustProxy option");
      if (!trustsEveryHop(request)) return undefined;
      return overtrusted("Fastify's trustProxy set to true", 'Name your proxies instead.');
    },
  },
  connection: (request, reply) => nodeConnection(request.raw, reply.raw),
  exposed: (request) => request.rateLimit,
  expose(request, info) {
    request.rateLimit = info;
  },
  getHeader: (reply, name) => reply.getHeader(name),
  setHeader: (reply, name, value) => reply.header(name, value),
  progress: (reply) => progressOf(reply.raw),
  setStatus: (reply, status) => reply.code(status),
  // The shape of Fastify's own errors, without the cost of an Error and its stack.
  send(reply, status, message) {
    reply.code(status).header('content-type', 'application/json; charset=utf-8');
    reply.send(`{"statusCode":${status},"error":"${message}","message":"${message}"}`);
  },
  runOnLimited,
  reportLate: (err, request) => request.log.error({ err }, 'rateLimit failed after the reply was sent'),
};

export function createHookedGuard(options: RateLimitOptions, mounting?: Mounting): HookedGuard {
  checkAdapterOptions(options, ['hook']);
  const { hook = 'onRequest' } = options;
  if (!HOOKS.includes(hook)) throw outOfRange('hook', `one of ${HOOKS.join(', ')}`, hook);
  return { hook, ...createGuard(fastify, options, mounting) };
}
