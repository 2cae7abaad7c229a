// The `trustProxy` option, for the adapters whose framework has no proxy setting.
import { isIPv4 } from 'node:net';
import { wrongType } from '../../core/checks.js';
import { ipv4Bits, parseClientAddress, withoutPort } from './address.js';
import { AddressSet } from './address-set.js';
import type { Framework, ProxySetting } from './framework.js';
import { untrusted } from './proxy-warning.js';
import type { ProxyOptions } from './types.js';

type Trust = (address: string | undefined, hop: number) => boolean;

/** The names that Express and Fastify know too. */
const NAMED_RANGES = new Map([
  ['loopback', ['127.0.0.0/8', '::1']],
  ['linklocal', ['169.254.0.0/16', 'fe80::/10']],
  ['uniquelocal', ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', 'fc00::/7']],
]);

const EXPECTED = "the proxies' addresses or ranges, such as 'loopback', or a function";

/** Turns `10.0.0.0/255.0.0.0` into `10.0.0.0/8`. */
function withPrefixLength(entry: string): string {
  return entry.replace(/(?<=\/)[\d.]+$/, (mask) => {
    const ones = isIPv4(mask) && /^(1+)0*$/.exec(ipv4Bits(mask).toString(2).padStart(32, '0'));
    return ones ? `${ones[1].length}` : mask;
  });
}

function compile(trustProxy: NonNullable<ProxyOptions['trustProxy']>): Trust {
  if (typeof trustProxy === 'function') {
    return (address, hop) => trustProxy((address && withoutPort(address)) as string, hop);
  }
  const lists: unknown[] = [trustProxy].flat();
  if (!lists.every((list) => typeof list === 'string')) throw wrongType('trustProxy', EXPECTED, trustProxy);
  const entries = lists.flatMap((list) => list.split(',')).map((entry) => entry.trim());
  if (entries.some((entry) => entry === '' || /\/0+$/.test(entry))) {
    throw new RangeError(`trustProxy must be ${EXPECTED}. An empty entry or a /0 range names no proxy`);
  }
  const ranges = entries.flatMap((entry) => NAMED_RANGES.get(entry) ?? withPrefixLength(entry));
  const proxies = new AddressSet('trustProxy', ranges);
  return (text) => {
    const address = parseClientAddress(text);
    return address !== undefined && proxies.has(address);
  };
}

/** Each proxy appends the address of its own peer, so the client is the last entry that is no trusted proxy. */
function findClient(peer: string | undefined, forwardedFor: string, trusts: Trust): string | undefined {
  let client = peer;
  let hop = 0;
  for (let end = forwardedFor.length; end > 0; ) {
    const comma = forwardedFor.lastIndexOf(',', end - 1);
    const entry = forwardedFor.slice(comma + 1, end).trim();
    end = comma;
    if (entry === '') continue;
    if (!trusts(client, hop++)) break;
    client = entry;
  }
  return client;
}

/** Finds the client of a request, given where to read its socket's peer and its headers. */
export function clientFinder<Request>(
  trustProxy: ProxyOptions['trustProxy'],
  source: Omit<ProxySetting<Request>, 'fault'>,
): Pick<Framework<Request, unknown>, 'address' | 'proxy'> {
  const { peer, header } = source;
  if (trustProxy === false) return { address: peer, proxy: undefined };
  if (trustProxy === undefined) {
    return { address: peer, proxy: { ...source, fault: () => untrusted('the trustProxy option') } };
  }
  const trusts = compile(trustProxy);
  return {
    address: (request) => findClient(peer(request), `${header(request, 'x-forwarded-for') ?? ''}`, trusts),
    proxy: { ...source, fault: () => undefined },
  };
}
