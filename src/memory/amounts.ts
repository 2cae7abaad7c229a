// A rule as the kernel takes it.
import { FIXED, LINE, ROLLING } from '../../assembly/contract.js';
import { isQuota, type Rule } from '../core/limit.js';
import { checkFits, stepsPerToken } from '../core/steps.js';
import type { Limit } from '../core/types.js';
import { slopeOf } from '../kernel/slope.js';

/** The kernel's number for the form of a limiter's own rule. */
export function kernelForm({ form }: Rule): number {
  return form === 'fixed' ? FIXED : form === 'rolling' ? ROLLING : LINE;
}

/** A pacer holds no tokens, so one token sizes its steps. */
function sizeOf(rule: Rule): Limit {
  return rule.form === 'pacer' ? { ...rule, capacity: 1 } : rule;
}

/** Steps a token. A quota has steps of a fixed size, and does not use this. */
export function scaleOf(rule: Rule): number {
  return isQuota(rule) ? 1 : stepsPerToken(sizeOf(rule));
}

/** The arguments of `prepareLimit` and `proposeLimit`. Throws if the rule does not fit the limiter's steps. */
export function amountsOf(rule: Rule, scale: number): [number, number, number, number, bigint, number] {
  const [slopeLow, slopeHigh] = isQuota(rule) ? [0n, 0] : slopeOf(rule, checkFits(sizeOf(rule), scale));
  return [rule.capacity, rule.rate, rule.per, rule.blockMs, slopeLow, slopeHigh];
}
