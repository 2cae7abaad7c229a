// Decides when each call starts. A call needs one of `concurrency` places, and then its tokens.
//
// Only a call that holds a place joins the limiter's queue, so it can start at the moment that it gets its
// tokens. Such a call is a candidate. The rest stand in line. Candidates must be the best-ranked of all that
// wait, so a newcomer that outranks one takes its place, and the other goes back in line with its rank intact.
import type { Clock } from '../../core/clock.js';
import type { Gate, Verdict } from '../../core/gate.js';
import { Heap } from '../../core/heap.js';
import { RateLimitError } from '../../core/rate-limit-error.js';
import { neverFits, queueFull, wholeMs } from '../../waiting/refusals.js';
import { SLICE_MS } from '../../waiting/stint.js';
import { giveBack } from '../../waiting/verbs.js';
import { join, takeAtOnce, withdraw } from '../../waiting/wait.js';
import { outranks, Waiter } from '../../waiting/waiter.js';
import { Admission, alarmAt } from './admission.js';
import { abortedSignal, type Call } from './call.js';
import type { CallCounts } from './types.js';

export class Scheduler implements CallCounts {
  running = 0;
  waiting = 0;
  readonly clock: Clock;
  readonly #timeoutMs: number;
  readonly #longestLine: number;
  #freePlaces: number;
  readonly #line = new Heap<Admission>(outranks);
  /** The lowest in rank is first. */
  readonly #candidates = new Heap<Admission>((one, other) => outranks(other, one));

  constructor(gates: readonly Gate[], concurrency = Infinity, timeoutMs = Infinity) {
    this.clock = gates[0].host.clock;
    this.#timeoutMs = timeoutMs;
    this.#longestLine = Math.min(...gates.map(({ host }) => host.maxQueue));
    this.#freePlaces = concurrency;
  }

  /** Runs `start` once the call has a place and its tokens. The call keeps the place until `finish`. */
  admit<Result>(call: Call, start: (verdicts: Verdict[]) => Promise<Result>): Promise<Result> {
    this.#refuseOutright(call);
    const taken = this.#freePlaces > 0 && this.#line.size === 0 ? this.#takeNow(call) : undefined;
    if (taken === undefined) return this.#wait(call, start);
    this.#freePlaces--;
    this.running++;
    return start(taken);
  }

  /** Ends a running call and has it wait again, in one step, so that no newer call slips into its place. */
  readmit<Result>(call: Call, start: (verdicts: Verdict[]) => Promise<Result>): Promise<Result> {
    this.running--;
    this.#freePlaces++;
    return this.#wait(call, start);
  }

  /** Ends a running call, and passes its place on. */
  finish(): void {
    this.running--;
    this.#freePlace();
  }

  /** Adds the counts to a limited function. */
  lendCounts<Limited extends object>(limited: Limited): Limited & CallCounts {
    return Object.defineProperties(limited as Limited & CallCounts, {
      running: { get: () => this.running },
      waiting: { get: () => this.waiting },
    });
  }

  /** The limiter would refuse these too, but only after the call had stood in line. */
  #refuseOutright(call: Call): void {
    const aborted = abortedSignal(call);
    if (aborted !== undefined) throw aborted.reason;
    if (this.#freePlaces > 0) return;
    const { gates, costs } = call.charge;
    const tooLarge = gates.findIndex((gate, position) => costs[position] > gate.rule().capacity);
    if (tooLarge >= 0) {
      gates[tooLarge].host.count(false, false);
      throw neverFits(costs[tooLarge]);
    }
    if (this.#line.size >= this.#longestLine) {
      throw queueFull(this.#lineMs(call), `maxQueue is ${this.#longestLine}`);
    }
  }

  #takeNow({ charge }: Call): Verdict[] | undefined {
    // A charge of nothing needs no answer, and a remote store would give one only after a round trip.
    const isFree = charge.costs.every((cost) => cost === 0);
    if (isFree && charge.gates.some(({ host }) => host.store !== undefined)) return [];
    return takeAtOnce(charge) as Verdict[] | undefined;
  }

  /** `start` runs after an `await`, and so in the async context of its own caller. */
  async #wait<Result>(call: Call, start: (verdicts: Verdict[]) => Promise<Result>): Promise<Result> {
    const deadline = this.#timeoutMs === Infinity ? Infinity : this.clock.now() + this.#timeoutMs;
    const admission = new Admission(call, deadline, this.#abort);
    let verdicts: Verdict[];
    this.waiting++;
    this.#line.add(admission);
    this.#advance();
    if (admission.waiter === undefined && admission.heapIndex >= 0) this.#watchDeadline(admission);
    try {
      verdicts = await admission.promise;
    } finally {
      this.waiting--;
    }
    // An abort may have come between the take and now.
    const aborted = abortedSignal(call);
    if (aborted !== undefined) {
      void Promise.allSettled([giveBack(call.charge, verdicts)]);
      this.#freePlace();
      throw aborted.reason;
    }
    this.running++;
    return start(verdicts);
  }

