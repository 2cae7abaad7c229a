// Summing up the verdicts of a request's limits for its handler.
import { jointDecision } from '../../compose/joint-decision.js';
import type { Gate, Verdict } from '../../core/gate.js';
import type { Key } from '../../core/types.js';
import type { RateLimitInfo } from './types.js';

/**
 * The whole tokens that a client can spend now. A blocked key keeps its tokens, but cannot spend them. A pacer
 * admits any cost, which shows as endless tokens, but it never has any to spare.
 */
export function spendable({ allowed, reason, remaining }: Verdict): number {
  if (remaining === Infinity) return 0;
  return allowed || reason === 'short' || reason === 'never' ? remaining : 0;
}

/** The limit that speaks for all: of those that refused, the one with the longest wait; else the emptiest. */
export function tightest(verdicts: readonly Verdict[]): number {
  let chosen = 0;
  for (let index = 1; index < verdicts.length; index++) {
    const longer = verdicts[index].retryAfterMs - verdicts[chosen].retryAfterMs;
    if (longer > 0 || (longer === 0 && verdicts[index].remaining < verdicts[chosen].remaining))
      chosen = index;
  }
  return chosen;
}

/** The `limiter` option may give a bucket of some other key than the request's. */
function chargedKey(gates: readonly Gate[], key: Key | undefined): Key | undefined {
  let other: Key | undefined;
  for (const gate of gates) {
    if (gate.key === key) return key;
    if (gate.key !== '') other ??= gate.key;
  }
  return other ?? key;
}

export function infoOf(
  gates: readonly Gate[],
  verdicts: readonly Verdict[],
  key: Key | undefined,
): RateLimitInfo {
  const joint = gates.length === 1 ? undefined : jointDecision(gates, verdicts);
  const { allowed, remaining, retryAfterMs, resetAfterMs, degraded } = joint ?? verdicts[0];
  const limit = gates[verdicts.findIndex((verdict) => verdict.remaining === remaining)].rule().capacity;
  const used = Math.floor(limit) > remaining ? Math.floor(limit) - remaining : 0;
  // Field by field, since a spread costs as much as the decision did.
  const info: RateLimitInfo = {
    key: chargedKey(gates, key),
    allowed,
    limit,
    used,
    remaining,
    retryAfterMs,
    resetAfterMs,
  };
  if (joint !== undefined) info.limits = joint.limits;
  if (degraded) info.degraded = degraded;
  return info;
}
