// What Hono and web handlers share: they see a `Request` and a `Response`, and perhaps no socket.
import type { Connection } from './framework.js';

/** With no socket, a reply is finished when the handler returns it. `onReturn` registers a listener for that. */
export function fetchConnection(request: Request, onReturn: (listener: () => void) => void): Connection {
  return {
    isGone: () => request.signal.aborted,
    drop() {},
    abandoned: () => request.signal,
    onFinished: (listener) => onReturn(() => request.signal.aborted || listener()),
  };
}

/** By its shape, because servers such as `@hono/node-server` replace the global class. */
export function isResponse(value: unknown): value is Response {
  return typeof (value as Partial<Response> | null | undefined)?.headers?.get === 'function';
}
