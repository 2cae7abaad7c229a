import type { Request, RequestHandler, Response } from 'express';
import { warnOfError } from './errors.js';
import type { Framework } from './framework.js';
import { createGuard, runGuard, withLimiter } from './guard.js';
import { nodeReply } from './node-reply.js';
import { nodeHeaders, overtrusted, untrusted } from './proxy-warning.js';
import { checkAdapterOptions } from './settings.js';
import type { HasLimiter, RateLimitInfo, ReplyOptions, WithLimit } from './types.js';

export type * from './types.js';

/** The options of `rateLimit` for Express. */
export type RateLimitOptions = WithLimit<ReplyOptions<Request, Response>>;

declare global {
  namespace Express {
    interface Request {
      /** The decision of the last limiter that counted this request, or of one that refused it. */
      rateLimit?: RateLimitInfo;
    }
  }
}

const express: Framework<Request, Response> = {
  ...nodeReply,
  address: (request) => request.ip,
  proxy: {
    ...nodeHeaders<Request>((request) => request),
    app: (request) => request.app,
    fault({ app }) {
      const trust: unknown = app.get('trust proxy');
      if (trust === true)
        return overtrusted("Express's 'trust proxy' set to true", 'Name your proxies instead.');
      return trust ? undefined : untrusted("Express's 'trust proxy' setting");
    },
  },
  // `next` is gone once a request has run off the end of the router.
  reportLate: (error, request) => (request.next ?? warnOfError)(error),
};

/** From V8 13, in Node 24, the fault that `useDictionaryMode` works round is gone, and it would only cost time. */
const HAS_SLOW_REQUESTS = Number.parseInt(process.versions.v8, 10) < 13;

/**
 * Express changes the prototype of each request. From then on V8 gives the request a new hidden class for every
 * property that is added, such as `rateLimit`, and every read misses its caches. Deleting a property has V8 keep
 * the request as a dictionary instead, which saves more time than the whole middleware takes. `statusMessage` is
 * chosen because it means nothing on a server's request, and it is put back.
 */
function useDictionaryMode(request: Request): void {
  if (!Object.hasOwn(request, 'statusMessage')) return;
  const { statusMessage } = request;
  delete request.statusMessage;
  request.statusMessage = statusMessage;
}

/**
 * Rate-limiting middleware for Express 4 and 5. Handlers find the decision in `req.rateLimit`.
 *
 * @example
 * app.use(rateLimit({ capacity: 100, rate: 10 }));
 */
export function rateLimit<Given = unknown>(
  options: RateLimitOptions & { limiter?: Given },
): RequestHandler & HasLimiter<Given> {
  checkAdapterOptions(options);
  const guard = createGuard(express, options, { identity: {} });
  return withLimiter<RequestHandler, HasLimiter<Given>>(function rateLimit(request, response, next) {
    if (HAS_SLOW_REQUESTS) useDictionaryMode(request);
    runGuard(guard, request, response, next, next);
  }, guard);
}
