import { RateLimitError } from 'atomic-bucket';
import { checkAmount, checkKey, checkPause, checkWaitOptions, outOfRange } from '../core/checks.js';
import type { Decision, Key, Limit, Stats, WaitOptions } from '../core/types.js';
import type { Seat } from '../memory/probe.js';
import { refusal } from '../waiting/waiter.js';
import { Fallback, type StandIn } from './fallback.js';
import { Leases } from './leases.js';
import { Link } from './link.js';
import type { Settings } from './options.js';
import { Scale } from './scale.js';
import { ANY_WAIT_US, Verb } from './script.js';
import { Caller, Waiting } from './waiting.js';

/** Enough for every plan of a product. Past it the cache starts again, so limits made up on the fly cannot fill it. */
const MOST_OWN_LIMITS = 1000;

function keyText(key: Key): string {
  return typeof key === 'string' ? key : String(checkKey(key));
}

/**
 * Each verb, once: from a lease if there is one, else from Redis, else from the fallback.
 * `own` is the limit of a key that has one of its own.
 */
export class Buckets {
  scale: Scale;
  readonly stats: Stats = { allowed: 0, denied: 0 };
  /** The `allOf` waits that each key is holding up. */
  readonly jointLines: Seat['lines'] = new Map();
  readonly #createdAt = performance.now();
  readonly #ownScales = new Map<string, Scale>();
  readonly #link: Link;
  readonly #leases: Leases | undefined;
  readonly #waiting: Waiting;
  readonly #fallback: Fallback;

