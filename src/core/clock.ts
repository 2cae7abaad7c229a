import { AsyncResource } from 'node:async_hooks';

/** Time as a limiter uses it. */
export interface Clock {
  /** Nanoseconds, on a scale that all threads share. */
  readonly read: () => bigint;
  /** The grain of `sleep`, in nanoseconds. */
  readonly unitNs: number;
  /** The memory of a manual clock, for a handle to carry. */
  readonly shared?: SharedArrayBuffer;
  /** Calls `wake` after about `units`, perhaps early, and keeps the process alive. Returns a way to cancel. */
  sleep(units: number, wake: () => void): () => void;
  /** How many real ms a blocked thread may sleep when `ns` are left on this clock. */
  blockMs(ns: number): number;
}

/** Node fires a longer timer after 1 ms. */
export const LONGEST_TIMER_MS: number = 2 ** 31 - 1;

const neutral = new AsyncResource('atomic-bucket');

/** Runs `start` outside the caller's async context, so that a timer serving many callers keeps none alive. */
export function detached<Result>(start: () => Result): Result {
  return neutral.runInAsyncScope(start);
}

/** Tells apart threads whose monotonic clocks start at different moments, as each thread's does on Bun and Deno. */
export function clockOrigin(): number {
  return process.versions.bun === undefined && process.versions.deno === undefined
    ? 0
    : performance.timeOrigin;
}

let system: Clock | undefined;
let systemTimer: unknown;

/** The monotonic clock and timers as they are now, which under fake timers are the fake ones. */
export function systemClock(): Clock {
  const read = process.hrtime.bigint;
  const { setTimeout, clearTimeout } = globalThis;
  if (system?.read === read && systemTimer === setTimeout) return system;
  systemTimer = setTimeout;
  system = {
    read,
    unitNs: 1e6,
    shared: undefined,
    sleep(ms, wake) {
      const timer = detached(() => setTimeout(wake, Math.min(ms, LONGEST_TIMER_MS)));
      return () => clearTimeout(timer);
    },
    blockMs: (ns) => ns / 1e6,
  };
  return system;
}
