import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Http2ServerRequest, Http2ServerResponse } from 'node:http2';
import { checkCallback, wrongType } from '../../core/checks.js';
import { warnOfError } from './errors.js';
import type { Framework } from './framework.js';
import { createGuard, runGuard, withLimiter } from './guard.js';
import { nodeReply } from './node-reply.js';
import { nodeHeaders } from './proxy-warning.js';
import { checkAdapterOptions } from './settings.js';
import { clientFinder } from './trust-proxy.js';
import type { HasLimiter, ProxyOptions, RateLimitInfo, ReplyOptions, WithLimit } from './types.js';

export { clientKey } from './address.js';
export type * from './types.js';

/** A request as the wrapped handler sees it. */
export type LimitedRequest<Request = IncomingMessage> = Request & {
  /** The decision of the last limiter that counted this request, or of one that refused it. */
  rateLimit?: RateLimitInfo;
};

interface NodeOptions<Request, Response>
  extends ReplyOptions<LimitedRequest<Request>, Response>,
    ProxyOptions {
  /**
   * Answers a request for which a callback or the limiter failed.
   * Default: a process warning and status 500.
   */
  onError?: (error: Error, request: LimitedRequest<Request>, response: Response) => void;
}

/** The options of `rateLimit` for `node:http`, or with its two types for `node:http2`. */
export type RateLimitOptions<Request = IncomingMessage, Response = ServerResponse> = WithLimit<
  NodeOptions<Request, Response>
>;

function warnAndAnswer(error: Error, _request: IncomingMessage, response: ServerResponse): void {
  warnOfError(error);
  if (!response.headersSent) {
    nodeReply.send(response, 500, 'Internal Server Error');
  } else if (!response.writableEnded) {
    response.destroy();
  }
}

function nodeFramework(trustProxy: ProxyOptions['trustProxy']): Framework<LimitedRequest, ServerResponse> {
  const source = nodeHeaders<LimitedRequest>((request) => request);
  const app = ({ socket }: LimitedRequest): object => (socket as { server?: object }).server ?? source;
  return {
    ...nodeReply,
    ...clientFinder(trustProxy, { ...source, app }),
    reportLate: (error) => warnOfError(error),
  };
}

/**
 * Wraps a `node:http` or `node:http2` handler in a rate limit. The handler finds the decision in
 * `request.rateLimit`.
 *
 * @example
 * createServer(rateLimit({ capacity: 100, rate: 10 }, handler));
 */
export function rateLimit<
  Request extends IncomingMessage | Http2ServerRequest = IncomingMessage,
  Response extends ServerResponse | Http2ServerResponse = ServerResponse,
  Given = unknown,
>(
  options: RateLimitOptions<Request, Response> & { limiter?: Given },
  handler: (request: LimitedRequest<Request>, response: Response) => unknown,
): ((request: Request, response: Response) => unknown) & HasLimiter<Given>;
// The compatibility API of HTTP/2 has all that is used here, under the same names.
export function rateLimit(
  options: RateLimitOptions,
  handler: (request: LimitedRequest, response: ServerResponse) => unknown,
): unknown {
  checkAdapterOptions(options, ['trustProxy', 'onError']);
  const { trustProxy, onError = warnAndAnswer } = options;
  checkCallback('onError', onError);
  if (typeof handler !== 'function') throw wrongType('handler', 'a function', handler);
  const guard = createGuard(nodeFramework(trustProxy), options);
  const limited = (request: IncomingMessage, response: ServerResponse): unknown =>
    runGuard(
      guard,
      request,
      response,
      () => handler(request, response),
      (error) => onError(error, request, response),
    );
  return withLimiter(limited, guard);
}
