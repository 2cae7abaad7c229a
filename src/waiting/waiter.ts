import type { Clock } from '../core/clock.js';
import type { Charge, Gate, Verdict } from '../core/gate.js';
import type { HeapItem } from '../core/heap.js';

// The ESM and CJS builds may share queues, so they number waiters and queues from one count.
const registry = globalThis as { [key: symbol]: { count: number } | undefined };
const SERIALS = Symbol.for('atomic-bucket.serials');

export function nextSerial(): number {
  registry[SERIALS] ??= { count: 0 };
  return registry[SERIALS].count++;
}

export interface Rank {
  readonly priority: number;
  readonly arrival: number;
}

/** Waiters go by priority, and then by arrival. */
export function outranks(one: Rank, other: Rank): boolean {
  return one.priority === other.priority ? one.arrival < other.arrival : one.priority > other.priority;
}

/** A call of `acquire` that has not had its answer. */
export class Waiter implements Charge, HeapItem {
  readonly gates: readonly Gate[];
  readonly costs: readonly number[];
  readonly priority: number;
  readonly arrival: number;
  readonly promise: Promise<Verdict[] | undefined>;
  /** The clock of its deadline. */
  readonly clock: Clock;
  readonly timeoutMs: number;
  readonly deadline: number;
  heapIndex = -1;
  hasEnded = false;
  /** Set until a remote store has said that the waiter must wait. Its deadline spares it that first answer. */
  isUnjudged = false;
  /** Stops listening to the signal. */
  unwatch: (() => void) | undefined = undefined;
  cancelDeadline: (() => void) | undefined = undefined;
  readonly #wantsVerdicts: boolean;
  #resolve!: (verdicts: Verdict[] | undefined) => void;
  #reject!: (reason: unknown) => void;

  /** A call that comes back to the queue gives its first `arrival`, and so keeps its rank. */
  constructor(
    { gates, costs }: Charge,
    priority: number,
    timeoutMs: number,
    wantsVerdicts: boolean,
    arrival = nextSerial(),
  ) {
    this.arrival = arrival;
    this.gates = gates;
    this.costs = costs;
    this.priority = priority;
    this.clock = gates[0].host.clock;
    this.timeoutMs = timeoutMs;
    this.deadline = timeoutMs === Infinity ? Infinity : this.clock.now() + timeoutMs;
    this.#wantsVerdicts = wantsVerdicts;
    this.promise = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  grant(verdicts: Verdict[]): void {
    this.#end();
    this.#resolve(this.#wantsVerdicts ? verdicts : undefined);
  }

  reject(reason: unknown): void {
    this.#end();
    this.#reject(reason);
  }

  #end(): void {
    this.hasEnded = true;
    this.unwatch?.();
    this.cancelDeadline?.();
  }
}
