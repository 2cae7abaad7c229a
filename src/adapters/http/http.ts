import type { IncomingMessage, ServerResponse } from 'node:http';
import { checkCallback, wrongType } from '../../core/checks.js';
import { nodeConnection } from './connection.js';
import { warnOfError } from './errors.js';
import { nodeReply } from './framework.js';
import { createGuard, runGuard } from './guard.js';
import { checkAdapterOptions } from './settings.js';
import { clientFinder } from './trust-proxy.js';
import type { ProxyOptions, RateLimitInfo, ReplyOptions } from './types.js';

export type { RateLimitInfo };

/** A request as the wrapped handler sees it. */
export interface LimitedRequest extends IncomingMessage {
  /** The decision of the last limiter that counted this request. */
  rateLimit?: RateLimitInfo;
}

/** The options of `rateLimit` for `node:http`. */
export interface RateLimitOptions extends ReplyOptions<LimitedRequest, ServerResponse>, ProxyOptions {
  /**
   * Answers a request for which a callback or the limiter failed.
   * Default: a process warning and status 500.
   */
  onError?: (error: Error, request: LimitedRequest, response: ServerResponse) => void;
}

function warnAndAnswer(error: Error, _request: IncomingMessage, response: ServerResponse): void {
  warnOfError(error);
  if (!response.headersSent) {
    nodeReply.send(response, 500, 'Internal Server Error');
  } else if (!response.writableEnded) {
    response.destroy();
  }
}

/**
 * Wraps a `node:http` handler in a rate limit. The handler finds the decision in `request.rateLimit`.
 *
 * @example
 * createServer(rateLimit({ capacity: 100, rate: 10 }, handler));
 */
export function rateLimit(
  options: RateLimitOptions,
  handler: (request: LimitedRequest, response: ServerResponse) => unknown,
): (request: IncomingMessage, response: ServerResponse) => unknown {
  checkAdapterOptions(options, ['trustProxy', 'onError']);
  const { trustProxy, onError = warnAndAnswer } = options;
  checkCallback('onError', onError);
  if (typeof handler !== 'function') throw wrongType('handler', 'a function', handler);
  const guard = createGuard<LimitedRequest, ServerResponse>(
    {
      ...nodeReply,
      ...clientFinder(trustProxy),
      incoming: (request) => request,
      connection: nodeConnection,
      expose(request, info) {
        request.rateLimit = info;
      },
      reportLate: warnOfError,
    },
    options,
  );
  return (request, response) =>
    runGuard(
      guard,
      request,
      response,
      () => handler(request, response),
      (error) => onError(error, request, response),
    );
}
