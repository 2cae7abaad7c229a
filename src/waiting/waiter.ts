import type { Charge, Gate, Verdict } from '../core/gate.js';
import type { HeapItem } from '../core/heap.js';
import { nextSerial } from './agenda.js';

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
  readonly timeoutMs: number;
  readonly deadline: number;
  readonly wantsVerdicts: boolean;
  heapIndex = -1;
  hasEnded = false;
  /** Set until a remote store has said that the waiter must wait. */
  awaitsFirstAnswer = false;
  unwatchSignal: (() => void) | undefined = undefined;
  cancelDeadline: (() => void) | undefined = undefined;
  resolve!: (verdicts: Verdict[] | undefined) => void;
  reject!: (reason: unknown) => void;

  /** A call that comes back to the queue gives its first `arrival`, and so keeps its rank. */
  constructor(
    { gates, costs }: Charge,
    priority: number,
    timeoutMs: number,
    wantsVerdicts: boolean,
    arrival = nextSerial(),
  ) {
    this.priority = priority;
    this.arrival = arrival;
    this.gates = gates;
    this.costs = costs;
    this.timeoutMs = timeoutMs;
    this.deadline = timeoutMs === Infinity ? Infinity : gates[0].host.clock.now() + timeoutMs;
    this.wantsVerdicts = wantsVerdicts;
  }

  /** Below 0 once the deadline has passed. */
  get leftMs(): number {
    return this.deadline === Infinity ? Infinity : this.deadline - this.gates[0].host.clock.now();
  }

  costsTheSameAs(other: Waiter): boolean {
    return this.costs.every((cost, position) => cost === other.costs[position]);
  }
}