  #freePlace(): void {
    this.#freePlaces++;
    this.#advance();
  }

  /** Gives places to the front of the line. */
  #advance(): void {
    for (let next = this.#line.first; next !== undefined; next = this.#line.first) {
      if (this.#freePlaces === 0 && !this.#unseatFor(next)) return;
      this.#leaveLine(next);
      try {
        this.#seat(next);
        this.#freePlaces--;
      } catch (error) {
        next.reject(this.#reworded(error));
      }
    }
  }

  /** Frees the place of the lowest candidate, if `rival` outranks it. */
  #unseatFor(rival: Admission): boolean {
    for (let last = this.#candidates.first; last && outranks(rival, last); last = this.#candidates.first) {
      if (!this.#unseat(last)) continue;
      this.#line.add(last);
      this.#watchDeadline(last);
      return true;
    }
    return false;
  }

  /** Gives false if the limiter has just answered the candidate, which then keeps its place until it hears. */
  #unseat(candidate: Admission): boolean {
    this.#candidates.remove(candidate);
    if (!withdraw(candidate.waiter as Waiter, undefined)) return false;
    candidate.waiter = undefined;
    this.#freePlaces++;
    return true;
  }

  /** Takes the call's tokens or makes it a candidate. It throws if the call is refused. */
  #seat(admission: Admission): void {
    const { call, deadline } = admission;
    // Many calls may share a signal, and this one's listener may not have run yet.
    const aborted = abortedSignal(call);
    if (aborted !== undefined) throw aborted.reason;
    const leftMs = deadline === Infinity ? Infinity : deadline - this.clock.now();
    // After a stall, a place may come free before the timers of deadlines that have long passed.
    if (leftMs < -SLICE_MS) throw this.#tooLate(this.#lineMs(call));
    const taken = this.#takeNow(call);
    if (taken !== undefined) {
      admission.grant(taken);
      return;
    }
    const waiter = new Waiter(call.charge, call.priority, Math.max(0, leftMs), true, call.arrival);
    const answer = join(waiter, undefined) as Promise<Verdict[]>;
    admission.waiter = waiter;
    this.#candidates.add(admission);
    answer.then(
      (verdicts) => {
        if (admission.heapIndex >= 0) this.#candidates.remove(admission);
        admission.grant(verdicts);
      },
      (error) => {
        if (admission.waiter !== waiter) return;
        if (admission.heapIndex >= 0) this.#candidates.remove(admission);
        admission.reject(this.#reworded(error));
        this.#freePlace();
      },
    );
  }

  #leaveLine(admission: Admission): void {
    this.#line.remove(admission);
    admission.cancelAlarm?.();
    admission.cancelAlarm = undefined;
  }

  #watchDeadline(admission: Admission): void {
    if (admission.deadline === Infinity) return;
    const expire = (): void => {
      this.#leaveLine(admission);
      admission.reject(this.#tooLate(this.#lineMs(admission.call)));
    };
    if (admission.deadline <= this.clock.now()) expire();
    else admission.cancelAlarm = alarmAt(this.clock, admission.deadline, expire);
  }

  readonly #abort = (admission: Admission, reason: unknown): void => {
    if (admission.heapIndex < 0) return;
    if (admission.waiter === undefined) this.#leaveLine(admission);
    else if (!this.#unseat(admission)) return;
    admission.reject(reason);
    this.#advance();
  };

  /** Nobody knows when a place will come free, so this is the time that the line's tokens would take. */
  #lineMs({ charge: { gates, costs } }: Call): number {
    const times = gates.map((gate, position) => (costs[position] * gate.rule().per) / gate.rule().rate || 0);
    return (this.#line.size + 1) * Math.max(...times);
  }

  #tooLate(waitMs: number): RateLimitError {
    const message = `The call cannot start within its timeoutMs of ${this.#timeoutMs}`;
    return new RateLimitError(message, wholeMs(waitMs), 'ERR_LIMIT_TIMEOUT');
  }

  /** The limiter's own message would name only the part of the timeout that was left. */
  #reworded(error: unknown): unknown {
    const isTimeout = error instanceof RateLimitError && error.code === 'ERR_LIMIT_TIMEOUT';
    return isTimeout ? this.#tooLate(error.retryAfterMs) : error;
  }
}
