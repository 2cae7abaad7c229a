// Who is waiting for what on this thread. `dispatch.ts` decides who goes.
//
// Waiters that need the same gates form a party, and only a party's first waiter can go next. A gate's queue
// is therefore a queue of parties. A party of an `allOf` sits in the queue of the gate that is holding it up,
// and moves from queue to queue as one, however many waiters it has.
import type { Gate } from '../core/gate.js';
import { Heap, type HeapItem } from '../core/heap.js';
import { Stint } from './stint.js';
import { nextSerial, outranks, type Waiter } from './waiter.js';

/** How many waiters there are, and the tokens that they want. */
export interface Demand {
  waiters: number;
  tokens: number;
}

/** What keeps a limiter's queues. */
export interface QueueOwner {
  waiting: number;
  /** An estimate, which is 0 in memory and before the first reply. */
  roundTripMs: number;
  /** Told when no party needs the queue any more. */
  retire(queue: Queue): void;
}

/** The most waiters that go to a remote store together before any has been refused. */
const FIRST_ROUND_SIZE = 512;

function seatOutranks(one: Seat, other: Seat): boolean {
  return outranks(one.party.first as Waiter, other.party.first as Waiter);
}

/** The parties that are waiting for one gate. */
export class Queue implements Demand {
  readonly owner: QueueOwner;
  readonly key: string;
  readonly limitId: string;
  readonly stint: Stint;
  readonly seats = new Heap<Seat>(seatOutranks);
  /** The party that needs this gate alone. */
  soleParty: Party | undefined = undefined;
  /** The parties that need this gate first and others after it, by the serial numbers of their queues. */
  jointParties: Map<string, Party> | undefined = undefined;
  /** Unique on this thread. */
  readonly serial: number = nextSerial();
  /** How many parties need this gate, seated here or not. */
  parties = 0;
  /** The demand of the seated parties. */
  waiters = 0;
  tokens = 0;
  /** No seated waiter has a lower priority. */
  lowestPriority = Infinity;
  /** The round that has takes on their way to this gate's store. */
  round: object | undefined = undefined;
  /** Whether the limit was changed meanwhile, which outdates that round's refusals. */
  changedInRound = false;
  roundSize = FIRST_ROUND_SIZE;

  constructor(owner: QueueOwner, gate: Gate) {
    this.owner = owner;
    this.key = String(gate.key);
    this.limitId = gate.limitId;
    this.stint = new Stint(gate.host.clock);
  }

  get first(): Party | undefined {
    return this.seats.first?.party;
  }

  /** The demand that a new waiter of `party` would have ahead of it here. */
  demandAhead(priority: number, party?: Party): Demand {
    const own = party?.seats.find((seat) => seat.queue === this);
    const waiters = this.waiters + (own === undefined ? 0 : own.party.waiters.size - own.waiters);
    if (priority <= Math.min(this.lowestPriority, party?.lowestPriority ?? Infinity)) {
      return { waiters, tokens: this.tokens + (own === undefined ? 0 : own.wanted - own.tokens) };
    }
    const isAhead = (waiter: Waiter): boolean => waiter.priority >= priority;
    const wantedBy = ({ party, position }: Seat): number =>
      party.waiters.sumFront(isAhead, (waiter) => waiter.costs[position]);
    const others = this.seats.sumFront(
      (seat) => isAhead(seat.party.first as Waiter),
      (seat) => (seat === own ? 0 : seat.isSlowest ? wantedBy(seat) : seat.tokens),
    );
    return { waiters, tokens: others + (own === undefined ? 0 : wantedBy(own)) };
  }
}

/** A party's need of one gate. While the party sits in that gate's queue, this is its entry. */
export class Seat implements HeapItem, Demand {
  readonly party: Party;
  readonly queue: Queue;
  /** Which of the party's gates it is for. */
  readonly position: number;
  /** Whether this gate is the slowest to make the party's costs. */
  readonly isSlowest: boolean;
  heapIndex = -1;
  isChosen = false;
  /** The tokens that the whole party wants of this gate. */
  wanted = 0;
  /** What it adds to its queue's demand. */
  waiters = 0;
  tokens = 0;
  /** How long the party's first waiter has had to wait for this gate. */
  waitedForMs = 0;

  constructor(party: Party, queue: Queue, position: number, isSlowest: boolean) {
    this.party = party;
    this.queue = queue;
    this.position = position;
    this.isSlowest = isSlowest;
  }

