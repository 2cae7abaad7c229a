// Noticing a proxy setting under which all clients share one key, or each can choose its own.
import type { IncomingMessage } from 'node:http';
import type { ProxySetting } from './framework.js';

export function untrusted(setting: string): string {
  return (
    'A request has a forwarded header, which is ignored because no proxy is trusted. If this server is ' +
    `behind a proxy, all its clients share one rate limit until the proxy is named in ${setting}.`
  );
}

export function overtrusted(setting: string, remedy: string): string {
  return `${setting} believes any X-Forwarded-For, so a client can choose its own rate limit key. ${remedy}`;
}

function unread(header: string): string {
  return (
    `A request names its client in ${header}, but only X-Forwarded-For is read. All the clients of this ` +
    'proxy share one rate limit until it sends X-Forwarded-For.'
  );
}

/** The part of a `ProxySetting` that is read from Node's own request. */
export function nodeHeaders<Request>(
  incoming: (request: Request) => IncomingMessage,
): Pick<ProxySetting<Request>, 'header' | 'peer'> {
  return {
    header: (request, name) => incoming(request).headers[name],
    peer: (request) => incoming(request).socket?.remoteAddress,
  };
}

const warnedApps = new WeakSet<object>();

/**
 * Gives a function to call with each request and the address found for it. If the middleware has a `key`, that
 * may well read `Forwarded` or `X-Real-IP` itself, so only `X-Forwarded-For` draws a warning.
 */
export function proxyWatcher<Request>(
  proxy: ProxySetting<Request> | undefined,
  hasKey: boolean,
): (request: Request, reported: string | undefined) => void {
  if (proxy === undefined) return () => {};
  let isSettled = false;

  const settle = (request: Request, otherwise?: string): void => {
    isSettled = true;
    const fault = proxy.fault(request) ?? otherwise;
    if (fault === undefined || warnedApps.has(proxy.app(request))) return;
    warnedApps.add(proxy.app(request));
    process.emitWarning(fault, { code: 'ATOMIC_BUCKET_PROXY' });
  };

  const otherHeader = (request: Request): string | undefined => {
    if (proxy.header(request, 'forwarded') !== undefined) return 'Forwarded';
    return proxy.header(request, 'x-real-ip') === undefined ? undefined : 'X-Real-IP';
  };

  return (request, reported) => {
    if (isSettled) return;
    if (proxy.header(request, 'x-forwarded-for') !== undefined) return settle(request);
    const other = hasKey ? undefined : otherHeader(request);
    // An app that has found some other address than the socket's reads that header in a way of its own.
    if (other !== undefined && reported === proxy.peer(request)) settle(request, unread(other));
  };
}
