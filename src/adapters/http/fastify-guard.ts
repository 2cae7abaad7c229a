import type { FastifyReply, FastifyRequest } from 'fastify';
import { outOfRange } from '../../core/checks.js';
import { after } from '../../core/maybe-async.js';
import { nodeConnection } from './connection.js';
import type { Framework } from './framework.js';
import { createGuard, type Guard } from './guard.js';
import { untrusted } from './proxy-warning.js';
import { checkAdapterOptions } from './settings.js';
import type { ReplyOptions } from './types.js';

export const HOOKS = ['onRequest', 'preParsing', 'preValidation', 'preHandler'] as const;

export type Hook = (typeof HOOKS)[number];

/** The options of the plugin, and of each limit in a route's `config.rateLimit`. */
export interface RateLimitOptions extends ReplyOptions<FastifyRequest, FastifyReply> {
  /** When the limit is applied. Default `'onRequest'`; the body is there from `'preValidation'` on. */
  hook?: Hook;
}

export interface HookedGuard {
  hook: Hook;
  guard: Guard<FastifyRequest, FastifyReply>;
}

const fastify: Framework<FastifyRequest, FastifyReply> = {
  address: (request) => request.ip,
  incoming: (request) => request.raw,
  // Fastify defines `ips` only when `trustProxy` is set.
  proxyFault: (request) => (request.ips ? undefined : untrusted("Fastify's trustProxy option")),
  connection: (request, reply) => nodeConnection(request.raw, reply.raw),
  expose(request, info) {
    request.rateLimit = info;
  },
  getHeader: (reply, name) => reply.getHeader(name),
  setHeader: (reply, name, value) => reply.header(name, value),
  setStatus: (reply, status) => reply.code(status),
  // The shape of Fastify's own errors, without the cost of an Error and its stack.
  send(reply, status, message) {
    reply.code(status).header('content-type', 'application/json; charset=utf-8');
    reply.send(`{"statusCode":${status},"error":"${message}","message":"${message}"}`);
  },
  reportLate: (err, request) => request.log.error({ err }, 'rateLimit failed after the reply was sent'),
};

export function createHookedGuard(options: RateLimitOptions): HookedGuard {
  checkAdapterOptions(options, ['hook']);
  const { hook = 'onRequest', onLimited } = options;
  if (!HOOKS.includes(hook)) throw outOfRange('hook', `one of ${HOOKS.join(', ')}`, hook);
  const guard = createGuard(fastify, {
    ...options,
    // Like a handler, `onLimited` may send the payload or return it.
    onLimited:
      onLimited &&
      ((request, reply, info) => {
        const result = onLimited(request, reply, info);
        if (result === reply) return;
        return after(result, (payload) => {
          if (payload !== undefined) reply.send(payload);
        });
      }),
  });
  return { hook, guard };
}