  constructor(settings: Settings) {
    this.scale = new Scale(settings.limit, this.#createdAt);
    this.#link = new Link(settings);
    this.#leases = settings.lease && new Leases(this.#link, settings.connection, settings.lease);
    this.#waiting = new Waiting(this.#link, settings.maxQueue, this.#count);
    this.#fallback = new Fallback(settings);
  }

  reconfigure(limit: Limit): void {
    const scale = new Scale(limit, performance.now());
    this.#fallback.reconfigure(limit);
    this.#waiting.rescale(this.scale, scale);
    this.scale = scale;
    for (const line of this.jointLines.values()) line.wakeSoon();
  }

  /** One object for equal limits, so that their calls share a run of the script and a lease. */
  ownScale(limit: Limit): Scale {
    const id = `${limit.capacity} ${limit.rate} ${limit.per}`;
    let scale = this.#ownScales.get(id);
    if (scale === undefined) {
      // A limit that the fallback cannot keep must be refused now, and not in an outage.
      this.#fallback.share('', limit, true);
      scale = new Scale(limit, this.#createdAt);
      if (this.#ownScales.size === MOST_OWN_LIMITS) this.#ownScales.clear();
      this.#ownScales.set(id, scale);
    }
    return scale;
  }

  /** Takes nothing unless `spend` is set. Then it is counted; otherwise only a denial is, on request. */
  decide(
    name: Key,
    own: Scale | undefined,
    cost: number,
    spend: boolean,
    countDenial: boolean,
  ): Promise<Decision> {
    try {
      const key = keyText(name);
      const scale = own ?? this.scale;
      const steps = scale.steps(checkAmount('cost', cost));
      const leased = this.#leases?.claim(key, scale, steps, spend);
      if (leased === undefined || !('allowed' in leased))
        return this.#ask(key, own, cost, spend, countDenial, leased);
      // Most of a leased call would be the machinery of an async function.
      if (leased.allowed ? spend : countDenial) this.#count(leased.allowed);
      return Promise.resolve(leased);
    } catch (badInput) {
      return Promise.reject(badInput);
    }
  }

  async #ask(
    key: string,
    own: Scale | undefined,
    cost: number,
    spend: boolean,
    countDenial: boolean,
    leased: ReturnType<Leases['claim']>,
  ): Promise<Decision> {
    const scale = own ?? this.scale;
    const steps = scale.steps(cost);
    let answer = leased;
    if (answer instanceof Promise) answer = await answer;
    if (answer === undefined) {
      const level = await this.#link.ask(key, spend ? Verb.take : Verb.look, scale, steps);
      answer = level instanceof Error ? level : scale.decide(level, steps);
    }
    if (answer instanceof Error) {
      answer = { ...this.#standIn(key, own, answer).decide(cost, spend), degraded: true };
    }
    if (answer.allowed ? spend : countDenial) this.#count(answer.allowed);
    return answer;
  }

  async acquire(
    name: Key,
    own: Scale | undefined,
    cost: number,
    options: WaitOptions | undefined,
  ): Promise<void> {
    const key = keyText(name);
    const scale = own ?? this.scale;
    const steps = scale.steps(checkAmount('cost', cost));
    const timeoutMs = checkWaitOptions(options);
    const signal = options?.signal;
    signal?.throwIfAborted();
    if (steps > scale.capacity) {
      this.#count(false);
      throw refusal(cost, Infinity, timeoutMs);
    }
    if (steps === 0 || (!this.#waiting.has(key) && this.#leases?.adjust(key, scale, -steps))) {
      return this.#count(true);
    }
    const caller = new Caller(key, scale, steps, timeoutMs, signal);
    this.#waiting.book(caller);
    await caller.promise;
    const { failure } = caller;
    if (failure === undefined) return;
    try {
      await this.#standIn(key, own, failure).acquire(cost, options);
      this.#count(true);
    } catch (error) {
      if (error instanceof RateLimitError) this.#count(false);
      throw error;
    }
  }

  async getAvailableTokens(name: Key, own: Scale | undefined): Promise<number> {
    const key = keyText(name);
    const scale = own ?? this.scale;
    const held = this.#leases?.held(key, scale) ?? 0;
    const level = await this.#link.ask(key, Verb.look, scale, 0);
    if (level instanceof Error) return this.#standIn(key, own, level).getAvailableTokens();
    return scale.tokensWith(level, held);
  }

  async refund(name: Key, own: Scale | undefined, cost: number): Promise<void> {
    const key = keyText(name);
    const scale = own ?? this.scale;
    const steps = scale.steps(checkAmount('cost', cost));
    this.jointLines.get(key)?.wakeSoon();
    if (this.#leases?.adjust(key, scale, steps)) return;
    const level = await this.#link.ask(key, Verb.refund, scale, steps);
    if (level instanceof Error) this.#standIn(key, own, level).refund(cost);
  }

  async penalize(name: Key, own: Scale | undefined, cost: number): Promise<void> {
    const key = keyText(name);
    const scale = own ?? this.scale;
    const steps = scale.steps(checkAmount('cost', cost));
    if (this.#leases?.adjust(key, scale, -steps)) return;
    const level = await this.#link.ask(key, Verb.take, scale, steps, ANY_WAIT_US);
    if (level instanceof Error) this.#standIn(key, own, level).penalize(cost);
    else if (level.granted < 0)
      throw outOfRange('cost', 'small enough for the bucket to hold the debt', cost);
  }

  async pause(name: Key, own: Scale | undefined, ms: number): Promise<void> {
    await this.#override(name, own, Verb.pause, Math.ceil(checkPause(ms) * 1000), (standIn) =>
      standIn.pause(ms),
    );
  }

  reset(name: Key, own: Scale | undefined): Promise<void> {
    return this.#override(name, own, Verb.reset, 0, (standIn) => standIn.reset());
  }

  /** For verbs that set the level outright. They reach the local share too, so that they outlast an outage. */
  async #override(
    name: Key,
    own: Scale | undefined,
    verb: Verb,
    bound: number,
    apply: (standIn: StandIn) => void,
  ): Promise<void> {
    const key = keyText(name);
    const scale = own ?? this.scale;
    const share = this.#fallback.share(key, scale.limit, own !== undefined);
    if (share !== undefined) apply(share);
    this.#leases?.end(key);
    this.jointLines.get(key)?.wakeSoon();
    const level = await this.#link.ask(key, verb, scale, 0, bound);
    if (level instanceof Error && share === undefined) apply(this.#standIn(key, own, level));
  }

  #standIn(key: string, own: Scale | undefined, cause: Error): StandIn {
    return this.#fallback.standIn(key, (own ?? this.scale).limit, own !== undefined, cause);
  }

  readonly #count = (allowed: boolean): void => {
    if (allowed) this.stats.allowed++;
    else this.stats.denied++;
  };
}
