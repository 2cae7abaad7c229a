// The part of a `Framework` that is the same wherever the request and the reply are Node's own.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { after, type MaybeAsync } from '../../core/maybe-async.js';
import { nodeConnection } from './connection.js';
import { warn } from './errors.js';
import type { Progress } from './framework.js';
import type { RateLimitInfo } from './types.js';

type NodeRequest = IncomingMessage & { rateLimit?: RateLimitInfo };

/** How long `onLimited` has to begin a reply from a callback, as `res.render` does, after it has returned. */
const CALLBACK_GRACE_MS = 250;

/** The methods that throw, or emit an error, once a reply has been sent. */
const WRITING_METHODS = ['setHeader', 'appendHeader', 'removeHeader', 'writeHead', 'write', 'end'];

export function progressOf(response: ServerResponse): Progress {
  if (!response.headersSent) return 'open';
  return response.writableEnded ? 'ended' : 'started';
}

/**
 * Calls `sendDefault` unless `onLimited` begins a reply soon. Nothing tells a callback that only logs from
 * one that will reply from a timer, so this waits a moment for the second kind.
 */
export function sendUnlessAnswered(response: ServerResponse, sendDefault: () => void): void {
  if (response.headersSent || response.destroyed) return;
  const timer = setTimeout(() => response.headersSent || sendDefault(), CALLBACK_GRACE_MS);
  response.once('close', () => clearTimeout(timer));
}

/** A write to a finished reply would throw inside the user's callback, and end the process. */
function ignoreLateWrites(response: ServerResponse): void {
  let hasWarned = false;
  function ignore(): ServerResponse {
    if (!hasWarned) {
      warn('onLimited replied after the default refusal was sent. Have it return a promise of its reply.');
    }
    hasWarned = true;
    return response;
  }
  for (const method of WRITING_METHODS) Object.assign(response, { [method]: ignore });
}

function runOnLimited(
  response: ServerResponse,
  onLimited: () => unknown,
  sendDefault: () => void,
): MaybeAsync<unknown> {
  const listeners = response.listenerCount('finish');
  return after(onLimited(), () => {
    // `pipe` and `sendFile` listen for the end of the reply that they are going to write.
    if (response.listenerCount('finish') > listeners) return;
    sendUnlessAnswered(response, () => {
      sendDefault();
      // Middleware such as compression goes on writing after `end` has returned.
      response.once('finish', () => ignoreLateWrites(response));
    });
  });
}

export const nodeReply = {
  connection: nodeConnection,
  exposed: (request: NodeRequest): RateLimitInfo | undefined => request.rateLimit,
  expose(request: NodeRequest, info: RateLimitInfo): void {
    request.rateLimit = info;
  },
  getHeader: (response: ServerResponse, name: string): unknown => response.getHeader(name),
  setHeader(response: ServerResponse, name: string, value: string): void {
    response.setHeader(name, value);
  },
  progress: progressOf,
  setStatus(response: ServerResponse, status: number): void {
    response.statusCode = status;
  },
  send(response: ServerResponse, status: number, message: string): void {
    response.setHeader('content-type', 'text/plain; charset=utf-8');
    response.statusCode = status;
    response.end(message);
  },
  runOnLimited,
};
