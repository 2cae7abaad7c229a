import type { Clock } from '../../core/clock.js';
import type { Verdict } from '../../core/gate.js';
import type { HeapItem } from '../../core/heap.js';
import { watchSignal } from '../../waiting/signals.js';
import { CLOCK_NOISE_MS } from '../../waiting/stint.js';
import type { Rank, Waiter } from '../../waiting/waiter.js';
import type { Call } from './call.js';

/** Calls `wake` once the clock has reached `time`, however early its timers fire. Returns a way to cancel. */
export function alarmAt(clock: Clock, time: number, wake: () => void): () => void {
  let cancel: () => void;
  const sleep = (): void => {
    cancel = clock.sleep(Math.max(0, time - clock.now()), () =>
      time - clock.now() > CLOCK_NOISE_MS ? sleep() : wake(),
    );
  };
  sleep();
  return () => cancel();
}

/** Calls `listener` when any of the call's signals is aborted. Returns a way to stop listening. */
export function watchAborts({ signals }: Call, listener: (reason: unknown) => void): () => void {
  const stops = [...new Set(signals)].map((signal) => watchSignal(signal, listener));
  return () => {
    for (const stop of stops) stop();
  };
}

/** A call's wait to start: first for a place, and then for tokens. */
export class Admission implements Rank, HeapItem {
  readonly call: Call;
  readonly priority: number;
  readonly arrival: number;
  readonly deadline: number;
  readonly promise: Promise<Verdict[]>;
  heapIndex = -1;
  /** Set while it has a place and is in the limiter's queue, which then keeps its deadline. */
  waiter: Waiter | undefined = undefined;
  /** Set while it waits for a place and has a deadline. */
  cancelAlarm: (() => void) | undefined = undefined;
  readonly #unwatch: () => void;
  #resolve!: (verdicts: Verdict[]) => void;
  #reject!: (reason: unknown) => void;

  constructor(call: Call, deadline: number, onAbort: (admission: Admission, reason: unknown) => void) {
    this.call = call;
    this.priority = call.priority;
    this.arrival = call.arrival;
    this.deadline = deadline;
    this.promise = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    this.#unwatch = watchAborts(call, (reason) => onAbort(this, reason));
  }

  grant(verdicts: Verdict[]): void {
    this.#unwatch();
    this.#resolve(verdicts);
  }

  reject(reason: unknown): void {
    this.#unwatch();
    this.#reject(reason);
  }
}
