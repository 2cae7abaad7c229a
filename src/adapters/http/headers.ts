// The headers that tell a client where it stands.
import { outOfRange, wrongType } from '../../core/checks.js';
import type { Gate, Verdict } from '../../core/gate.js';
import type { Rule } from '../../core/limit.js';
import type { Decision } from '../../core/types.js';
import type { HeaderAccess } from './framework.js';
import { spendable, tightest } from './info.js';
import { LARGEST_FIELD_INTEGER, policyOf } from './policy.js';

export type HeaderWriter<Reply> = (
  reply: Reply,
  gates: readonly Gate[],
  verdicts: readonly Verdict[],
) => void;

/** Every header that a limiter may set. */
export const HEADER_NAMES = [
  'ratelimit',
  'ratelimit-policy',
  'x-ratelimit-limit',
  'x-ratelimit-remaining',
  'x-ratelimit-reset',
  'retry-after',
];

/** One member of a structured-field list. The first group is its name if that is quoted, the second if not. */
const LIST_MEMBER = /\s*(?:("(?:[^"\\]|\\.)*")|([^\s;,"]+))(?:"(?:[^"\\]|\\.)*"|[^,"])*/g;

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

/** A name as a structured-field string. That holds printable ASCII only, so the rest is percent-encoded. */
function quote(name: string): string {
  if (/^[\w -]*$/.test(name)) return `"${name}"`;
  const printable = name.replace(/[^ -~]+/g, (run) => encodeURIComponent(run.toWellFormed()));
  return `"${printable.replace(/["\\]/g, '\\$&')}"`;
}

function checkName(name: unknown): string | undefined {
  if (name === undefined) return name;
  if (typeof name !== 'string') throw wrongType('name', 'a string', name);
  if (!/^[ -~]+$/.test(name)) throw outOfRange('name', 'printable ASCII, as a header requires', name);
  return name;
}

/** The names in an existing header, quoted and in lower case. */
function namesIn(header: string): string[] {
  return Array.from(header.matchAll(LIST_MEMBER), ([, quoted, bare]) =>
    (quoted ?? `"${bare}"`).toLowerCase(),
  );
}

/**
 * Clients pair the two headers by name, and ignore its case. So an item whose name is taken, or that has none
 * and is not the first, is numbered by its place. Adds the label to `taken`.
 */
function uniqueLabel(name: string | undefined, taken: string[]): string {
  let place = taken.length + 1;
  let label = quote(name ?? (place === 1 ? 'default' : `default-${place++}`));
  while (taken.includes(label.toLowerCase())) label = quote(`${name ?? 'default'}-${place++}`);
  taken.push(label.toLowerCase());
  return label;
}

/**
 * The tokens left, and the seconds until there are more. Revisions 8 to 11 of the IETF draft call them `r` and
 * `t`, and revision 12 `a` and `w`. Each has clients ignore parameters that they do not know, so both are sent.
 */
function standing(verdict: Verdict): string {
  const left = whole(spendable(verdict));
  if (left === 0 && verdict.retryAfterMs === Infinity) return ';r=0;a=0';
  const wait = retryAfterSeconds(verdict) ?? seconds(verdict.moreAfterMs);
  return `;r=${left};t=${wait};a=${left};w=${wait}`;
}

function describePolicy(rule: Rule): string {
  const { q, w } = policyOf(rule);
  return `;q=${q};w=${w}`;
}

function append(list: unknown, item: string): string {
  return list ? `${list}, ${item}` : item;
}

/** `RateLimit` and `RateLimit-Policy`, with an item for each limit. Stacked limiters append. */
function standardWriter<Reply>(access: HeaderAccess<Reply>, name: string | undefined): HeaderWriter<Reply> {
  // The name of a remote limiter tells its keys apart in the store, and is not for clients.
  const loneName = (gate: Gate, rule: Rule): string | undefined =>
    name ?? (gate.host.store !== undefined && gate.limitId === '' ? undefined : rule.name);
  let last: { rule?: Rule; label: string; policy: string } = { label: '', policy: '' };

  return (reply, gates, verdicts) => {
    const earlier = access.getHeader(reply, 'ratelimit');
    if (earlier === undefined && gates.length === 1) {
      const rule = gates[0].rule();
      if (rule !== last.rule) {
        const label = quote(loneName(gates[0], rule) ?? 'default');
        last = { rule, label, policy: label + describePolicy(rule) };
      }
      access.setHeader(reply, 'ratelimit-policy', last.policy);
      access.setHeader(reply, 'ratelimit', last.label + standing(verdicts[0]));
      return;
    }
    const taken = earlier === undefined ? [] : namesIn(`${earlier}`);
    let policies = access.getHeader(reply, 'ratelimit-policy');
    let standings = earlier;
    for (let index = 0; index < gates.length; index++) {
      const rule = gates[index].rule();
      const label = uniqueLabel(gates.length === 1 ? loneName(gates[0], rule) : (rule.name ?? name), taken);
      policies = append(policies, label + describePolicy(rule));
      standings = append(standings, label + standing(verdicts[index]));
    }
    access.setHeader(reply, 'ratelimit-policy', policies as string);
    access.setHeader(reply, 'ratelimit', standings as string);
  };
}

/** `X-RateLimit-*` has room for one limit: that which refused, or else that with the least left. */
function legacyWriter<Reply>(access: HeaderAccess<Reply>): HeaderWriter<Reply> {
  return (reply, gates, verdicts) => {
    const index = tightest(verdicts);
    const verdict = verdicts[index];
    const earlier = access.getHeader(reply, 'x-ratelimit-remaining');
    if (earlier !== undefined && verdict.allowed) {
      if (Number(earlier) < verdict.remaining || access.getHeader(reply, 'retry-after') !== undefined) return;
    }
    const waitMs = retryAfterSeconds(verdict) === undefined ? verdict.resetAfterMs : verdict.retryAfterMs;
    access.setHeader(reply, 'x-ratelimit-limit', `${whole(gates[index].rule().capacity)}`);
    access.setHeader(reply, 'x-ratelimit-remaining', `${whole(spendable(verdict))}`);
    access.setHeader(reply, 'x-ratelimit-reset', `${seconds(Date.now() + waitMs)}`);
  };
}

/** Checks the `headers` and `name` options, and gives the writer that they ask for. */
export function headerWriter<Reply>(
  access: HeaderAccess<Reply>,
  style: unknown = 'standard',
  name?: unknown,
): HeaderWriter<Reply> {
  const standard = standardWriter(access, checkName(name));
  const legacy = legacyWriter(access);
  if (style === 'standard') return standard;
  if (style === 'legacy') return legacy;
  if (style === false) return () => {};
  if (style === 'both') {
    return (reply, gates, verdicts) => {
      standard(reply, gates, verdicts);
      legacy(reply, gates, verdicts);
    };
  }
  const expected = "'standard', 'legacy', 'both' or false";
  throw (typeof style === 'string' ? outOfRange : wrongType)('headers', expected, style);
}
