export type Family = 'ipv4' | 'ipv6';

const CLIENTS = 10_000;

/** 10,000 addresses, each with a key of its own, in a scattered order. */
export function clientAddresses(family: Family): string[] {
  return Array.from({ length: CLIENTS }, (_, index) => {
    const client = (index * 7919) % CLIENTS;
    const [network, one, other] = [client, 4096 + client, 65_535 - client].map((group) => group.toString(16));
    if (family === 'ipv4') return `10.${client >> 8}.${client & 255}.200`;
    return `2001:db8:${network}:1a2b:${one}:8d3e:fe21:${other}`;
  });
}

/** Ranges of one family. No two merge, and the clients' addresses lie between them. */
export function deniedRanges(family: Family, count: number): string[] {
  return Array.from({ length: count }, (_, index) =>
    family === 'ipv4' ? `10.${index >> 8}.${index & 255}.0/25` : `2001:db8:${index.toString(16)}:ff00::/56`,
  );
}
