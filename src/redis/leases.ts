import { detached } from '../core/clock.js';
import { type Adjustment, type Attempt, TAKE_GENTLY, type Verdict } from '../core/gate.js';
import { BucketScale } from './forms.js';
import type { FallibleStore, RedisGate } from './gate.js';
import { ALLOWED, SHORT } from './generated/script.js';
import { type Customer, Lease, type LeaseOutcome } from './lease.js';
import type { LeaseOptions } from './options.js';
import type { Reading } from './reading.js';
import { partOf, type RedisStore } from './store.js';
import { RedisVerdict, type Undo } from './verdict.js';

/** Further keys go straight to Redis, so that a flood of keys cannot fill this process. */
const MOST_LEASES = 100_000;

/**
 * A store in front of Redis that takes tokens in lots, spends them here, and gives back what grows old.
 * A call that a lease cannot serve ends it, so that Redis has the tokens back before it judges the call.
 */
export class Leases implements FallibleStore {
  readonly #redis: RedisStore;
  readonly #options: LeaseOptions;
  /** By gate, in order of expiry. */
  readonly #leases = new Map<string, Lease>();
  /** The leases of own limits, by key. A pause, a block or a reset concerns all of a key's leases. */
  readonly #ownLeases = new Map<string, Set<Lease>>();
  #sweeping = false;

  constructor(redis: RedisStore, options: LeaseOptions) {
    this.#redis = redis;
    this.#options = options;
  }

  /** Answers from what is held or was last seen, if that is enough. */
  decideAtOnce(gate: RedisGate, cost: number, attempt: Attempt): Reading | undefined {
    const now = performance.now();
    const lease = this.#current(gate, now);
    if (lease === undefined || lease.lotsOnTheirWay > 0 || cost > lease.scale.capacity) return undefined;
    return this.#decideFrom(lease, cost, attempt, now);
  }

  decide(
    gates: readonly RedisGate[],
    costs: readonly number[],
    attempt: Attempt,
  ): Promise<Verdict[] | Error> {
    const [gate] = gates;
    const part = partOf(gate, costs[0], attempt.claim?.needs?.[0]);
    if (gates.length > 1 || part.need !== undefined) return this.#askRedis(gates, costs, attempt);
    const conclude = (outcome: LeaseOutcome): Promise<Verdict[] | Error> => {
      if (outcome === undefined) return this.#askRedis(gates, costs, attempt);
      if (outcome instanceof Error) return Promise.resolve(outcome);
      const undo = attempt.takes && outcome.status === ALLOWED ? this.#undoFor(gate) : undefined;
      return Promise.resolve([new RedisVerdict(part, outcome, undo)]);
    };
    // A peek at the tokens alone must not rest on an old reply.
    if (part.cost === 0 && !attempt.takes) return this.#look(gate, attempt);
    const reading = this.decideAtOnce(gate, part.cost, attempt);
    const mayFetch = reading === undefined && attempt.takes && attempt.claim === undefined;
    return mayFetch
      ? new Promise<LeaseOutcome>((resolve) => this.awaitLot(gate, part.cost, attempt, resolve)).then(
          conclude,
        )
      : conclude(reading);
  }

  /** For a take that `decideAtOnce` could not answer. It joins a lot that is on its way, or sends for one. */
  awaitLot(gate: RedisGate, cost: number, attempt: Attempt, resolve: Customer['resolve']): void {
    const lease = this.#open(gate, cost);
    if (lease === undefined) {
      resolve(undefined);
      return;
    }
    const lacking = cost - lease.held - lease.expected;
    const customers =
      lacking <= 0 && lease.customers ? lease.customers : this.#fetch(lease, Math.max(lacking, 1));
    lease.expected -= cost;
    customers.push({ cost, attempt, resolve });
  }

