import type { Decision } from '../core/types.js';
import { allAllowed, takeNow, takeSoon } from './joint-take.js';
import type { Contender, Line } from './line.js';
import { List } from './list.js';
import type { Member } from './member.js';
import { refusal, Waiter } from './waiter.js';

let arrivals = 0;

/** One `allOf` wait. It stands in the line of whichever member holds it up longest. */
class JointWaiter extends Waiter implements Contender {
  previous: JointWaiter | undefined = undefined;
  next: JointWaiter | undefined = undefined;
  readonly arrival = arrivals++;
  readonly costs: readonly number[];
  line: Line | undefined = undefined;
  lineCost = 0;
  slot = 0;
  /** The timeout, until it has been judged against the line that the wait first joins. */
  unjudgedTimeoutMs: number | undefined = undefined;
  readonly #queue: JointQueue;
  #asking = false;

  constructor(queue: JointQueue, costs: readonly number[], signal: AbortSignal | undefined) {
    super(signal);
    this.#queue = queue;
    this.costs = costs;
  }

  attempt(): void {
    if (this.#asking || this.settled) return;
    const { members, remote } = this.#queue;
    const behind = members.findIndex(
      (member, index) => this.costs[index] > 0 && (member.line()?.first?.arrival ?? Infinity) < this.arrival,
    );
    if (behind >= 0) this.#standAt(behind);
    else if (!remote) this.#conclude(takeNow(members, this.costs, false));
    else this.#ask().catch((error) => this.abort(error));
  }

  withdraw(): void {
    this.#leaveLine();
    this.#queue.remove(this);
  }

  async #ask(): Promise<void> {
    const { members } = this.#queue;
    this.#asking = true;
    const decisions = await takeSoon(members, this.costs, false);
    this.#asking = false;
    if (!this.settled) this.#conclude(decisions);
    else if (allAllowed(decisions))
      await Promise.all(members.map((member, index) => member.undo(this.costs[index])));
  }

  #conclude(decisions: readonly Decision[]): void {
    if (allAllowed(decisions)) {
      this.grant();
      this.withdraw();
      return;
    }
    const waits = decisions.map(({ allowed, retryAfterMs }) => (allowed ? 0 : Math.max(retryAfterMs, 1)));
    const longest = Math.max(...waits);
    const slowest = waits.indexOf(longest);
    const error = this.#refusalAt(slowest, longest);
    if (error !== undefined) this.abort(error);
    else if (this.#standAt(slowest).first === this) this.line?.retryAfter(longest);
  }

  /** Waits that begin together all ask Redis before any is in a line, so each is judged again as it joins one. */
  #refusalAt(index: number, waitMs: number): Error | undefined {
    const timeoutMs = this.unjudgedTimeoutMs;
    this.unjudgedTimeoutMs = undefined;
    if (waitMs === Infinity) return refusal(this.costs[index], waitMs, Infinity);
    const member = this.#queue.members[index];
    const line = member.line();
    if (timeoutMs === undefined || line === undefined || this.line !== undefined) return undefined;
    const totalMs = waitMs + member.msFor(line.demand);
    const fullAt = line.size >= member.maxQueue ? member.maxQueue : undefined;
    return totalMs > timeoutMs || fullAt !== undefined
      ? refusal(this.costs[index], totalMs, timeoutMs, fullAt)
      : undefined;
  }

  #standAt(index: number): Line {
    const member = this.#queue.members[index];
    if (this.line !== undefined && this.line === member.line()) return this.line;
    this.#leaveLine();
    this.line = member.openLine();
    this.lineCost = this.costs[index];
    this.line.join(this, this.lineCost);
    return this.line;
  }

  #leaveLine(): void {
    this.line?.leave(this, this.lineCost);
    this.line = undefined;
  }
}

/** The waits on one `allOf`, in order. Only the first contends for tokens. */
export class JointQueue {
  readonly members: readonly Member[];
  /** Whether any member answers by promise. */
  readonly remote: boolean;
  #contender: JointWaiter | undefined;
  readonly #backlog = new List<JointWaiter>();
  /** The tokens that these waits want from each member. */
  readonly #demand: number[];
  #promoting = false;

  constructor(members: readonly Member[], remote: boolean) {
    this.members = members;
    this.remote = remote;
    this.#demand = members.map(() => 0);
  }

  get idle(): boolean {
    return this.#contender === undefined;
  }

  add(costs: readonly number[], timeoutMs: number, signal: AbortSignal | undefined): Promise<void> {
    const ahead = this.members.map((member, index) => this.#demand[index] + this.#strangersDemand(member));
    const fullAt = this.members.find((member) => this.#waitersAt(member) >= member.maxQueue)?.maxQueue;
    const waiter = new JointWaiter(this, costs, signal);
    if (this.remote && this.idle) waiter.unjudgedTimeoutMs = timeoutMs;
    this.#backlog.push(waiter);
    for (const [index, cost] of costs.entries()) this.#demand[index] += cost;
    // A first attempt refuses a cost that can never fit, so a wait that is about to make one needs no more.
    if (timeoutMs < Infinity || fullAt !== undefined || ahead.some((tokens) => tokens > 0)) {
      this.#judge(waiter, ahead, timeoutMs, fullAt);
    }
    this.#promote();
    return waiter.promise;
  }

  remove(waiter: JointWaiter): void {
    if (waiter === this.#contender) this.#contender = undefined;
    else this.#backlog.remove(waiter);
    for (const [index, cost] of waiter.costs.entries()) this.#demand[index] -= cost;
    if (this.#contender === undefined && this.#backlog.size === 0) this.#demand.fill(0);
    this.#promote();
  }

  /** A loop and not recursion: one wake may serve a hundred thousand. */
  #promote(): void {
    if (this.#promoting) return;
    this.#promoting = true;
    while (this.#contender === undefined && this.#backlog.first !== undefined) {
      const next = this.#backlog.first;
      this.#backlog.remove(next);
      this.#contender = next;
      next.attempt();
    }
    this.#promoting = false;
  }

  #strangersDemand(member: Member): number {
    const line = member.line();
    if (line === undefined) return 0;
    return line.demand - (line === this.#contender?.line ? this.#contender.lineCost : 0);
  }

  #waitersAt(member: Member): number {
    const line = member.line();
    const contending = this.#contender !== undefined && (line === undefined || line !== this.#contender.line);
    return this.#backlog.size + Number(contending) + (line?.size ?? 0);
  }

  /** Refuses the wait if, behind the tokens wanted `ahead` of it, it would be endless, unwelcome or too long. */
  #judge(waiter: JointWaiter, ahead: readonly number[], timeoutMs: number, fullAt: number | undefined): void {
    const answers = this.members.map((member, index) =>
      member.probeBehind(ahead[index], waiter.costs[index], false),
    );
    const decide = (decisions: readonly Decision[]): void => {
      const known = decisions.map(({ retryAfterMs }) => retryAfterMs);
      const longest = Math.max(...known);
      if (longest === Infinity || longest > timeoutMs || (longest > 0 && fullAt !== undefined)) {
        waiter.abort(refusal(waiter.costs[known.indexOf(longest)], longest, timeoutMs, fullAt));
      }
    };
    if (this.remote) Promise.all(answers).then(decide, (error) => waiter.abort(error));
    else decide(answers as Decision[]);
  }
}
