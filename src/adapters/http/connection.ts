import type { IncomingMessage, ServerResponse } from 'node:http';

/** How a request ends. */
export interface Connection {
  /** A signal that is aborted once nobody waits for the reply. */
  abandoned(): AbortSignal;
  /** Calls `listener` if the whole reply is sent. */
  onFinished(listener: () => void): void;
}

export function nodeConnection(request: IncomingMessage, response: ServerResponse): Connection {
  // Read now: undici and `pipeline` may clear `request.socket` when they are done with the body.
  const socket = request.socket ?? response.socket;
  // An HTTP/2 request's `socket` stands for its stream, which is destroyed after a good reply too.
  const hungUp = (): boolean => (request.httpVersionMajor === 2 ? request.aborted : socket?.destroyed);
  return {
    abandoned() {
      if (hungUp()) return AbortSignal.abort();
      const controller = new AbortController();
      response.once('close', () => controller.abort('closed'));
      // A pipelined response has no socket yet, so only its request hears of a hang-up.
      request.once('close', () => hungUp() && controller.abort('closed'));
      return controller.signal;
    },
    onFinished(listener) {
      // 'finish' also follows a write that failed, and the reset of an HTTP/2 stream.
      response.once('finish', () => hungUp() || listener());
    },
  };
}
