import type { Gate, Verdict } from '../core/gate.js';
import type { JointDecision, LimitDecision } from '../core/types.js';

/** The least `remaining` and the longest times, and each gate's own answer. */
export function jointDecision(gates: readonly Gate[], verdicts: readonly Verdict[]): JointDecision {
  const limits = new Array<LimitDecision>(verdicts.length);
  const joint: JointDecision = {
    allowed: true,
    remaining: Infinity,
    retryAfterMs: 0,
    resetAfterMs: 0,
    limits,
  };
  for (let index = 0; index < verdicts.length; index++) {
    const { allowed, remaining, retryAfterMs, resetAfterMs, degraded } = verdicts[index];
    limits[index] = { name: gates[index].rule().name, allowed, remaining, retryAfterMs, resetAfterMs };
    joint.allowed &&= allowed;
    joint.remaining = Math.min(joint.remaining, remaining);
    joint.retryAfterMs = Math.max(joint.retryAfterMs, retryAfterMs);
    joint.resetAfterMs = Math.max(joint.resetAfterMs, resetAfterMs);
    if (degraded) joint.degraded = true;
  }
  return joint;
}
