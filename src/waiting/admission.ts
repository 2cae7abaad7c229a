// Whether a wait may begin. It may not if it can never be granted, would pass its deadline, or has no room.
import type { Gate } from '../core/gate.js';
import { after, gather, isThenable } from '../core/maybe-async.js';
import { isRemote } from './all-or-none.js';
import { type Forecast, forecast } from './forecast.js';
import { LimiterQueues } from './limiter-queues.js';
import { type Demand, Party, type Queue } from './queue.js';
import { hopeless, queueFull, TOLERANCE_MS, tooLong } from './refusals.js';
import { msToMake } from './stint.js';
import type { Waiter } from './waiter.js';

/** The most waiters for all the keys of one limiter on one thread, unless its `maxQueue` is higher. */
const MOST_WAITERS = 200_000;
const NOBODY: Demand = { waiters: 0, tokens: 0 };

interface Outlook extends Forecast {
  readonly isFull: boolean;
}

/** Throws if the limiter has all the waiters that it may. This needs no look at the tokens. */
function checkRoom(gate: Gate, cost: number): void {
  const most = Math.max(MOST_WAITERS, gate.host.maxQueue);
  if ((gate.host.queues?.waiting ?? 0) < most) return;
  gate.host.count(false, false);
  const waitMs = msToMake(gate, (LimiterQueues.find(gate)?.tokens ?? 0) + cost);
  throw queueFull(waitMs, `${most} calls are waiting on this limiter`);
}

/** What is ahead of a new waiter at each gate. Its own party is, wherever that sits. */
function demandsAhead({ gates, priority }: Waiter): Demand[] {
  const queues = gates.map(LimiterQueues.find);
  const party = queues.includes(undefined) ? undefined : Party.find(queues as Queue[], priority);
  return queues.map((queue, position) => {
    if (queue === undefined) return NOBODY;
    const seat = party?.seats[position];
    const waiters = queue.waiters + (seat === undefined ? 0 : seat.party.waiters.size - seat.waiters);
    const unseated = seat === undefined ? 0 : seat.wanted - seat.tokens;
    return { waiters, tokens: queue.tokensAhead(priority) + unseated };
  });
}

/** A party that sits at another gate is not in this one's count, so with an `allOf` this can only guess. */
function mayBeFull(gate: Gate): boolean {
  const { maxQueue, queues } = gate.host;
  if ((queues?.waiting ?? 0) < maxQueue) return false;
  const queue = LimiterQueues.find(gate);
  return (queue?.waiters ?? 0) >= maxQueue || (queue?.parties ?? 0) > (queue?.plainParty ? 1 : 0);
}

type Withdraw = (waiter: Waiter, reason: unknown) => unknown;

/** Throws if the wait should not begin. A remote store answers later, so its waiter joins, and may be withdrawn. */
export function admit(waiter: Waiter, withdraw: Withdraw): void {
  const { gates, costs } = waiter;
  let needsReview = waiter.timeoutMs < Infinity;
  for (let position = 0; position < gates.length; position++) {
    const gate = gates[position];
    checkRoom(gate, costs[position]);
    const isCrowded = mayBeFull(gate);
    // Waiters who are due, but whose timer is late, must not fill the queue.
    if (isCrowded && gate.host.store === undefined) LimiterQueues.find(gate)?.first?.wake();
    needsReview ||= isCrowded || costs[position] > gate.rule().capacity;
  }
  if (needsReview) review(waiter, withdraw);
}

function review(waiter: Waiter, withdraw: Withdraw): void {
  const { gates, costs } = waiter;
  const demands = demandsAhead(waiter);
  const shedBefore = gates.map(shedAt);
  const outlookAt = ({ verdict, waitMs }: Forecast, at: number): Outlook => {
    // While a store was being asked, some of those ahead may have left. Others are on their way to tokens
    // that are there, and so do not fill the queue.
    const shed = shedAt(gates[at]);
    const savedMs = msToMake(gates[at], Math.min(shed.tokens - shedBefore[at].tokens, demands[at].tokens));
    const going = gates[at].host.store === undefined ? 0 : Math.floor(verdict.remaining / costs[at]) || 0;
    const waiters = demands[at].waiters - (shed.waiters - shedBefore[at].waiters) - going;
    return {
      verdict,
      waitMs: waitMs === Infinity ? waitMs : waitMs - savedMs,
      isFull: Math.max(0, waiters) >= gates[at].host.maxQueue,
    };
  };
  const asked = gates.map((gate, at) => forecast(gate, demands[at].tokens, costs[at]));
  const outcome = after(gather(asked), (forecasts) => {
    const objection = waiter.hasEnded ? undefined : objectionTo(waiter, forecasts.map(outlookAt));
    if (objection === undefined) return;
    if (!isRemote(gates)) throw objection;
    // The next waiter's answer is judged straight after this one, and must find this waiter gone.
    withdraw(waiter, objection);
  });
  if (isThenable(outcome)) outcome.then(undefined, (error) => withdraw(waiter, error));
}

function shedAt(gate: Gate): Demand {
  return { ...(LimiterQueues.find(gate)?.shed ?? NOBODY) };
}

function objectionTo(waiter: Waiter, outlooks: readonly Outlook[]): Error | undefined {
  const { gates, costs, timeoutMs } = waiter;
  const longestMs = Math.max(...outlooks.map(({ waitMs }) => waitMs));
  const mustWait = longestMs > 0 || outlooks.some(({ verdict }) => !verdict.allowed);
  if (longestMs > 0) waiter.awaitsFirstAnswer = false;
  let final: Error | undefined;
  let passing: Error | undefined;
  for (const [position, { verdict, waitMs, isFull }] of outlooks.entries()) {
    const { host } = gates[position];
    const error = hopeless(verdict, costs[position]);
    if (error === undefined && !(isFull && mustWait) && waitMs <= timeoutMs + TOLERANCE_MS) continue;
    host.count(false, verdict.degraded === true);
    if (error !== undefined) final ??= error;
    else
      passing ??= isFull
        ? queueFull(longestMs, `maxQueue is ${host.maxQueue}`)
        : tooLong(longestMs, timeoutMs);
  }
  // An error that no retry can mend says more than one that a retry might.
  return final ?? passing;
}
