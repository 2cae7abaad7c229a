// The three ways to wait on one word. Each books its tokens in shared memory first, which fixes its turn.
import { BOOKED, DENIED, GRANTED } from '../../assembly/contract.js';
import { checkAmount, checkWaitOptions } from '../core/checks.js';
import type { Reservation, TimeoutOptions, WaitOptions } from '../core/types.js';
import type { Word } from '../memory/word.js';
import { Queue } from './queue.js';
import { GRANTED_NOW, refusal } from './waiter.js';

const TIMEOUT_ONLY = ['timeoutMs'];

export function acquire(word: Word, cost: number, options: WaitOptions | undefined): Promise<void> {
  try {
    checkAmount('cost', cost);
    const timeoutMs = checkWaitOptions(options);
    const signal = options?.signal;
    if (signal?.aborted) throw signal.reason;
    const queue = word.core.waits?.queueOf(word);
    return queue === undefined
      ? lead(word, cost, timeoutMs, signal)
      : follow(word, queue, cost, timeoutMs, signal);
  } catch (error) {
    return Promise.reject(error);
  }
}

/** A wait with nobody ahead of it on this thread. */
function lead(word: Word, cost: number, timeoutMs: number, signal: AbortSignal | undefined): Promise<void> {
  const mayQueue = word.core.maxQueue > 0;
  const answer = word.book(cost, mayQueue ? timeoutMs : 0);
  if (answer === GRANTED) return GRANTED_NOW;
  if (answer === DENIED)
    throw refusal(cost, word.describe(answer).retryAfterMs, timeoutMs, mayQueue ? undefined : 0);
  const waits = word.core.openWaits();
  const queue = new Queue(word);
  const turn = queue.add(cost, signal);
  waits.queues.set(word.id(), queue);
  queue.wake();
  waits.listen();
  return turn;
}

function follow(
  word: Word,
  queue: Queue,
  cost: number,
  timeoutMs: number,
  signal: AbortSignal | undefined,
): Promise<void> {
  const { kernel, maxQueue } = word.core;
  // A late timer may have left waiters who are due, and they should not fill the queue.
  if (queue.size >= maxQueue) queue.wake();
  if (queue.size === 0) return lead(word, cost, timeoutMs, signal);
  const full = queue.size >= maxQueue;
  if (full || (timeoutMs < Infinity && queue.backlog(1) > timeoutMs * 1e6)) {
    const backlogMs = queue.backlog(1e6);
    const { retryAfterMs } = word.describe(word.probe(cost));
    kernel.countDenial();
    throw refusal(cost, Math.max(retryAfterMs, backlogMs), timeoutMs, full ? maxQueue : undefined);
  }
  const answer = word.book(cost, timeoutMs);
  if (answer === DENIED) throw refusal(cost, word.describe(answer).retryAfterMs, timeoutMs);
  const turn = queue.add(cost, signal);
  if (answer === GRANTED) queue.wake();
  return turn;
}

export function acquireSync(word: Word, cost: number, options: TimeoutOptions | undefined): boolean {
  const answer = word.book(checkAmount('cost', cost), checkWaitOptions(options, TIMEOUT_ONLY));
  if (answer === BOOKED) word.core.openWaits().block(word, word.core.kernel.lastTicket());
  return answer !== DENIED;
}

export function reserve(word: Word, cost: number, options: TimeoutOptions | undefined): Reservation {
  const answer = word.book(checkAmount('cost', cost), checkWaitOptions(options, TIMEOUT_ONLY));
  const after = word.core.kernel.wordAfter();
  let held = answer !== DENIED && cost > 0;
  return {
    ok: answer !== DENIED,
    waitMs: answer === GRANTED ? 0 : word.describe(answer).retryAfterMs,
    cancel(): void {
      if (!held) return;
      held = false;
      if (!word.core.waits?.queueOf(word)?.cancelAhead(after, cost)) word.cancel(after, cost);
    },
  };
}
