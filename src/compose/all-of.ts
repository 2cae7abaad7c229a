import {
  type Adjustment,
  type Attempt,
  CHARGE,
  type Charge,
  type Chargeable,
  PEEK,
  TAKE,
  TAKE_BRIEFLY,
  type Verdict,
} from '../core/gate.js';
import type { Rule } from '../core/limit.js';
import { after, gather, type MaybeAsync } from '../core/maybe-async.js';
import type { Costs, JointDecision, Limit, WaitOptions } from '../core/types.js';
import { together } from '../waiting/agenda.js';
import { allAllowed, isRemote } from '../waiting/all-or-none.js';
import type { AsyncLimiter, Limiter } from '../waiting/limiter.js';
import { adjust, checkAdjustment, decide } from '../waiting/verbs.js';
import { acquire } from '../waiting/wait.js';
import { jointDecision } from './joint-decision.js';
import { Members } from './members.js';

/** Several limits as one. Its `capacity`, `rate` and `per` are those of the member with the least capacity. */
abstract class Joint implements Limit, Chargeable {
  readonly #members: Members;

  /** @internal */
  constructor(members: Members) {
    this.#members = members;
  }

  /** The least capacity among the members. */
  get capacity(): number {
    return this.#tightest().capacity;
  }

  /** The rate of the member with the least capacity. */
  get rate(): number {
    return this.#tightest().rate;
  }

  /** The span of `rate`, in milliseconds. */
  get per(): number {
    return this.#tightest().per;
  }

  /** Waits its turn until every member has its cost, and then takes from all. */
  acquire(cost: Costs = 1, options?: WaitOptions): Promise<void> {
    try {
      return acquire(this.#members.charge(cost), options);
    } catch (badCost) {
      return Promise.reject(badCost);
    }
  }

  /** For other `allOf`s and the adapters. */
  [CHARGE](cost: Costs): Charge {
    return this.#members.charge(cost);
  }

  /** @internal */
  protected judge(cost: Costs, attempt: Attempt): MaybeAsync<JointDecision> {
    const outcome = decide(this.#members.charge(cost), attempt);
    return Array.isArray(outcome) ? this.#describe(outcome) : after(outcome, (all) => this.#describe(all));
  }

  /** @internal */
  protected adjustTokens(verb: 'refund' | 'penalize', cost: Costs): MaybeAsync<boolean> {
    return this.#adjustEach(verb, this.#members.charge(cost).costs);
  }

  /** @internal */
  protected adjustAll(verb: 'pause' | 'block' | 'reset', ms: number): MaybeAsync<boolean> {
    checkAdjustment(verb, ms);
    return this.#adjustEach(
      verb,
      this.#members.gates.map(() => ms),
    );
  }

  #adjustEach(verb: Adjustment, amounts: readonly number[]): MaybeAsync<boolean> {
    const { gates } = this.#members;
    const outcomes = together(() => gates.map((gate, position) => adjust(gate, verb, amounts[position])));
    return after(gather(outcomes), (applied) => !applied.includes(false));
  }

  #describe(verdicts: Verdict[]): JointDecision {
    const { gates, mentions } = this.#members;
    const decision = jointDecision(gates, verdicts);
    if (mentions !== undefined) decision.limits = mentions.map(({ position }) => decision.limits[position]);
    return decision;
  }

  #tightest(): Rule {
    const rules = this.#members.gates.map((gate) => gate.rule());
    return rules.reduce((least, rule) => (rule.capacity < least.capacity ? rule : least));
  }
}

/** Several in-memory limits as one: all are charged, or none. */
export class AllOf extends Joint implements Limiter {
  /** Takes from every member if each has its cost. A denial takes nothing. */
  tryAcquire(cost: Costs = 1): boolean {
    return allAllowed(decide(this[CHARGE](cost), TAKE_BRIEFLY) as Verdict[]);
  }

  /** As `tryAcquire`, with the least `remaining`, the longest times, and each member's own answer. */
  consume(cost: Costs = 1): JointDecision {
    return this.judge(cost, TAKE) as JointDecision;
  }

  /** What `consume` would answer. It takes nothing. */
  peek(cost: Costs = 1): JointDecision {
    return this.judge(cost, PEEK) as JointDecision;
  }

  /** The fewest whole tokens that any member has now. */
  getAvailableTokens(): number {
    return this.peek(0).remaining;
  }

  /** Gives tokens back to every member. */
  refund(cost: Costs = 1): void {
    this.adjustTokens('refund', cost);
  }

  /** Takes tokens from every member, whether or not they are there. */
  penalize(cost: Costs): void {
    this.adjustTokens('penalize', cost);
  }

  /** Pauses every member. */
  pause(ms: number): void {
    this.adjustAll('pause', ms);
  }

  /** Blocks every member. */
  block(ms: number): void {
    this.adjustAll('block', ms);
  }

  /** Fills every member, and lifts its block and pause. */
  reset(): void {
    this.adjustAll('reset', 0);
  }
}

/** Several limits as one, some of them in Redis. A change resolves to false if Redis was away for any member. */
export class AsyncAllOf extends Joint implements AsyncLimiter {
  /** Takes from every member if each has its cost. A denial takes nothing. */
  async consume(cost: Costs = 1): Promise<JointDecision> {
    return this.judge(cost, TAKE);
  }

  /** What `consume` would answer. It takes nothing. */
  async peek(cost: Costs = 1): Promise<JointDecision> {
    return this.judge(cost, PEEK);
  }

  /** The fewest whole tokens that any member has now. */
  async getAvailableTokens(): Promise<number> {
    return (await this.peek(0)).remaining;
  }

  /** Gives tokens back to every member. */
  async refund(cost: Costs = 1): Promise<boolean> {
    return this.adjustTokens('refund', cost);
  }

  /** Takes tokens from every member, whether or not they are there. */
  async penalize(cost: Costs): Promise<boolean> {
    return this.adjustTokens('penalize', cost);
  }

  /** Pauses every member. */
  async pause(ms: number): Promise<boolean> {
    return this.adjustAll('pause', ms);
  }

  /** Blocks every member. */
  async block(ms: number): Promise<boolean> {
    return this.adjustAll('block', ms);
  }

  /** Fills every member, and lifts its block and pause. */
  async reset(): Promise<boolean> {
    return this.adjustAll('reset', 0);
  }
}

/** A limiter in memory, which answers at once. A `Pacer` is one too. */
type SyncMember = Chargeable & { tryAcquire(cost?: number): boolean };

/** Joins limits so that a call is charged to all of them or to none. */
export function allOf(...limiters: SyncMember[]): AllOf;
/** Joins limits, some of them in Redis, so that a call is charged to all of them or to none. */
export function allOf(...limiters: Chargeable[]): AsyncAllOf;
export function allOf(...limiters: unknown[]): AllOf | AsyncAllOf {
  const members = Members.of(limiters);
  return isRemote(members.gates) ? new AsyncAllOf(members) : new AllOf(members);
}
