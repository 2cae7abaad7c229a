// What Hono and web handlers share: they see a `Request` and a `Response`, and perhaps no socket.
import type { Connection } from './framework.js';
import { HEADER_NAMES } from './headers.js';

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

/** After an upgrade to a WebSocket, Bun's handlers return nothing, and Deno's a 101 that cannot be changed. */
export function takesHeaders(value: unknown): value is Response {
  return isResponse(value) && value.status >= 200;
}

function setAll(response: Response, headers: Record<string, string>): Response {
  for (const name in headers) response.headers.set(name, headers[name]);
  return response;
}

/** The request whose headers each response has been given. */
const owners = new WeakMap<Response, Request>();

/**
 * A response with no body can be returned many times, and must not gather the headers of every client. Asking
 * for its `body` would tell, but on Bun that turns text into a stream, and loses its content type.
 */
export function unshared(response: Response, request: Request): Response {
  const owner = owners.get(response);
  if (owner === undefined) owners.set(response, request);
  if (owner === undefined || owner === request) return response;
  const copy = new Response(response.body, response);
  for (const name of HEADER_NAMES) copy.headers.delete(name);
  return copy;
}

/** Gives `response` with the headers set, or a copy of it. */
export function withHeaders(response: Response, headers: Record<string, string>): Response {
  try {
    return setAll(response, headers);
  } catch {
    // The headers of a redirect, or of what `fetch` returns, cannot be changed. Only trying shows that.
    return setAll(new Response(response.body, response), headers);
  }
}
