// The verbs that do not wait, once for every kind of gate. They are here because each concerns the waiters too.
import { checkAmount, checkBlock, checkPause } from '../core/checks.js';
import type { Adjustment, Attempt, Charge, Gate, Verdict } from '../core/gate.js';
import { after, gather, type MaybeAsync } from '../core/maybe-async.js';
import type { Decision } from '../core/types.js';
import { together } from './agenda.js';
import { allAllowed, allOrNone } from './all-or-none.js';
import { forecast } from './forecast.js';
import { LimiterQueues } from './limiter-queues.js';
import { countOutcome } from './outcomes.js';
import { wholeMs } from './refusals.js';

/** A verdict as the plain object that callers get. */
export function decisionOf({ allowed, remaining, retryAfterMs, resetAfterMs, degraded }: Verdict): Decision {
  const decision: Decision = { allowed, remaining, retryAfterMs, resetAfterMs };
  if (degraded) decision.degraded = true;
  return decision;
}

/** Adds this thread's waiters to a refusal's `retryAfterMs`. */
export function behindWaiters(gate: Gate, cost: number, verdict: Verdict): MaybeAsync<Verdict> {
  const ahead = verdict.allowed ? 0 : (LimiterQueues.find(gate)?.tokens ?? 0);
  if (ahead === 0) return verdict;
  return after(forecast(gate, ahead, cost), ({ waitMs }) => {
    const { reason, turnMs, moreAfterMs } = verdict;
    const retryAfterMs = Math.max(verdict.retryAfterMs, wholeMs(waitMs));
    return {
      ...decisionOf(verdict),
      retryAfterMs,
      reason,
      waitMs: verdict.waitMs,
      turnMs,
      moreAfterMs,
      undo() {},
    };
  });
}

function concludeOne(gate: Gate, cost: number, attempt: Attempt, verdict: Verdict): MaybeAsync<Verdict> {
  if (attempt.takes) gate.host.count(verdict.allowed, verdict.degraded === true);
  return verdict.allowed ? verdict : behindWaiters(gate, cost, verdict);
}

/** Judges a checked cost on one gate. A take is counted in `stats()`. */
export function decideOne(gate: Gate, cost: number, attempt: Attempt): MaybeAsync<Verdict> {
  const outcome = gate.decide(cost, attempt);
  if (gate.host.store === undefined) return concludeOne(gate, cost, attempt, outcome as Verdict);
  return after(outcome, (verdict) => concludeOne(gate, cost, attempt, verdict));
}

function conclude({ gates, costs }: Charge, attempt: Attempt, verdicts: Verdict[]): MaybeAsync<Verdict[]> {
  if (attempt.takes) countOutcome(gates, verdicts);
  if (allAllowed(verdicts) || !gates.some(({ host }) => host.queues?.waiting)) return verdicts;
  return gather(verdicts.map((verdict, index) => behindWaiters(gates[index], costs[index], verdict)));
}

/** Judges a charge, all or nothing, with a verdict for each gate. A take is counted in `stats()`. */
export function decide(charge: Charge, attempt: Attempt): MaybeAsync<Verdict[]> {
  const outcome = allOrNone(charge, attempt);
  if (Array.isArray(outcome)) return conclude(charge, attempt, outcome);
  return after(outcome, (verdicts) => conclude(charge, attempt, verdicts));
}

/** Checks the amount of an adjustment, and returns it. */
export function checkAdjustment(verb: Adjustment, amount: number): number {
  if (verb === 'pause') return checkPause(amount);
  return verb === 'block' ? checkBlock('ms', amount) : checkAmount('cost', amount);
}

/** Changes a gate, and has the key's waiters follow. Gives false if a remote store was away. */
export function adjust(gate: Gate, verb: Adjustment, amount: number): MaybeAsync<boolean> {
  const outcome = gate.adjust(verb, checkAdjustment(verb, amount));
  // A store runs calls in order, so the waiters need not wait for its answer.
  const isStop = (verb === 'pause' || verb === 'block') && amount > 0;
  (gate.host.queues as LimiterQueues | undefined)?.wake(gate.key, isStop);
  return outcome;
}

/** Undoes a take at its caller's wish, and lets waiters have the tokens. */
export function giveBack({ gates }: Charge, verdicts: readonly Verdict[]): MaybeAsync<unknown> {
  const outcomes = verdicts.map((verdict) => verdict.undo(true));
  together(() => {
    for (const { host, key } of gates) host.queues?.wake(key);
  });
  return gather(outcomes);
}
