// Who is waiting for what on this thread.
//
// Waiters that need the same gates, at the same priority, form a party. Only a party's first waiter can go
// next, so a gate's queue is a queue of parties. The party of an `allOf` has a seat for each of its gates. It
// sits at the gate that is holding it up, and moves from queue to queue as one, however many waiters it has.
import type { Gate } from '../core/gate.js';
import { Heap, type HeapItem } from '../core/heap.js';
import { nextSerial, together, wake } from './agenda.js';
import { msToMake, Stint } from './stint.js';
import { outranks, type Waiter } from './waiter.js';

/** A number of waiters, and the tokens that they want. */
export interface Demand {
  waiters: number;
  tokens: number;
}

/** What keeps a limiter's queues. */
export interface QueueOwner {
  waiting: number;
  /** An estimate, which is 0 in memory and before the first reply. */
  roundTripMs: number;
  serve(queue: Queue): void;
}

/** The most takes that go to a remote gate together before it has refused any. */
const FIRST_ROUND_SIZE = 512;

const seatOutranks = (one: Seat, other: Seat): boolean => one.party.outranks(other.party);

/** The parties that are waiting for one gate. Its demand is that of the parties that sit here. */
export class Queue implements Demand {
  readonly owner: QueueOwner;
  readonly key: string;
  readonly limitId: string;
  readonly stint: Stint;
  readonly serial: number = nextSerial();
  readonly seats = new Heap<Seat>(seatOutranks);
  /** The party that needs this gate alone, at priority 0. Most queues have no other, and so need no map. */
  plainParty: Party | undefined = undefined;
  /** The other parties whose first gate this is. */
  otherParties: Map<string, Party> | undefined = undefined;
  /** How many parties need this gate, wherever they sit. */
  parties = 0;
  waiters = 0;
  tokens = 0;
  /** No party that sits here has a lower priority. */
  lowestPriority = Infinity;
  /** The round that has takes on their way to this gate's store, and how many the next may have. */
  round: object | undefined = undefined;
  roundSize = FIRST_ROUND_SIZE;
  /** Running counts of this thread's changes to the gate, and of the pauses and blocks among them. */
  changes = 0;
  stops = 0;
  /** A running total of the waiters that have left without their tokens. */
  shed: Demand | undefined = undefined;

  constructor(owner: QueueOwner, gate: Gate) {
    this.owner = owner;
    this.key = String(gate.key);
    this.limitId = gate.limitId;
    this.stint = new Stint(gate.host.clock);
  }

  get first(): Party | undefined {
    return this.seats.first?.party;
  }

  serve(): void {
    this.owner.serve(this);
  }

  /** The tokens that the parties here want before a new waiter of `priority`. */
  tokensAhead(priority: number): number {
    if (priority <= this.lowestPriority) return this.tokens;
    return this.seats.sumFront(
      (seat) => seat.party.priority >= priority,
      (seat) => seat.tokens,
    );
  }
}

/** A party's need of one gate. Its demand is what it adds to that gate's queue. */
export class Seat implements HeapItem, Demand {
  readonly party: Party;
  readonly queue: Queue;
  /** Which of the party's gates it is for. */
  readonly position: number;
  /** Whether this gate is the slowest to make the party's costs. */
  readonly isSlowest: boolean;
  heapIndex = -1;
  isTaken: boolean;
  waiters = 0;
  tokens = 0;
  /** The tokens that the whole party wants of this gate. */
  wanted = 0;
  /** How long the party's first waiter has had to wait here, and whether it then gave up its place. */
  waitedMs = 0;
  hasGivenWay = false;

  constructor(party: Party, queue: Queue, position: number, isSlowest: boolean) {
    this.party = party;
    this.queue = queue;
    this.position = position;
    this.isSlowest = isSlowest;
    this.isTaken = isSlowest;
  }

  /** Brings the queue up to date with the party. */
  update(): void {
    const { party, queue } = this;
    const first = this.isTaken ? party.first : undefined;
    if (first === undefined) {
      if (this.heapIndex >= 0) queue.seats.remove(this);
    } else if (this.heapIndex < 0) queue.seats.add(this);
    else queue.seats.reorder(this);
    // Behind its first waiter, a party is held up by its slowest gate, and others may pass it at the rest.
    const waiters = first === undefined ? 0 : this.isSlowest ? party.waiters.size : 1;
    const tokens = first === undefined ? 0 : this.isSlowest ? this.wanted : first.costs[this.position];
    const isEmpty = queue.seats.size === 0;
    queue.waiters += waiters - this.waiters;
    // Starting again from 0 keeps the rounding of fractional costs from building up.
    queue.tokens = isEmpty ? 0 : queue.tokens + (tokens - this.tokens);
    queue.lowestPriority = isEmpty ? Infinity : Math.min(queue.lowestPriority, party.priority);
    this.waiters = waiters;
    this.tokens = tokens;
  }
}

