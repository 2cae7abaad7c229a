import { windowAt } from '../core/calendar.js';
import { type Gate, PEEK, type Verdict } from '../core/gate.js';
import { isQuota } from '../core/limit.js';
import { after, type MaybeAsync } from '../core/maybe-async.js';

export interface Forecast {
  /** The least time that the cost must wait, if nothing changes and no other thread takes any tokens. */
  readonly waitMs: number;
  /** The peek that it rests on. */
  readonly verdict: Verdict;
}

/** How long `cost` must wait behind waiters who want `ahead` tokens. */
export function forecast(gate: Gate, ahead: number, cost: number): MaybeAsync<Forecast> {
  const rule = gate.rule();
  const { capacity, rate, per } = rule;
  const total = ahead + cost;
  const look = (tokens: number, extraMs: (verdict: Verdict) => number): MaybeAsync<Forecast> =>
    after(gate.decide(tokens, PEEK), (verdict) => ({ verdict, waitMs: verdict.waitMs + extraMs(verdict) }));
  // A pacer lets a call start as soon as the calls before it are paid off.
  if (rule.form === 'pacer') return look(cost, () => (cost > 0 ? (ahead * per) / rate : 0));
  if (cost === 0 || cost > capacity) return look(cost, () => 0);
  if (total <= capacity) return look(total, () => 0);
  if (!isQuota(rule)) return look(capacity, () => ((total - capacity) * per) / rate);
  // Every whole quota in the total takes one more window.
  const windows = Math.ceil(total / capacity) - 1;
  return look(Math.min(total - windows * capacity, capacity), ({ waitMs, resetAfterMs }) => {
    if (rule.form === 'rolling' || waitMs > 0) return windows * per;
    // The first of those windows may be nearly over. A quota that is still whole does not say when it ends.
    const now = gate.host.clock.wall();
    return (resetAfterMs || windowAt(rule, now).end - now) + (windows - 1) * per;
  });
}
