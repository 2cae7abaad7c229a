// Times the `node:http` middleware alone, on stand-ins for the request and the reply. A server's own cost varies
// by more than these cases differ.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { rateLimit } from 'atomic-bucket/http';
import { caseInput, caseResult } from '../lib/isolate.js';
import { timeCalls } from '../lib/time.js';
import { clientAddresses, deniedRanges, type Family } from './http-clients.js';

export interface MiddlewareCase {
  clients: Family;
  denyRanges: number;
}

const { clients, denyRanges } = caseInput<MiddlewareCase>();
const options = { capacity: 1e9, rate: 1e9, per: 3_600_000, trustProxy: 'loopback' };
const handler = rateLimit({ ...options, deny: deniedRanges(clients, denyRanges) }, () => true);
const socket = { remoteAddress: '127.0.0.1' };
// Read from bytes, so that each is a flat string, as a header from the network is.
const addresses = clientAddresses(clients).map((address) => Buffer.from(address).toString('latin1'));
const response = { headersSent: false, getHeader() {}, setHeader() {} } as unknown as ServerResponse;

const { ns, share } = await timeCalls({
  calls: addresses.length,
  run() {
    let admitted = 0;
    for (const address of addresses) {
      const request = { socket, headers: { 'x-forwarded-for': address } } as unknown as IncomingMessage;
      if (handler(request, response)) admitted++;
    }
    return admitted;
  },
});
if (share !== 1) throw new Error('Some requests were not admitted');
caseResult(ns);