function slowestOf({ gates, costs }: Waiter): number {
  if (gates.length === 1) return 0;
  const times = gates.map((gate, position) => msToMake(gate, costs[position]));
  return times.indexOf(Math.max(...times));
}

/** Tells apart the parties that share a first gate. It is empty for that gate's plain party. */
function idOf(queues: readonly Queue[], priority: number): string {
  return queues.length === 1 && priority === 0 ? '' : `${priority} ${queues.map(({ serial }) => serial)}`;
}

/** The waiters that need one set of gates, at one priority. */
export class Party {
  readonly priority: number;
  readonly seats: readonly Seat[];
  /** Those whose takes are on their way to a store have stepped out of this. */
  readonly waiters = new Heap<Waiter>(outranks);
  /** Set while the party is asleep. */
  cancelSleep: (() => void) | undefined = undefined;
  /** When it was first refused since it last had a grant, by the clock of its first gate. */
  refusedAt = Infinity;
  #size = 0;
  readonly #id: string;
  /** A waiter counts once for a limiter, even if it needs several of that limiter's gates. */
  readonly #owners: QueueOwner[];

  static find(queues: readonly Queue[], priority: number): Party | undefined {
    const id = idOf(queues, priority);
    return id === '' ? queues[0].plainParty : queues[0].otherParties?.get(id);
  }

  constructor(queues: readonly Queue[], founder: Waiter) {
    const { priority } = founder;
    const slowest = slowestOf(founder);
    this.priority = priority;
    this.seats = queues.map((queue, position) => new Seat(this, queue, position, position === slowest));
    this.#id = idOf(queues, priority);
    this.#owners = queues.length === 1 ? [queues[0].owner] : [...new Set(queues.map(({ owner }) => owner))];
    for (const queue of queues) if (queue.parties++ === 0) queue.stint.resume();
    if (this.#id === '') queues[0].plainParty = this;
    else queues[0].otherParties = (queues[0].otherParties ?? new Map()).set(this.#id, this);
  }

  get first(): Waiter | undefined {
    return this.waiters.first;
  }

  /** Whether it is first wherever it sits. */
  get leads(): boolean {
    return this.seats.every(({ isTaken, queue }) => !isTaken || queue.first === this);
  }

  /** Both parties must have a first waiter. */
  outranks(other: Party): boolean {
    return outranks(this.first as Waiter, other.first as Waiter);
  }

  enrol(waiter: Waiter): void {
    this.#count(1);
    this.lineUp(waiter);
  }

  /** Removes a waiter for good. The last one ends the party, and wakes its queues so that they can close. */
  dismiss(waiter: Waiter): void {
    waiter.hasEnded = true;
    waiter.unwatchSignal?.();
    waiter.cancelDeadline?.();
    if (waiter.heapIndex >= 0) this.stepOut(waiter);
    this.#count(-1);
    if (this.#size > 0) return;
    this.stopSleeping();
    if (this.#id === '') this.seats[0].queue.plainParty = undefined;
    else this.seats[0].queue.otherParties?.delete(this.#id);
    for (const { queue } of this.seats) if (--queue.parties === 0) wake(queue);
  }

  lineUp(waiter: Waiter): void {
    this.waiters.add(waiter);
    this.#want(waiter, 1);
  }

  stepOut(waiter: Waiter): void {
    this.waiters.remove(waiter);
    this.#want(waiter, -1);
  }

  /** Has the queues that it sits in served. */
  wake(): void {
    together(() => {
      for (const { isTaken, queue } of this.seats) if (isTaken) wake(queue);
    });
  }

  stopSleeping(): void {
    this.cancelSleep?.();
    this.cancelSleep = undefined;
  }

  #want({ costs }: Waiter, sign: number): void {
    for (let position = 0; position < costs.length; position++) {
      const seat = this.seats[position];
      seat.wanted = this.waiters.size === 0 ? 0 : seat.wanted + sign * costs[position];
      seat.update();
    }
  }

  #count(change: number): void {
    this.#size += change;
    for (let index = 0; index < this.#owners.length; index++) this.#owners[index].waiting += change;
  }
}
