import { checkAmount, outOfRange, wrongType } from './checks.js';
import { type Clock, detached, systemClock } from './clock.js';

/** How a limiter gets at a manual clock, which may come from another copy of the package. */
const DRIVER = Symbol.for('atomic-bucket.clock');
/** How often a waiting thread looks whether another has advanced the clock. */
const POLL_MS = 1;
const END_NS = 2n ** 62n;

interface Sleeper {
  readonly due: bigint;
  readonly wake: () => void;
}

/** One thread's view of a manual clock, and its timers. */
class Driver implements Clock {
  readonly read: () => bigint;
  readonly unitNs = 1;
  readonly shared: SharedArrayBuffer;
  readonly #time: BigInt64Array;
  /** Latest first. */
  readonly #sleepers: Sleeper[] = [];
  #poll: NodeJS.Timeout | undefined;
  /** The time as of the last poll, plus this thread's own advances since. */
  #known = 0n;

  constructor(shared: SharedArrayBuffer) {
    const time = new BigInt64Array(shared);
    this.read = () => Atomics.load(time, 0);
    this.shared = shared;
    this.#time = time;
  }

  sleep(ns: number, wake: () => void): () => void {
    let asleep = true;
    const sleeper: Sleeper = {
      due: this.read() + BigInt(ns),
      wake() {
        asleep = false;
        wake();
      },
    };
    this.#sleepers.splice(this.#firstDueBy(sleeper.due), 0, sleeper);
    this.#poll ??= detached(() => setInterval(() => this.#catchUp(), POLL_MS));
    return () => {
      const index = asleep ? this.#sleepers.indexOf(sleeper, this.#firstDueBy(sleeper.due)) : -1;
      if (index >= 0) this.#sleepers.splice(index, 1);
      this.#stopPollIfIdle();
    };
  }

  blockMs(): number {
    return POLL_MS;
  }

  /** Stops at each sleeper's time on the way, as real time would. */
  advance(ns: bigint): void {
    let left = ns;
    this.#known += ns;
    for (let next = this.#sleepers.at(-1); next !== undefined; next = this.#sleepers.at(-1)) {
      const gap = next.due - this.read();
      if (gap > left) break;
      if (gap > 0n) {
        Atomics.add(this.#time, 0, gap);
        left -= gap;
      }
      this.#sleepers.pop();
      next.wake();
    }
    Atomics.add(this.#time, 0, left);
    this.#stopPollIfIdle();
  }

  /** Another thread's advance may fall between working out a wait and sleeping for it, so everyone looks again. */
  #catchUp(): void {
    const now = this.read();
    if (now === this.#known) return;
    this.#known = now;
    for (const { wake } of this.#sleepers.splice(0).reverse()) wake();
    this.#stopPollIfIdle();
  }

  #firstDueBy(due: bigint): number {
    let low = 0;
    for (let high = this.#sleepers.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (this.#sleepers[middle].due > due) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  #stopPollIfIdle(): void {
    if (this.#poll === undefined || this.#sleepers.length > 0) return;
    clearInterval(this.#poll);
    this.#poll = undefined;
  }
}

/** A clock for tests and simulations. It starts at 0, moves only when told, and every attached thread sees it. */
export class ManualClock {
  readonly #driver = new Driver(new SharedArrayBuffer(8));

  /** A clock at 0. */
  constructor() {
    Object.defineProperty(this, DRIVER, { value: this.#driver });
  }

  /** Milliseconds since the start. */
  now(): number {
    return Number(this.#driver.read()) / 1e6;
  }

  /** Moves forward, rounded to whole nanoseconds. Waits on this thread end as it passes their time. */
  advance(ms: number): void {
    const ns = toNanoseconds(checkAmount('ms', ms));
    if (this.#driver.read() + ns > END_NS) throw outOfRange('ms', "within the clock's 146 years", ms);
    this.#driver.advance(ns);
  }
}

export function toNanoseconds(ms: number): bigint {
  if (ms < 1e8) return BigInt(Math.round(ms * 1e6));
  // A product this large would lose digits, so the whole and the fraction go apart.
  return BigInt(Math.floor(ms)) * 1_000_000n + BigInt(Math.round((ms % 1) * 1e6));
}

/** The clock that a `clock` option asks for. */
export function chooseClock(option: ManualClock | undefined): Clock {
  if (option === undefined) return systemClock();
  const driver = (option as { [DRIVER]?: Clock } | null)?.[DRIVER];
  if (driver === undefined) throw wrongType('clock', 'a ManualClock', option);
  return driver;
}

/** The clock that a handle carries. */
export function attachClock(shared: SharedArrayBuffer | undefined): Clock {
  return shared === undefined ? systemClock() : new Driver(shared);
}
