import type { Decision } from '../core/types.js';
import type { Connection } from './client.js';
import type { Link } from './link.js';
import type { LeaseOptions } from './options.js';
import type { Level, Scale } from './scale.js';
import { Verb } from './script.js';

/** Further keys go straight to Redis, so that a flood of keys cannot fill this process. */
const MOST_LEASES = 100_000;

interface Claim {
  readonly cost: number;
  readonly spend: boolean;
  resolve(answer: Answer): void;
}

/** `undefined` sends the call straight to Redis. */
type Answer = Decision | Error | undefined;

/** What this instance holds and knows of one key. Amounts are in steps. */
class Lease {
  readonly key: string;
  readonly scale: Scale;
  readonly lotSize: number;
  held = 0;
  /** What the lots on their way will add, less what their claims will spend. */
  expected = 0;
  lotsOnTheirWay = 0;
  /** The claims that wait for the newest lot, while that is on its way. */
  claims: Claim[] | undefined = undefined;
  /** The shared bucket when last seen. Other instances can only have lowered it, refunds aside. */
  level: Level | undefined = undefined;
  seenAt = 0;
  expiresAt = 0;

  constructor(key: string, scale: Scale, tokens: number) {
    this.key = key;
    this.scale = scale;
    this.lotSize = Math.min(scale.steps(tokens), scale.capacity);
  }

  /** The answer, if it can be given without Redis: the tokens are held, or cannot be there yet. */
  decide(cost: number, spend: boolean, now: number): Decision | undefined {
    const { scale, level } = this;
    if (level === undefined) return undefined;
    const elapsedUs = (now - this.seenAt) * 1000;
    const allowed = this.held >= cost;
    const retryAfterMs = allowed ? 0 : scale.msUntil(level, cost - this.held, elapsedUs);
    if (!allowed && retryAfterMs === 0) return undefined;
    if (allowed && spend) this.held -= cost;
    return {
      allowed,
      remaining: scale.tokensWith(level, this.held),
      retryAfterMs,
      resetAfterMs: scale.msUntil(level, scale.capacity - this.held, elapsedUs),
    };
  }
}

/** The local tier: takes tokens from Redis in lots, spends them here, and gives back what grows old. */
export class Leases {
  readonly #link: Link;
  readonly #connection: Connection;
  readonly #options: LeaseOptions;
  /** In order of expiry. */
  readonly #leases = new Map<string, Lease>();
  #sweeping = false;

  constructor(link: Link, connection: Connection, options: LeaseOptions) {
    this.#link = link;
    this.#connection = connection;
    this.#options = options;
  }

  /** Answers a call from the key's lease, fetching a lot if need be. Takes nothing unless `spend` is set. */
  claim(key: string, scale: Scale, cost: number, spend: boolean): Answer | Promise<Answer> {
    if (cost > scale.capacity) return undefined;
    const now = performance.now();
    let lease = this.#current(key, scale, now);
    if (lease === undefined) {
      if (this.#leases.size >= MOST_LEASES) return undefined;
      lease = new Lease(key, scale, this.#options.tokens);
      this.#renew(lease, now);
    }
    const decision = lease.lotsOnTheirWay === 0 ? lease.decide(cost, spend, now) : undefined;
    if (decision !== undefined) return decision;

    const lacking = cost - lease.held - lease.expected;
    const claims = lacking <= 0 && lease.claims ? lease.claims : this.#fetch(lease, Math.max(lacking, 0));
    if (spend) lease.expected -= cost;
    return new Promise((resolve) => claims.push({ cost, spend, resolve }));
  }

  /** Adds to or takes from what is held, if the result is within one lot. Otherwise ends the lease. */
  adjust(key: string, scale: Scale, change: number): boolean {
    const lease = this.#current(key, scale, performance.now());
    if (lease === undefined) return false;
    const held = lease.held + change;
    const fits = lease.lotsOnTheirWay === 0 && held >= 0 && held <= lease.lotSize;
    if (fits) lease.held = held;
    else this.end(key);
    return fits;
  }

  held(key: string, scale: Scale): number {
    return this.#current(key, scale, performance.now())?.held ?? 0;
  }

  /** Gives back what is held, and forgets what was seen. */
  end(key: string): void {
    const lease = this.#leases.get(key);
    if (lease === undefined) return;
    this.#leases.delete(key);
    if (lease.lotsOnTheirWay === 0) this.#release(lease, 0);
  }

  #current(key: string, scale: Scale, now: number): Lease | undefined {
    const lease = this.#leases.get(key);
    if (lease === undefined || (lease.scale === scale && now < lease.expiresAt)) return lease;
    this.end(key);
    return undefined;
  }

  #fetch(lease: Lease, least: number): Claim[] {
    const { key, scale } = lease;
    const most = Math.max(least, lease.lotSize);
    const claims: Claim[] = [];
    lease.claims = claims;
    lease.expected += most;
    lease.lotsOnTheirWay++;
    const settle = (outcome: Level | Error): void => {
      lease.expected -= most;
      lease.lotsOnTheirWay--;
      if (lease.claims === claims) lease.claims = undefined;
      this.#serve(lease, claims, outcome);
    };
    this.#link.submit({ key, verb: Verb.lease, scale, cost: least, bound: most, settle });
    return claims;
  }

  #serve(lease: Lease, claims: Claim[], outcome: Level | Error): void {
    const now = performance.now();
    const isCurrent = this.#leases.get(lease.key) === lease;
    const failure = outcome instanceof Error ? outcome : undefined;
    if (!(outcome instanceof Error)) {
      // A refusal must not make old tokens young.
      if (isCurrent && (outcome.granted > 0 || lease.held === 0)) this.#renew(lease, now);
      lease.held += Math.max(outcome.granted, 0);
      lease.level = outcome;
      lease.seenAt = now;
    }
    for (const { cost, spend, resolve } of claims) {
      if (spend) lease.expected += cost;
      resolve(failure ?? lease.decide(cost, spend, now));
    }
    if (lease.lotsOnTheirWay === 0) this.#release(lease, isCurrent ? lease.lotSize : 0);
  }

  #release(lease: Lease, keep: number): void {
    if (lease.held <= keep) return;
    // Nobody waits for this, so a client that its owner has closed is no failure to report.
    if (this.#connection.isReady()) this.#link.ask(lease.key, Verb.release, lease.scale, lease.held - keep);
    lease.held = keep;
  }

  #renew(lease: Lease, now: number): void {
    lease.expiresAt = now + this.#options.maxAgeMs;
    this.#leases.delete(lease.key);
    this.#leases.set(lease.key, lease);
    if (!this.#sweeping) this.#sweep();
  }

  #sweep(): void {
    const now = performance.now();
    for (const { key, expiresAt } of this.#leases.values()) {
      if (now < expiresAt) {
        this.#sweeping = true;
        setTimeout(() => this.#sweep(), expiresAt - now).unref();
        return;
      }
      this.end(key);
    }
    this.#sweeping = false;
  }
}
