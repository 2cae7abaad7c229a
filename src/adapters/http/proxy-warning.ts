import type { IncomingMessage } from 'node:http';

export function isForwarded({ headers }: IncomingMessage): boolean {
  return headers['x-forwarded-for'] !== undefined || headers.forwarded !== undefined;
}

export function untrusted(setting: string): string {
  return (
    'A request has a forwarded header, which is ignored because no proxy is trusted. If this server is ' +
    `behind a proxy, all its clients share one rate limit until the proxy is named in ${setting}.`
  );
}

export function overtrusted(setting: string, remedy: string): string {
  return `${setting} believes any X-Forwarded-For, so a client can choose its own rate limit key. ${remedy}`;
}

export function warnOfProxy(fault: string | undefined): void {
  if (fault !== undefined) process.emitWarning(fault, { code: 'ATOMIC_BUCKET_PROXY' });
}
