// The way into the queues: a wait is granted at once, refused at once, or given its place and its deadline.
import { checkWaitOptions, isAmount } from '../core/checks.js';
import { detached } from '../core/clock.js';
import { type Charge, type Host, TAKE_GENTLY, type Verdict } from '../core/gate.js';
import { after, isThenable, type MaybeAsync } from '../core/maybe-async.js';
import type { WaitOptions } from '../core/types.js';
import { admit } from './admission.js';
import { allAllowed, allOrNone, isRemote } from './all-or-none.js';
import { turnAway, watchDeadline } from './endings.js';
import { LimiterQueues } from './limiter-queues.js';
import { countOutcome } from './outcomes.js';
import { Party, type Queue } from './queue.js';
import { watchSignal } from './signals.js';
import { Waiter } from './waiter.js';

/** Shared by every `acquire` that does not have to wait. */
export const GRANTED_NOW: Promise<void> = Promise.resolve();

/**
 * Whether a limiter may try its fastest take for this wait: nobody is ahead, and the arguments are sound.
 * If not, `acquire` does all that is needed, and words any error.
 */
export function mayGoAtOnce({ queues }: Host, cost: number, options: WaitOptions | undefined): boolean {
  if (!isAmount(cost) || !(queues === undefined || queues.isEmpty)) return false;
  return options === undefined || arePlainOptions(options);
}

/** A quick part of `checkWaitOptions`: it passes nothing which that refuses, nor a signal that has fired. */
function arePlainOptions(options: WaitOptions): boolean {
  if (options?.constructor !== Object) return false;
  for (const key in options) if (key !== 'timeoutMs' && key !== 'signal' && key !== 'priority') return false;
  const { timeoutMs = 0, signal, priority = 0 } = options;
  const isLive =
    signal === undefined || (signal?.aborted === false && typeof signal.addEventListener === 'function');
  return isLive && isAmount(timeoutMs) && Number.isFinite(priority);
}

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
    if (options?.signal?.aborted) throw options.signal.reason;
    const taken = takeAtOnce(charge);
    if (taken === undefined)
      return join(new Waiter(charge, options?.priority ?? 0, timeoutMs, wantsVerdicts), options?.signal);
    if (wantsVerdicts) return Promise.resolve(taken);
    return isThenable(taken) ? Promise.resolve(taken).then(() => {}) : GRANTED_NOW;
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
  const party = Party.find(waiter.gates.map(LimiterQueues.find) as Queue[], waiter.priority);
  turnAway(party as Party, waiter, reason);
  return true;
}

/** Puts a waiter in its queues, or throws if it is refused at once. */
export function join(waiter: Waiter, signal: AbortSignal | undefined): Promise<unknown> {
  const { gates, priority, timeoutMs } = waiter;
  admit(waiter, withdraw);

  const promise = new Promise((resolve, reject) => {
    waiter.resolve = resolve;
    waiter.reject = reject;
  });
  const queues = gates.map(LimiterQueues.open);
  const party = Party.find(queues, priority) ?? new Party(queues, waiter);
  party.enrol(waiter);
  waiter.awaitsFirstAnswer = isRemote(gates);
  if (signal !== undefined)
    waiter.unwatchSignal = watchSignal(signal, (reason) => turnAway(party, waiter, reason));
  if (timeoutMs < Infinity) watchDeadline(party, waiter, timeoutMs);
  if (party.first !== waiter || !party.leads) return promise;
  // On a remote store, the other waits of this tick get into the same round.
  if (waiter.awaitsFirstAnswer) detached(() => GRANTED_NOW.then(() => waiter.heapIndex >= 0 && party.wake()));
  else party.wake();
  return promise;
}
