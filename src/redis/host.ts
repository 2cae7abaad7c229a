import { checkAmount, checkKey, checkOptions } from '../core/checks.js';
import { type Clock, systemClock } from '../core/clock.js';
import { type Adjustment, PEEK, type Queues, TAKE } from '../core/gate.js';
import { identityOf, LIMIT_OPTIONS, parseLimit, type Rule, sameAmounts } from '../core/limit.js';
import type { Decision, Key, LimitOptions, Stats } from '../core/types.js';
import { adjust, decideOne, decisionOf } from '../waiting/verbs.js';
import { Fallback } from './fallback.js';
import { ownScale, tableScale } from './forms.js';
import { type OwnLimit, RedisGate, type RedisHost } from './gate.js';
import { Leases } from './leases.js';
import { Link } from './link.js';
import type { Settings } from './options.js';
import type { Call } from './protocol.js';
import type { Reading } from './reading.js';
import type { Scale } from './scale.js';
import { partOf, RedisStore } from './store.js';

/** What `RedisTokenBucket.stats()` gives. The counts are of this instance's calls. */
export interface RedisStats extends Stats {
  /** The calls that the `whenUnavailable` policy answered, whether it allowed, denied or rejected them. */
  degraded: number;
  /** False while the client is not connected, or Redis or one of its nodes is silent or refusing. */
  redisUp: boolean;
}

/** Enough for every plan of a product. Past it the cache starts again, so limits made up on the fly cannot fill it. */
const MOST_OWN_LIMITS = 1000;

/** One Redis limiter on this thread: its stores, its limits and its counts, and the verbs of its public classes. */
export class Host implements RedisHost {
  readonly clock: Clock = systemClock();
  readonly maxQueue: number;
  readonly store: Fallback;
  queues: Queues | undefined = undefined;
  scale: Scale;
  readonly #link: Link;
  readonly #leases: Leases | undefined;
  /** By capacity, which is quick to look up and tells most limits apart. */
  readonly #ownLimits = new Map<number, OwnLimit[]>();
  #ownLimitCount = 0;
  #allowed = 0;
  #denied = 0;
  #degraded = 0;

  constructor(settings: Settings) {
    this.maxQueue = settings.maxQueue;
    this.scale = tableScale(settings.rule);
    this.#link = new Link(settings);
    const redis = new RedisStore(this.#link);
    this.#leases = settings.lease && new Leases(redis, settings.lease);
    this.store = new Fallback(this.#leases ?? redis, redis, settings);
  }

  count(allowed: boolean, degraded: boolean): void {
    if (allowed) this.#allowed++;
    else this.#denied++;
    if (degraded) this.#degraded++;
  }

  stats(): RedisStats {
    return {
      allowed: this.#allowed,
      denied: this.#denied,
      waiting: this.queues?.waiting ?? 0,
      degraded: this.#degraded + this.store.rejected,
      redisUp: this.#link.isUp,
    };
  }

  reconfigure(rule: Rule): void {
    const scale = tableScale(rule);
    this.store.reconfigure(rule);
    this.scale.successor = scale;
    this.scale = scale;
    this.queues?.wake();
  }

  gate(key: Key, limit?: LimitOptions): RedisGate {
    const text = typeof key === 'string' ? key : String(checkKey(key));
    return new RedisGate(this, text, limit === undefined ? undefined : this.#ownLimit(limit));
  }

  /** The commonest call. Unless there are waiters, it skips the layers of the store and makes only one promise. */
  consume(gate: RedisGate, cost: number): Promise<Decision> {
    const part = partOf(gate, checkAmount('cost', cost));
    if (this.queues?.waiting) return this.#consumeThroughStore(gate, cost);
    const leases = this.#leases;
    const reading = leases?.decideAtOnce(gate, part.cost, TAKE);
    if (reading !== undefined)
      return Promise.resolve(this.#counted(part.scale.decisionOf(reading, part.cost)));
    return new Promise((resolve) => {
      const settle = (outcome: Reading[] | Error): void => {
        if (Array.isArray(outcome)) resolve(this.#counted(part.scale.decisionOf(outcome[0], part.cost)));
        else resolve(this.#consumeWithoutRedis(gate, cost, outcome));
      };
      const call: Call = { verb: 'decide', parts: [part], attempt: TAKE, fields: '', settle };
      if (leases === undefined) return this.#link.submit(call);
      leases.awaitLot(gate, part.cost, TAKE, (outcome) => {
        if (outcome !== undefined) return settle(outcome instanceof Error ? outcome : [outcome]);
        leases.end(gate);
        this.#link.submit(call);
      });
    });
  }

  async peek(gate: RedisGate, cost: number): Promise<Decision> {
    return decisionOf(await decideOne(gate, checkAmount('cost', cost), PEEK));
  }

  async adjust(gate: RedisGate, verb: Adjustment, amount: number): Promise<boolean> {
    return adjust(gate, verb, amount);
  }

  async #consumeThroughStore(gate: RedisGate, cost: number): Promise<Decision> {
    return decisionOf(await decideOne(gate, cost, TAKE));
  }

  async #consumeWithoutRedis(gate: RedisGate, cost: number, cause: Error): Promise<Decision> {
    return this.#counted(decisionOf(this.store.decideWithoutRedis([gate], [cost], TAKE, cause)[0]));
  }

  #counted(decision: Decision): Decision {
    this.count(decision.allowed, decision.degraded === true);
    return decision;
  }

  #ownLimit(limit: LimitOptions): OwnLimit {
    checkOptions('limit', limit, LIMIT_OPTIONS);
    const rule = parseLimit(limit);
    let own = this.#ownLimits.get(rule.capacity)?.find(({ scale }) => isSameRule(scale.rule, rule));
    if (own !== undefined) return own;
    own = { id: identityOf(rule), scale: ownScale(rule, this.scale) };
    if (++this.#ownLimitCount > MOST_OWN_LIMITS) {
      this.#ownLimits.clear();
      this.#ownLimitCount = 1;
    }
    this.#ownLimits.set(rule.capacity, [own, ...(this.#ownLimits.get(rule.capacity) ?? [])]);
    return own;
  }
}

function isSameRule(one: Rule, other: Rule): boolean {
  if (one.form !== other.form || one.name !== other.name || !sameAmounts(one, other)) return false;
  return one.calendar?.unit === other.calendar?.unit && one.calendar?.timeZone === other.calendar?.timeZone;
}
