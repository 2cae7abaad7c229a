import { RateLimitError } from '../core/rate-limit-error.js';

/** Shared by every `acquire` that does not have to wait. */
export const GRANTED_NOW: Promise<void> = Promise.resolve();

/** One listener serves all the waits on a signal: Node warns above ten, and removes each by a search. */
const waitersBySignal = new WeakMap<AbortSignal, Set<Waiter>>();

/** All are rejected before any gives up its place, or one that leaves could let the next through. */
function abortAll(this: AbortSignal): void {
  const waiters = [...(waitersBySignal.get(this) ?? [])];
  for (const waiter of waiters) waiter.reject(this.reason);
  for (const waiter of waiters.reverse()) waiter.withdraw();
}

/** A pending `acquire`. */
export abstract class Waiter {
  readonly promise: Promise<void>;
  settled = false;
  readonly #signal: AbortSignal | undefined;
  #resolve!: () => void;
  #reject!: (reason: unknown) => void;

  constructor(signal: AbortSignal | undefined) {
    this.promise = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    this.#signal = signal;
    if (signal === undefined) return;
    const waiters = waitersBySignal.get(signal);
    if (waiters !== undefined) waiters.add(this);
    else {
      waitersBySignal.set(signal, new Set([this]));
      signal.addEventListener('abort', abortAll);
    }
  }

  /** Gives up the waiter's place. */
  abstract withdraw(): void;

  grant(): void {
    this.#settle();
    this.#resolve();
  }

  reject(reason: unknown): void {
    this.#settle();
    this.#reject(reason);
  }

  abort(reason: unknown): void {
    if (this.settled) return;
    this.reject(reason);
    this.withdraw();
  }

  #settle(): void {
    this.settled = true;
    const signal = this.#signal;
    if (signal === undefined) return;
    const waiters = waitersBySignal.get(signal);
    waiters?.delete(this);
    if (waiters?.size !== 0) return;
    waitersBySignal.delete(signal);
    signal.removeEventListener('abort', abortAll);
  }
}

/** Says why a wait of `waitMs` is refused: it is endless, the queue is full, or it passes the timeout. */
export function refusal(cost: unknown, waitMs: number, timeoutMs: number, fullAt?: number): RateLimitError {
  if (waitMs === Infinity)
    return new RateLimitError(`A cost of ${cost} is above the capacity, so it can never fit`, waitMs);
  if (fullAt !== undefined) return new RateLimitError(`The queue is full: maxQueue is ${fullAt}`, waitMs);
  return new RateLimitError(`The wait would be ${waitMs} ms, and timeoutMs is ${timeoutMs}`, waitMs);
}
