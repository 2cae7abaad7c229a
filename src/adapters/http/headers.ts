import { outOfRange, wrongType } from '../../core/checks.js';
import type { Decision, Limit } from '../../core/types.js';
import type { HeaderAccess } from './framework.js';

export type HeaderWriter<Reply> = (reply: Reply, limit: Limit, decision: Decision) => void;

const LARGEST_FIELD_INTEGER = 999_999_999_999_999;
/** Keeps a quotient that is whole in decimal from being rounded up for an error in its last bit. */
const ROUNDING_SLACK = 1 - 1e-15;

/** Rounded down, and no more than a structured field can hold. */
function whole(value: number): number {
  return Math.min(Math.floor(value), LARGEST_FIELD_INTEGER);
}

function seconds(ms: number): number {
  return whole(Math.ceil(ms / 1000));
}

/** The value of `Retry-After`; `undefined` if the request was admitted or never can be. */
export function retryAfterSeconds({ allowed, retryAfterMs }: Decision): number | undefined {
  return allowed || retryAfterMs === Infinity ? undefined : Math.max(1, seconds(retryAfterMs));
}

function resetSeconds(decision: Decision): number {
  return retryAfterSeconds(decision) ?? seconds(decision.resetAfterMs);
}

function quote(name: unknown): string {
  if (typeof name !== 'string') throw wrongType('name', 'a string', name);
  if (!/^[ -~]+$/.test(name)) throw outOfRange('name', 'printable ASCII, as a header requires', name);
  return `"${name.replace(/["\\]/g, '\\$&')}"`;
}

/** `RateLimit` and `RateLimit-Policy`, as in revision 10 of the IETF draft. Stacked limiters append. */
function standardWriter<Reply>(access: HeaderAccess<Reply>, name: string | undefined): HeaderWriter<Reply> {
  const first = name ?? '"default"';
  let last = { capacity: 0, rate: 0, per: 0, policy: '', header: '' };
  return (reply, { capacity, rate, per }, decision) => {
    if (capacity !== last.capacity || rate !== last.rate || per !== last.per) {
      const fillSeconds = Math.max(1, seconds(((capacity * per) / rate) * ROUNDING_SLACK));
      const policy = `;q=${whole(capacity)};w=${fillSeconds}`;
      last = { capacity, rate, per, policy, header: first + policy };
    }
    const state = `;r=${whole(decision.remaining)};t=${resetSeconds(decision)}`;
    const earlier = access.getHeader(reply, 'ratelimit');
    if (earlier === undefined) {
      access.setHeader(reply, 'ratelimit-policy', last.header);
      access.setHeader(reply, 'ratelimit', first + state);
      return;
    }
    // A client pairs the two headers by name, so unnamed policies are numbered.
    const label = name ?? `"default-${String(earlier).split(',').length + 1}"`;
    const policies = access.getHeader(reply, 'ratelimit-policy');
    access.setHeader(reply, 'ratelimit-policy', (policies ? `${policies}, ` : '') + label + last.policy);
    access.setHeader(reply, 'ratelimit', `${earlier}, ${label}${state}`);
  };
}

/** `X-RateLimit-*` has room for one limit: that which refused, or else that with the least left. */
function legacyWriter<Reply>(access: HeaderAccess<Reply>): HeaderWriter<Reply> {
  return (reply, limit, decision) => {
    const earlier = access.getHeader(reply, 'x-ratelimit-remaining');
    if (earlier !== undefined && decision.allowed && Number(earlier) < decision.remaining) return;
    const waitMs = retryAfterSeconds(decision) === undefined ? decision.resetAfterMs : decision.retryAfterMs;
    access.setHeader(reply, 'x-ratelimit-limit', `${whole(limit.capacity)}`);
    access.setHeader(reply, 'x-ratelimit-remaining', `${whole(decision.remaining)}`);
    access.setHeader(reply, 'x-ratelimit-reset', `${seconds(Date.now() + waitMs)}`);
  };
}

/** Checks the `headers` and `name` options, and gives the writers they ask for. */
export function headerWriters<Reply>(
  access: HeaderAccess<Reply>,
  style: unknown = 'standard',
  name?: unknown,
): HeaderWriter<Reply>[] {
  const standard = standardWriter(access, name === undefined ? undefined : quote(name));
  if (style === 'standard') return [standard];
  if (style === 'legacy') return [legacyWriter(access)];
  if (style === 'both') return [standard, legacyWriter(access)];
  if (style === false) return [];
  const expected = "'standard', 'legacy', 'both' or false";
  throw (typeof style === 'string' ? outOfRange : wrongType)('headers', expected, style);
}
