import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { parseList } from 'structured-headers';
import { expect, onTestFinished, vi } from 'vitest';

/** Starts a server on loopback, or at `path`, for the length of the test. Resolves with where it is. */
export async function listen(server, path) {
  await once(server.listen(path === undefined ? { host: '127.0.0.1', port: 0 } : { path }), 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections?.();
  });
  return path === undefined ? { host: '127.0.0.1', port: server.address().port } : { socketPath: path };
}

/** One request on a connection of its own. `from` is sent as `X-Forwarded-For`. */
export async function send(target, { from, headers, body, ...options } = {}) {
  const forwarded = from === undefined ? {} : { 'x-forwarded-for': from };
  const outgoing = request({ agent: false, ...target, ...options, headers: { ...forwarded, ...headers } });
  const [response] = await once(outgoing.end(body), 'response');
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

/** Sends requests one after another, and resolves with their statuses. */
export async function statuses(target, requests) {
  const list = typeof requests === 'number' ? Array.from({ length: requests }) : requests;
  const seen = [];
  for (const options of list) seen.push((await send(target, options)).status);
  return seen;
}

/** A structured-field list as `{ name: parameters }`. */
export function fields(header) {
  return Object.fromEntries(parseList(header).map(([name, values]) => [name, Object.fromEntries(values)]));
}

/** The `RateLimit` header as `{ name: { r, t } }`. The newest draft's `a` and `w` must say the same. */
export function standings(headers) {
  const items = Object.entries(fields(headers.ratelimit)).map(([name, { r, t, ...newest }]) => {
    expect(newest).toEqual({ a: r, w: t });
    return [name, { r, t }];
  });
  return Object.fromEntries(items);
}

/** Waits until `assertion` stops throwing. */
export function eventually(assertion) {
  return vi.waitFor(assertion, { timeout: 20_000, interval: 2 });
}

/** Collects this test's process warnings instead of printing them. */
export function captureWarnings() {
  const warnings = [];
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation((warning) => warnings.push(warning));
  onTestFinished(() => spy.mockRestore());
  return warnings;
}
