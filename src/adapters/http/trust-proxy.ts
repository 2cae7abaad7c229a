import type { IncomingMessage } from 'node:http';
import proxyAddr from 'proxy-addr';
import { wrongType } from '../../core/checks.js';
import { withoutPort } from './address.js';
import { untrusted } from './proxy-warning.js';
import type { ProxyOptions } from './types.js';

interface ClientFinder {
  address(request: IncomingMessage): string | undefined;
  proxyFault(): string | undefined;
}

function compile(trustProxy: ProxyOptions['trustProxy']): (address: string, hop: number) => boolean {
  if (typeof trustProxy === 'function') return trustProxy;
  const expected = "the proxies' addresses or ranges, such as 'loopback', or a function";
  const entries: unknown[] = [trustProxy].flat();
  if (!entries.every((entry) => typeof entry === 'string'))
    throw wrongType('trustProxy', expected, trustProxy);
  try {
    return proxyAddr.compile(entries.flatMap((entry) => entry.split(',')).map((entry) => entry.trim()));
  } catch (error) {
    throw new RangeError(`trustProxy must be ${expected}; ${(error as Error).message}`);
  }
}

/** Finds the client for the adapters whose framework has no proxy setting. */
export function clientFinder(trustProxy: ProxyOptions['trustProxy']): ClientFinder {
  if (trustProxy === undefined || trustProxy === false) {
    return {
      address: (request) => request.socket.remoteAddress,
      proxyFault: () => (trustProxy === false ? undefined : untrusted('the trustProxy option')),
    };
  }
  const trusts = compile(trustProxy);
  return {
    address: (request) => proxyAddr(request, (address, hop) => trusts(address && withoutPort(address), hop)),
    proxyFault: () => undefined,
  };
}
