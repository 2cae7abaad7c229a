import { checkAmount, outOfRange, wrongType } from './checks.js';
import { blockThread, type Clock, detached, systemClock } from './clock.js';
import { Heap, type HeapItem } from './heap.js';

/** How a limiter gets at a manual clock, which may come from another copy of the package. */
const DRIVER = Symbol.for('atomic-bucket.clock.2');
/** How often a waiting thread looks whether another has advanced the clock. */
const POLL_MS = 1;
const END_NS = 2n ** 62n;

interface Sleeper extends HeapItem {
  readonly due: bigint;
  readonly serial: number;
  readonly wake: () => void;
}

function wakesBefore(one: Sleeper, other: Sleeper): boolean {
  return one.due === other.due ? one.serial < other.serial : one.due < other.due;
}

/** One thread's view of a manual clock, and its timers. */
class Driver implements Clock {
  readonly #time: BigInt64Array<SharedArrayBuffer>;
  readonly #sleepers = new Heap<Sleeper>(wakesBefore);
  #serial = 0;
  #poll: NodeJS.Timeout | undefined;
  /** The time as of the last poll, plus this thread's own advances since. */
  #known = 0n;

  constructor(shared: SharedArrayBuffer) {
    this.#time = new BigInt64Array(shared);
  }

  read(): bigint {
    return Atomics.load(this.#time, 0);
  }

  now(): number {
    return Number(this.read()) / 1e6;
  }

  wall(): number {
    // As one number, today's date in nanoseconds would be rounded, perhaps across the end of a window.
    const ns = this.read();
    return Number(ns / 1_000_000n) + Math.min(Number(ns % 1_000_000n) / 1e6, 0.999);
  }

  sleep(ms: number, wake: () => void): () => void {
    const due = this.read() + toNanoseconds(Math.max(ms, 1e-6));
    const sleeper: Sleeper = { due, serial: this.#serial++, wake, heapIndex: -1 };
    this.#sleepers.add(sleeper);
    this.#poll ??= detached(() => setInterval(() => this.#catchUp(), POLL_MS));
    return () => {
      if (sleeper.heapIndex >= 0) this.#sleepers.remove(sleeper);
      this.#stopPollIfIdle();
    };
  }

  sleepSync(): void {
    blockThread(POLL_MS);
  }

  share(): SharedArrayBuffer {
    return this.#time.buffer;
  }

  /** Stops at each sleeper's time on the way, as real time would. */
  advance(ns: bigint): void {
    let left = ns;
    this.#known += ns;
    for (let next = this.#sleepers.first; next !== undefined; next = this.#sleepers.first) {
      const gap = next.due - this.read();
      if (gap > left) break;
      if (gap > 0n) {
        Atomics.add(this.#time, 0, gap);
        left -= gap;
      }
      this.#sleepers.remove(next);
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
    const asleep: Sleeper[] = [];
    for (let next = this.#sleepers.first; next !== undefined; next = this.#sleepers.first) {
      this.#sleepers.remove(next);
      asleep.push(next);
    }
    for (const { wake } of asleep) wake();
    this.#stopPollIfIdle();
  }

  #stopPollIfIdle(): void {
    if (this.#poll === undefined || this.#sleepers.size > 0) return;
    clearInterval(this.#poll);
    this.#poll = undefined;
  }
}

/** A clock for tests and simulations. It starts at 0, moves only when told, and every attached thread sees it. */
export class ManualClock {
  readonly #driver = new Driver(new SharedArrayBuffer(8));

  /** A clock at 0, which fixed windows take for the start of 1970. */
  constructor() {
    Object.defineProperty(this, DRIVER, { value: this.#driver });
  }

  /** Milliseconds since the start. */
  now(): number {
    return this.#driver.now();
  }

  /** Moves forward, rounded to whole nanoseconds. Waits on this thread end as it passes their time. */
  advance(ms: number): void {
    const ns = toNanoseconds(checkAmount('ms', ms));
    if (this.#driver.read() + ns > END_NS) throw outOfRange('ms', "within the clock's 146 years", ms);
    this.#driver.advance(ns);
  }
}

function toNanoseconds(ms: number): bigint {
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

/** The clock that `Clock.share` described. */
export function attachClock(shared: SharedArrayBuffer | string): Clock {
  return typeof shared === 'string' ? systemClock(BigInt(shared)) : new Driver(shared);
}
