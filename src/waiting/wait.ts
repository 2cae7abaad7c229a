// The way into the queues: a wait is granted at once, refused at once, or given its place and its deadline.
import { checkWaitOptions } from '../core/checks.js';
import { detached } from '../core/clock.js';
import { type Charge, TAKE_GENTLY, type Verdict } from '../core/gate.js';
import { after, type MaybeAsync } from '../core/maybe-async.js';
import type { WaitOptions } from '../core/types.js';
import { allAllowed, allOrNone, isRemote } from './all-or-none.js';
import { expire, together, turnAway, wakeParty } from './dispatch.js';
import { type Forecast, forecast } from './forecast.js';
import { LimiterQueues } from './limiter-queues.js';
import { countOutcome } from './outcomes.js';
import { type Demand, Party, type Queue } from './queue.js';
import { hopeless, neverFits, queueFull, TOLERANCE_MS, tooLong } from './refusals.js';
import { watchSignal } from './signals.js';
import { Waiter } from './waiter.js';

/** The most waiters for all the keys of one limiter on one thread, unless its `maxQueue` is higher. */
const MOST_WAITERS = 200_000;
/** How often a deadline that has come looks whether a store's first answer is in. */
const FIRST_ANSWER_POLL_MS = 2;
/** A timer this close to its time is on time. */
const TIMER_NOISE_MS = 1e-3;

/** Shared by every `acquire` that does not have to wait. */
export const GRANTED_NOW: Promise<void> = Promise.resolve();

/** Waits until every gate has its cost, and then takes from all. Gives the verdicts of that take. */
export function wait(charge: Charge, options?: WaitOptions): Promise<Verdict[]> {
  return enter(charge, options, true) as Promise<Verdict[]>;
}

/** As `wait`, for a caller that needs no detail. */
export function acquire(charge: Charge, options?: WaitOptions): Promise<void> {
  return enter(charge, options, false) as Promise<void>;
}

function enter(charge: Charge, options: WaitOptions | undefined, wantsVerdicts: boolean): Promise<unknown> {
  try {
    const timeoutMs = checkWaitOptions(options);
    const { signal, priority = 0 } = options ?? {};
    if (signal?.aborted) throw signal.reason;
    const taken = takeAtOnce(charge);
    if (taken !== undefined) return Promise.resolve(wantsVerdicts ? taken : after(taken, () => undefined));
    return join(new Waiter(charge, priority, timeoutMs, wantsVerdicts), signal);
  } catch (error) {
    return Promise.reject(error);
  }
}

/** Takes a charge that has no need of a queue. Gives `undefined`, and counts nothing, if it has to join one. */
export function takeAtOnce(charge: Charge): MaybeAsync<Verdict[]> | undefined {
  const { gates, costs } = charge;
  const isFree = costs.every((cost) => cost === 0);
  if (!isFree && (isRemote(gates) || gates.some(LimiterQueues.find))) return undefined;
  const outcome = allOrNone(charge, TAKE_GENTLY);
  if (!isFree && !allAllowed(outcome as Verdict[])) return undefined;
  return after(outcome, (verdicts) => {
    countOutcome(gates, verdicts);
    return verdicts;
  });
}

/** Rejects a waiter that has joined, and says whether it was still waiting. */
export function withdraw(waiter: Waiter, reason: unknown): boolean {
  if (waiter.hasEnded) return false;
  turnAway(Party.find(waiter.gates.map(LimiterQueues.find) as Queue[]) as Party, waiter, reason);
  return true;
}

/** Puts a waiter in its queues, or throws if it is refused at once. */
export function join(waiter: Waiter, signal: AbortSignal | undefined): Promise<unknown> {
  const { gates, timeoutMs } = waiter;
  const queues = gates.map((gate) => LimiterQueues.of(gate.host).open(gate));
  const remote = isRemote(gates);
  refuseOutright(waiter, queues);
  const isCrowded = (queue: Queue, position: number): boolean =>
    queue.demandAhead(-Infinity, Party.find(queues)).waiters >= gates[position].host.maxQueue;
  // Waiters who are due, but whose timer is late, must not fill the queue.
  if (!remote && queues.some(isCrowded)) for (const { first } of queues) if (first) wakeParty(first);
  const mayBeFull = queues.some(isCrowded);
  // A lone waiter's first take tells it as much as a forecast would, so it spares a store the peek.
  const isAlone =
    remote && gates.every(({ host }, at) => host.store !== undefined && queues[at].parties === 0);
  const objection = mayBeFull || (timeoutMs < Infinity && !isAlone) ? judge(waiter, queues) : undefined;
  if (objection instanceof Error) throw objection;

  const party = Party.find(queues) ?? new Party(queues, waiter);
  party.enrol(waiter);
  if (signal !== undefined)
    waiter.unwatch = watchSignal(signal, (reason) => turnAway(party, waiter, reason), together);
  waiter.isUnjudged = remote;
  if (timeoutMs < Infinity) watchDeadline(party, waiter, timeoutMs);
  (objection as PromiseLike<Error | undefined> | undefined)?.then(
    (error) => error && turnAway(party, waiter, error),
    (error) => turnAway(party, waiter, error),
  );
  if (party.first === waiter) {
    // On a remote store, the other waits of this tick get into the same round.
    if (remote) detached(() => GRANTED_NOW.then(() => waiter.heapIndex >= 0 && wakeParty(party)));
    else wakeParty(party);
  }
  return waiter.promise;
}

