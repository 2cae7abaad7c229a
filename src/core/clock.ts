import { AsyncResource } from 'node:async_hooks';

/** Time as a limiter uses it. */
export interface Clock {
  /** Monotonic nanoseconds, on a scale that all threads share. */
  read(): bigint;
  /** The same time in milliseconds. */
  now(): number;
  /** Milliseconds since 1970. This may step forward or back. */
  wall(): number;
  /** Calls `wake` after about `ms`, perhaps early, and keeps the process alive. Returns a way to cancel. */
  sleep(ms: number, wake: () => void): () => void;
  /** Blocks the thread for `ms` or less. */
  sleepSync(ms: number): void;
  /** What another thread needs in order to read the same time: a manual clock's memory, or an offset in digits. */
  share(): SharedArrayBuffer | string;
}

/** Node fires a longer timer after 1 ms. */
export const LONGEST_TIMER_MS: number = 2 ** 31 - 1;

const neutral = new AsyncResource('atomic-bucket');
const neverNotified = new Int32Array(new SharedArrayBuffer(4));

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

export function blockThread(ms: number): void {
  Atomics.wait(neverNotified, 0, 0, ms);
}

/**
 * The system's clocks and timers, or a test's fake ones while those are installed. When one kind replaces
 * the other, this clock carries on from the time that it had reached.
 */
class SystemClock implements Clock {
  /** Fake timers replace `setTimeout` too. V8 makes comparing a global free, unlike looking up `hrtime`. */
  #timer: unknown = setTimeout;
  #hrtime = process.hrtime.bigint;
  #offset = 0n;
  #source = this.#hrtime;

  constructor(offset: bigint) {
    if (offset !== 0n) this.#shift(offset);
  }

  /** Whether it is the same as a clock made now. */
  get isCurrent(): boolean {
    return this.#offset === 0n && this.#timer === setTimeout && this.#hrtime === process.hrtime.bigint;
  }

  read(): bigint {
    if (this.#timer !== setTimeout) this.#followTimers();
    return this.#source();
  }

  now(): number {
    return Number(this.read()) / 1e6;
  }

  wall(): number {
    return Date.now();
  }

  sleep(ms: number, wake: () => void): () => void {
    const clear = clearTimeout;
    const timer = detached(() => setTimeout(wake, Math.min(Math.ceil(ms), LONGEST_TIMER_MS)));
    return () => clear(timer);
  }

  sleepSync(ms: number): void {
    blockThread(ms);
  }

  share(): string {
    this.read();
    return `${this.#offset}`;
  }

  #followTimers(): void {
    this.#timer = setTimeout;
    if (this.#hrtime === process.hrtime.bigint) return;
    const reached = this.#source();
    this.#hrtime = process.hrtime.bigint;
    // A fake clock starts at 0, and the test may have advanced it before this call.
    this.#shift('clock' in setTimeout ? reached : reached - this.#hrtime());
  }

  #shift(offset: bigint): void {
    const hrtime = this.#hrtime;
    this.#offset = offset;
    this.#source = () => hrtime() + offset;
  }
}

let current: SystemClock | undefined;

/** The system's monotonic clock, with `offset` nanoseconds added. */
export function systemClock(offset = 0n): Clock {
  if (offset !== 0n) return new SystemClock(offset);
  if (current === undefined || !current.isCurrent) current = new SystemClock(0n);
  return current;
}
