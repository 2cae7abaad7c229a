import type { Request, RequestHandler, Response } from 'express';
import { nodeConnection } from './connection.js';
import { warnOfError } from './errors.js';
import { type Framework, nodeReply } from './framework.js';
import { createGuard, runGuard } from './guard.js';
import { overtrusted, untrusted } from './proxy-warning.js';
import { checkAdapterOptions } from './settings.js';
import type { RateLimitInfo, ReplyOptions } from './types.js';

export type { RateLimitInfo };

/** The options of `rateLimit` for Express. */
export type RateLimitOptions = ReplyOptions<Request, Response>;

declare global {
  namespace Express {
    interface Request {
      /** The decision of the last limiter that counted this request. */
      rateLimit?: RateLimitInfo;
    }
  }
}

const express: Framework<Request, Response> = {
  ...nodeReply,
  address: (request) => request.ip,
  incoming: (request) => request,
  proxyFault({ app }) {
    const trust: unknown = app.get('trust proxy');
    if (trust === true)
      return overtrusted("Express's 'trust proxy' set to true", 'Name your proxies instead.');
    return trust ? undefined : untrusted("Express's 'trust proxy' setting");
  },
  connection: nodeConnection,
  expose(request, info) {
    request.rateLimit = info;
  },
  // `next` is gone once a request has run off the end of the router.
  reportLate: (error, request) => (request.next ?? warnOfError)(error),
};

/**
 * Rate-limiting middleware for Express 4 and 5. Handlers find the decision in `req.rateLimit`.
 *
 * @example
 * app.use(rateLimit({ capacity: 100, rate: 10 }));
 */
export function rateLimit(options: RateLimitOptions): RequestHandler {
  checkAdapterOptions(options);
  const guard = createGuard(express, options);
  return function rateLimit(request, response, next) {
    runGuard(guard, request, response, next, next);
  };
}