/** The refusals that need no look at the tokens. */
function refuseOutright({ gates, costs }: Waiter, queues: readonly Queue[]): void {
  for (const [position, gate] of gates.entries()) {
    const { capacity, rate, per } = gate.rule();
    const most = Math.max(MOST_WAITERS, gate.host.maxQueue);
    const { owner, tokens, stint } = queues[position];
    if (costs[position] <= capacity && owner.waiting < most) continue;
    gate.host.count(false, false);
    if (costs[position] > capacity) throw neverFits(costs[position]);
    const waitMs = stint.dueInMs() + ((tokens + costs[position]) * per) / rate;
    throw queueFull(waitMs, `${most} calls are waiting on this limiter`);
  }
}

/** Why a wait should not begin, if there is a reason: it would pass its deadline, or its queue is full. */
function judge(waiter: Waiter, queues: readonly Queue[]): MaybeAsync<Error | undefined> {
  const { gates, costs, priority } = waiter;
  const party = Party.find(queues);
  const demands = queues.map((queue) => queue.demandAhead(priority, party));
  const forecasts = gates.map((gate, position) => forecast(gate, demands[position].tokens, costs[position]));
  return after(isRemote(gates) ? Promise.all(forecasts) : (forecasts as Forecast[]), (known) =>
    waiter.hasEnded ? undefined : objectionTo(waiter, demands, known),
  );
}

function objectionTo(
  waiter: Waiter,
  demands: readonly Demand[],
  forecasts: readonly Forecast[],
): Error | undefined {
  const { gates, costs, timeoutMs } = waiter;
  const longestMs = Math.max(...forecasts.map(({ waitMs }) => waitMs));
  const mustWait = longestMs > 0 || forecasts.some(({ verdict }) => !verdict.allowed);
  if (longestMs > 0) waiter.isUnjudged = false;
  let objection: Error | undefined;
  for (const [position, { verdict, waitMs }] of forecasts.entries()) {
    const { host } = gates[position];
    // On a remote store, some of those ahead may only be on their way to tokens that are there.
    const goingNow = host.store === undefined ? 0 : Math.floor(verdict.remaining / costs[position]);
    const isFull = mustWait && Math.max(0, demands[position].waiters - (goingNow || 0)) >= host.maxQueue;
    const error =
      hopeless(verdict, costs[position]) ??
      (isFull ? queueFull(longestMs, `maxQueue is ${host.maxQueue}`) : undefined) ??
      (waitMs > timeoutMs + TOLERANCE_MS ? tooLong(longestMs, timeoutMs) : undefined);
    if (error !== undefined) host.count(false, verdict.degraded === true);
    objection ??= error;
  }
  return objection;
}

function watchDeadline(party: Party, waiter: Waiter, ms: number): void {
  waiter.cancelDeadline = waiter.clock.sleep(ms, () => {
    if (waiter.hasEnded) return;
    const leftMs = waiter.deadline - waiter.clock.now();
    if (leftMs > TIMER_NOISE_MS) return watchDeadline(party, waiter, leftMs);
    // A waiter whose tokens are due at its very deadline gets them.
    if (party.seats.some(({ queue }) => queue.stint.isOverdue())) wakeParty(party);
    if (waiter.hasEnded) return;
    const isBeingAsked = party.seats.some(({ queue }) => queue.round !== undefined);
    if (waiter.isUnjudged && isBeingAsked) watchDeadline(party, waiter, FIRST_ANSWER_POLL_MS);
    else expire(party, waiter);
  });
}
