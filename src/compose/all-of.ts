import { checkAmount, checkWaitOptions, outOfRange } from '../core/checks.js';
import type { AsyncLimiter, Decision, Limit, Limiter, WaitOptions } from '../core/types.js';
import type { Pacer } from '../memory/pacer.js';
import { PROBE } from '../memory/probe.js';
import { JointQueue } from '../waiting/joint-queue.js';
import { combine, takeNow, takeSoon, tryTakeNow } from '../waiting/joint-take.js';
import { Member } from '../waiting/member.js';
import { GRANTED_NOW } from '../waiting/waiter.js';

/** One cost for all the limiters, or one for each. */
export type Costs = number | readonly number[];

const MEMBERS: unique symbol = Symbol.for('atomic-bucket.members');

/** Several limits as one. Its `capacity`, `rate` and `per` are those of the member with the least capacity. */
abstract class Joint implements Limit {
  /** @internal */
  readonly [MEMBERS]: readonly Member[];
  readonly #positions: number;
  #queue: JointQueue | undefined;

  /** @internal */
  constructor(members: readonly Member[], positions: number) {
    this[MEMBERS] = members;
    this.#positions = positions;
  }

  /** The least capacity among the members. */
  get capacity(): number {
    return this.#tightest().capacity;
  }

  /** The rate of the member with the least capacity. */
  get rate(): number {
    return this.#tightest().limiter.rate;
  }

  /** The span of `rate`, in milliseconds. */
  get per(): number {
    return this.#tightest().limiter.per;
  }

  /**
   * Waits until every limiter has its cost, then takes from all. It books nothing, so waiting for one
   * limit never holds another's tokens, and direct callers can overtake it.
   */
  acquire(cost: Costs = 1, options?: WaitOptions): Promise<void> {
    try {
      const members = this[MEMBERS];
      const costs = this.costs(cost);
      const timeoutMs = checkWaitOptions(options);
      if (options?.signal?.aborted) throw options.signal.reason;
      const remote = this instanceof AsyncAllOf;
      const alone = this.#queue?.idle !== false && members.every((member) => member.line() === undefined);
      if (!remote && alone && tryTakeNow(members, costs, false)) return GRANTED_NOW;
      this.#queue ??= new JointQueue(members, remote);
      return this.#queue.add(costs, timeoutMs, options?.signal);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** @internal */
  [PROBE](cost: Costs, countDenial: boolean): Decision | Promise<Decision> {
    const costs = this.costs(cost);
    const answers = this[MEMBERS].map((member, index) =>
      member.probeBehind(member.line()?.demand ?? 0, costs[index], countDenial),
    );
    return this instanceof AsyncAllOf ? Promise.all(answers).then(combine) : combine(answers as Decision[]);
  }

  /** @internal */
  protected costs(cost: Costs): number[] {
    const each = Array.isArray(cost);
    if (each && cost.length !== this.#positions) {
      throw outOfRange('cost', `one number, or one for each of the ${this.#positions} limiters`, cost);
    }
    const costs: number[] = [];
    for (const { positions } of this[MEMBERS]) {
      let total = 0;
      for (const position of positions) total += checkAmount('cost', each ? cost[position] : cost);
      costs.push(total);
    }
    return costs;
  }

  /** @internal */
  protected refundEach(cost: Costs): unknown[] {
    return this.costs(cost).map((tokens, index) => this[MEMBERS][index].limiter.refund?.(tokens));
  }

  #tightest(): Member {
    return this[MEMBERS].reduce((least, member) => (member.capacity < least.capacity ? member : least));
  }
}

/** Several in-memory limits as one: all are charged, or none. */
export class AllOf extends Joint implements Limiter {
  /** Takes from every limiter if each has its cost. A denial takes nothing. */
  tryAcquire(cost: Costs = 1): boolean {
    return tryTakeNow(this[MEMBERS], this.costs(cost), true);
  }

  /** As `tryAcquire`, with the least `remaining` and the longest times. */
  consume(cost: Costs = 1): Decision {
    return combine(takeNow(this[MEMBERS], this.costs(cost), true));
  }

  /** Gives tokens back to every bucket. */
  refund(cost: Costs = 1): void {
    this.refundEach(cost);
  }
}

/** Several limits as one, some of them in Redis. It has no `tryAcquire`. */
export class AsyncAllOf extends Joint implements AsyncLimiter {
  /** Takes from every limiter if each has its cost; gives the least `remaining` and the longest times. */
  async consume(cost: Costs = 1): Promise<Decision> {
    return combine(await takeSoon(this[MEMBERS], this.costs(cost), true));
  }

  /** Gives tokens back to every bucket. */
  async refund(cost: Costs = 1): Promise<void> {
    await Promise.all(this.refundEach(cost));
  }
}

/** Joins limits so that a call is charged to all of them or to none. */
export function allOf(...limiters: (Limiter | Pacer)[]): AllOf;
/** Joins limits, some of them in Redis, so that a call is charged to all of them or to none. */
export function allOf(...limiters: (Limiter | Pacer | AsyncLimiter)[]): AsyncAllOf;
export function allOf(...limiters: unknown[]): AllOf | AsyncAllOf {
  if (limiters.length === 0) throw new TypeError('allOf needs at least one limiter');
  const members: Member[] = [];
  for (let position = 0; position < limiters.length; position++) {
    const nested = (limiters[position] as Partial<Joint> | null | undefined)?.[MEMBERS];
    if (nested === undefined) enrol(members, new Member(limiters[position], position));
    else
      for (const { limiter, positions } of nested)
        for (const _ of positions) enrol(members, new Member(limiter, position));
  }
  const Kind = members.every(({ word }) => word !== undefined) ? AllOf : AsyncAllOf;
  return new Kind(members, limiters.length);
}

/** A bucket that is named twice, such as the key of a sender who is also the recipient, must have both costs at once. */
function enrol(members: Member[], member: Member): void {
  const same = members.find((other) => other.isSame(member));
  if (same === undefined) members.push(member);
  else same.positions.push(...member.positions);
}
