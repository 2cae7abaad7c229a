// The errors that end a wait.
import type { Verdict } from '../core/gate.js';
import { RateLimitError } from '../core/rate-limit-error.js';

/** A wait that is whole milliseconds on paper may come out a hair above. */
export const TOLERANCE_MS = 5e-7;

export function wholeMs(waitMs: number): number {
  return Math.max(1, Math.ceil(waitMs - TOLERANCE_MS));
}

export function neverFits(cost: number): RateLimitError {
  const message = `A cost of ${cost} is above the capacity, so it can never fit`;
  return new RateLimitError(message, Infinity, 'ERR_LIMIT_COST');
}

/** The error for a verdict that no waiting will change, if it is one. */
export function hopeless(
  { reason, waitMs, retryAfterMs }: Verdict,
  cost: number,
): RateLimitError | undefined {
  if (reason === 'unavailable') {
    const message = "Redis is out of reach, and whenUnavailable is 'deny'";
    return new RateLimitError(message, retryAfterMs, 'ERR_LIMIT_UNAVAILABLE');
  }
  if (reason === 'never') return neverFits(cost);
  if (waitMs !== Infinity) return undefined;
  return new RateLimitError('The key is blocked until it is reset', Infinity, 'ERR_LIMIT_BLOCKED');
}

export function tooLong(waitMs: number, timeoutMs: number): RateLimitError {
  const message = `The wait would be ${wholeMs(waitMs)} ms, and timeoutMs is ${timeoutMs}`;
  return new RateLimitError(message, wholeMs(waitMs), 'ERR_LIMIT_TIMEOUT');
}

export function timedOut(waitMs: number, timeoutMs: number): RateLimitError {
  const message = `The wait has reached its timeoutMs of ${timeoutMs}`;
  return new RateLimitError(message, wholeMs(waitMs), 'ERR_LIMIT_TIMEOUT');
}

export function queueFull(waitMs: number, bound: string): RateLimitError {
  return new RateLimitError(`The queue is full: ${bound}`, wholeMs(waitMs), 'ERR_LIMIT_QUEUE_FULL');
}