  /** Brings the queue up to date with the party. */
  update(): void {
    const { party, queue } = this;
    const first = this.isChosen ? party.first : undefined;
    if (first === undefined) {
      if (this.heapIndex >= 0) queue.seats.remove(this);
    } else if (this.heapIndex < 0) queue.seats.add(this);
    else queue.seats.reorder(this);
    // Behind its first waiter, a party is held up by its slowest gate, and others may pass it at the rest.
    const waiters = first === undefined ? 0 : this.isSlowest ? party.waiters.size : 1;
    const tokens = first === undefined ? 0 : this.isSlowest ? this.wanted : first.costs[this.position];
    const isEmpty = queue.seats.size === 0;
    queue.waiters += waiters - this.waiters;
    queue.tokens = isEmpty ? 0 : queue.tokens + (tokens - this.tokens);
    queue.lowestPriority = isEmpty ? Infinity : Math.min(queue.lowestPriority, party.lowestPriority);
    this.waiters = waiters;
    this.tokens = tokens;
  }
}

function slowestOf({ gates, costs }: Waiter): number {
  if (gates.length === 1) return 0;
  const times = gates.map((gate, position) => (costs[position] * gate.rule().per) / gate.rule().rate || 0);
  return times.indexOf(Math.max(...times));
}

/** The waiters that need one set of gates. */
export class Party {
  readonly seats: readonly Seat[];
  /** Those whose takes are on their way to a store are not in here. */
  readonly waiters = new Heap<Waiter>(outranks);
  lowestPriority = Infinity;
  /** All its waiters, wherever they are. */
  size = 0;
  /** Set while the party is asleep. */
  cancelSleep: (() => void) | undefined = undefined;
  readonly #id: string;

  /** The party that needs these queues, if there is one. */
  static find(queues: readonly Queue[]): Party | undefined {
    return queues.length === 1 ? queues[0].soleParty : queues[0].jointParties?.get(idOf(queues));
  }

  constructor(queues: readonly Queue[], founder: Waiter) {
    const slowest = slowestOf(founder);
    this.seats = queues.map((queue, position) => new Seat(this, queue, position, position === slowest));
    this.seats[slowest].isChosen = true;
    this.#id = queues.length === 1 ? '' : idOf(queues);
    for (const queue of queues) if (queue.parties++ === 0) queue.stint.resume(queue.stint.clock.now());
    if (queues.length === 1) queues[0].soleParty = this;
    else queues[0].jointParties = (queues[0].jointParties ?? new Map()).set(this.#id, this);
  }

  get first(): Waiter | undefined {
    return this.waiters.first;
  }

  enrol(waiter: Waiter): void {
    this.#count(1);
    this.lowestPriority = Math.min(this.lowestPriority, waiter.priority);
    this.lineUp(waiter);
  }

  /** Removes a waiter for good. The last one ends the party. */
  dismiss(waiter: Waiter): void {
    if (waiter.heapIndex >= 0) this.stepOut(waiter);
    this.#count(-1);
    if (this.size > 0) return;
    this.stopSleeping();
    const { queue } = this.seats[0];
    if (this.seats.length === 1) queue.soleParty = undefined;
    else queue.jointParties?.delete(this.#id);
    for (const { queue } of this.seats) if (--queue.parties === 0) queue.owner.retire(queue);
  }

  lineUp(waiter: Waiter): void {
    this.waiters.add(waiter);
    this.#want(waiter, 1);
  }

  stepOut(waiter: Waiter): void {
    this.waiters.remove(waiter);
    this.#want(waiter, -1);
  }

  stopSleeping(): void {
    this.cancelSleep?.();
    this.cancelSleep = undefined;
  }

  #want({ costs }: Waiter, sign: number): void {
    for (const seat of this.seats) {
      seat.wanted = this.waiters.size === 0 ? 0 : seat.wanted + sign * costs[seat.position];
      seat.update();
    }
  }

  /** A waiter counts once for a limiter, even if it needs several of its gates. */
  #count(change: number): void {
    this.size += change;
    for (const { queue, position } of this.seats) {
      const isFirst =
        position === 0 || this.seats.findIndex((seat) => seat.queue.owner === queue.owner) === position;
      if (isFirst) queue.owner.waiting += change;
    }
  }
}

function idOf(queues: readonly Queue[]): string {
  return queues.map(({ serial }) => serial).join();
}