  /** Has Redis judge the call, once it has back what the gates' leases held. */
  #askRedis(
    gates: readonly RedisGate[],
    costs: readonly number[],
    attempt: Attempt,
  ): Promise<Verdict[] | Error> {
    for (const gate of gates) this.end(gate);
    return this.#redis.decide(gates, costs, attempt);
  }

  end({ id }: RedisGate): void {
    this.#end(id);
  }

  adjust(gate: RedisGate, verb: Adjustment, amount: number): Promise<Error | undefined> {
    if (verb === 'refund' || verb === 'penalize') {
      const steps = gate.scale.steps(amount);
      if (this.#changeHeld(gate, verb === 'refund' ? steps : -steps)) return Promise.resolve(undefined);
    } else {
      for (const { id } of this.#ownLeases.get(gate.key) ?? []) this.#end(id);
      this.#end(gate.idOfTableGate);
    }
    return this.#redis.adjust(gate, verb, amount);
  }

  holdTurn(gate: RedisGate, waitedMs: number, forMs: number): void {
    this.#redis.holdTurn(gate, waitedMs, forMs);
  }

  /** Only Redis can start a block or tell a waiter whose turn it is, so it must see those refusals. */
  #decideFrom(lease: Lease, cost: number, attempt: Attempt, now: number): Reading | undefined {
    const reading = lease.decide(cost, attempt.takes, now);
    const startsBlock = attempt.blocks && lease.scale.rule.blockMs > 0 && reading?.status === SHORT;
    return startsBlock || (attempt.claim !== undefined && reading?.status !== ALLOWED) ? undefined : reading;
  }

  async #look(gate: RedisGate, attempt: Attempt): Promise<Verdict[] | Error> {
    const held = this.#current(gate, performance.now())?.held ?? 0;
    const part = partOf(gate, 0);
    const outcome = await this.#redis.ask('decide', part, '', attempt);
    if (outcome instanceof Error) return outcome;
    return [new RedisVerdict(part, { ...outcome[0], amount: outcome[0].amount + held }, undefined)];
  }

  /** Tokens that go back into the lot are as if they had never left it. */
  #undoFor(gate: RedisGate): Undo {
    return (part, reading, late) =>
      part.scale === gate.scale && this.#changeHeld(gate, part.cost)
        ? undefined
        : this.#redis.undo(part, reading, late);
  }

  /** Adds to or takes from what is held, if the result is within one lot. Otherwise ends the lease. */
  #changeHeld(gate: RedisGate, change: number): boolean {
    const lease = this.#current(gate, performance.now());
    if (lease === undefined) return false;
    const held = lease.held + change;
    const fits = lease.lotsOnTheirWay === 0 && held >= 0 && held <= lease.lotSize && !lease.seen?.blockedUs;
    if (fits) lease.held = held;
    else this.#end(lease.id);
    return fits;
  }

  #current(gate: RedisGate, now: number): Lease | undefined {
    const lease = this.#leases.get(gate.id);
    if (lease === undefined || (lease.scale === gate.scale && now < lease.expiresAt)) return lease;
    this.#end(lease.id);
    return undefined;
  }

  /** The gate's lease, if it has or can have one. */
  #open(gate: RedisGate, cost: number): Lease | undefined {
    const { id, key, scale } = gate;
    if (!(scale instanceof BucketScale) || cost > scale.capacity) return undefined;
    let lease = this.#leases.get(id);
    if (lease !== undefined || this.#leases.size >= MOST_LEASES) return lease;
    lease = new Lease(id, key, scale, this.#options.tokens);
    if (gate.limitId !== '') this.#ownLeases.set(key, (this.#ownLeases.get(key) ?? new Set()).add(lease));
    this.#renew(lease, performance.now());
    return lease;
  }

  /** Gives back what is held, and forgets what was seen. */
  #end(id: string): void {
    const lease = this.#leases.get(id);
    if (lease === undefined) return;
    this.#leases.delete(id);
    const ofKey = this.#ownLeases.get(lease.key);
    if (ofKey?.delete(lease) && ofKey.size === 0) this.#ownLeases.delete(lease.key);
    if (lease.lotsOnTheirWay === 0) this.#release(lease, 0);
  }

  #fetch(lease: Lease, least: number): Customer[] {
    const { key, scale } = lease;
    const most = Math.max(least, lease.lotSize);
    const customers: Customer[] = [];
    lease.customers = customers;
    lease.expected += most;
    lease.lotsOnTheirWay++;
    const settle = (outcome: Reading[] | Error): void => {
      lease.expected -= most;
      lease.lotsOnTheirWay--;
      if (lease.customers === customers) lease.customers = undefined;
      this.#serve(lease, customers, outcome instanceof Error ? outcome : outcome[0]);
    };
    const parts = [{ key, scale, cost: least, need: undefined, most }];
    this.#redis.link.submit({ verb: 'decide', parts, attempt: TAKE_GENTLY, fields: '', settle });
    return customers;
  }

  #serve(lease: Lease, customers: readonly Customer[], outcome: Reading | Error): void {
    const now = performance.now();
    const isCurrent = this.#leases.get(lease.id) === lease;
    if (!(outcome instanceof Error)) {
      const granted = outcome.fourth;
      // Do not extend the life of held tokens if Redis granted nothing.
      if (isCurrent && (granted > 0 || lease.held === 0)) this.#renew(lease, now);
      lease.held += granted;
      lease.seen = outcome;
      lease.seenAt = now;
    }
    for (const { cost, attempt, resolve } of customers) {
      lease.expected += cost;
      resolve(outcome instanceof Error ? outcome : this.#decideFrom(lease, cost, attempt, now));
    }
    if (lease.lotsOnTheirWay === 0) this.#release(lease, isCurrent ? lease.lotSize : 0);
  }

  #release(lease: Lease, keep: number): void {
    if (lease.held <= keep) return;
    this.#redis.tell('release', { key: lease.key, scale: lease.scale, cost: lease.held - keep });
    lease.held = keep;
  }

  #renew(lease: Lease, now: number): void {
    lease.expiresAt = now + this.#options.maxAgeMs;
    this.#leases.delete(lease.id);
    this.#leases.set(lease.id, lease);
    if (!this.#sweeping) this.#sweep();
  }

  #sweep(): void {
    const now = performance.now();
    for (const { id, expiresAt } of this.#leases.values()) {
      if (now < expiresAt) {
        this.#sweeping = true;
        detached(() => setTimeout(() => this.#sweep(), expiresAt - now)).unref();
        return;
      }
      this.#end(id);
    }
    this.#sweeping = false;
  }
}
