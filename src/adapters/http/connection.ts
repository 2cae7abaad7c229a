// Following the connection of a request to one of Node's own servers.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Connection } from './framework.js';

/** How much of a queued request's body is held in memory, so that a hang-up behind it can be seen. */
const READ_AHEAD_BYTES = 256 * 1024;

/**
 * Node stops reading a socket when 16 or 64 KB of a body lie unread, and so misses the close that follows
 * them. Asking a stream for more than it holds takes nothing from it, but raises that threshold.
 */
function readAhead(request: IncomingMessage, response: ServerResponse): void {
  const isUnread = (): boolean => request.readableFlowing === null;
  const isArriving = request.httpVersionMajor === 1 && request.complete === false;
  if (!isArriving || !isUnread() || request.readableLength >= READ_AHEAD_BYTES) return;
  request.read(READ_AHEAD_BYTES);
  // Node discards a body that nobody has asked for, to reach the next request. This one has been asked for.
  response.once('finish', () => isUnread() && request.resume());
}

export function nodeConnection(request: IncomingMessage, response: ServerResponse): Connection {
  // Read now: undici and `pipeline` may clear `request.socket` when they are done with the body.
  const socket = request.socket ?? response.socket;
  // An HTTP/2 request's `socket` stands for its stream, which is destroyed after a good reply too.
  const hungUp = (): boolean => (request.httpVersionMajor === 2 ? request.aborted : socket?.destroyed);
  return {
    // A TCP socket loses its peer's address as soon as it is reset, before Node hears of that. A Unix socket
    // has an address at neither end.
    isGone: () => hungUp() || (socket?.remoteAddress === undefined && socket?.localAddress !== undefined),
    drop: () => socket?.destroy(),
    abandoned() {
      if (hungUp()) return AbortSignal.abort();
      const controller = new AbortController();
      response.once('close', () => controller.abort('closed'));
      // A pipelined response has no socket yet, so only its request hears of a hang-up.
      request.once('close', () => hungUp() && controller.abort('closed'));
      readAhead(request, response);
      return controller.signal;
    },
    onFinished(listener) {
      // 'finish' also follows a write that failed, and the reset of an HTTP/2 stream.
      response.once('finish', () => hungUp() || listener());
    },
  };
}
