import { DESCRIBES, GRANTED, NOT_PLAIN, PLAIN_TAKE, RETRY } from '../../assembly/contract.js';
import { AllOf } from '../compose/all-of.js';
import { Members } from '../compose/members.js';
import { checkAmount, checkInteger, checkKey, outOfRange, wrongType } from '../core/checks.js';
import { describeBucket, INSPECT } from '../core/describe.js';
import { type Attempt, TAKE, TAKE_BRIEFLY, type Verdict } from '../core/gate.js';
import { LIMIT_OPTIONS } from '../core/limit.js';
import type {
  Decision,
  Key,
  Limit,
  LimitOptions,
  LimitUpdate,
  Reservation,
  Stats,
  TimeoutOptions,
  WaitOptions,
} from '../core/types.js';
import { holdsIntegerKeys, takeMany } from '../kernel/batch.js';
import { findKey } from '../kernel/keys.js';
import { results } from '../kernel/modules.js';
import { createTable, MOST_KEYS } from '../kernel/table.js';
import type { Answer, Target } from '../kernel/target.js';
import { decideOne, decisionOf } from '../waiting/verbs.js';
import { GRANTED_NOW, mayGoAtOnce } from '../waiting/wait.js';
import { Core } from './core.js';
import type { Handle } from './handle.js';
import { KeyBucket } from './key-bucket.js';
import { decideFound, MemoryGate } from './memory-gate.js';
import { COMMON_OPTIONS, type CommonOptions, gatherOptions, parseSettings } from './options.js';
import { OwnLimits } from './own-limits.js';
import { FILE } from './store.js';
import { plainDecision } from './verdict.js';

/** The options of a table of buckets. */
export type KeyedTokenBucketOptions = LimitOptions &
  CommonOptions & {
    /** Sets the ceiling on memory: 64 bytes for each, plus 256 KB. Default 4,000,000, or 1,000,000 in a file; at most 60,000,000. */
    maxKeys?: number;
  };

/** Counts of calls, and the state of the table. */
export interface KeyedStats extends Stats {
  /** Buckets stored. A full one stays until its room is needed. */
  keys: number;
  /** Memory in use. */
  bytes: number;
  /** Times that a key had to share another's debt for lack of room. Answers are exact while this is 0. */
  crowded: number;
}

const OPTIONS = [...LIMIT_OPTIONS, 'maxKeys', ...COMMON_OPTIONS];

function createCore(options: KeyedTokenBucketOptions): Core {
  const settings = parseSettings(options);
  const { maxKeys = 4_000_000 } = options;
  checkInteger('maxKeys', maxKeys, 1, MOST_KEYS);
  if (options.store !== undefined)
    return Core.open(options.store, 'KeyedTokenBucket', settings, options.maxKeys);
  return Core.create(settings, () => createTable(maxKeys));
}

/** A bucket for each key, in one lock-free table that threads share. A key never seen is full. */
export class KeyedTokenBucket implements Limit {
  readonly #core: Core;
  readonly #ownLimits: OwnLimits;

  /** Buckets of `capacity` tokens that gain `rate` a second. */
  constructor(capacity: number, rate: number);
  /** Buckets with the given limit. */
  constructor(options: KeyedTokenBucketOptions);
  /** @internal */
  constructor(core: Core);
  constructor(...given: unknown[]) {
    this.#core = given[0] instanceof Core ? given[0] : createCore(gatherOptions(given, OPTIONS));
    this.#ownLimits = new OwnLimits(this.#core.hasher as Target);
  }

  /** The table behind a handle from `share()`: the same buckets, on this thread. */
  static attach(handle: Handle<'KeyedTokenBucket'>): KeyedTokenBucket {
    return new KeyedTokenBucket(Core.attach('KeyedTokenBucket', handle));
  }

  /** The most tokens that a key holds. */
  get capacity(): number {
    return this.#core.rule().capacity;
  }

  /** Tokens that a key gains each `per`. */
  get rate(): number {
    return this.#core.rule().rate;
  }

  /** The span of `rate`, in milliseconds. */
  get per(): number {
    return this.#core.rule().per;
  }

  /**
   * The key's bucket as a plain limiter, cheap enough to make on each request. With `limit`, it is the key's
   * bucket under that limit of its own.
   */
  forKey(key: Key, limit?: LimitOptions): KeyBucket;
  /** A plan: an `allOf` of the key under each of the limits. */
  forKey(key: Key, limits: readonly LimitOptions[]): AllOf;
  /** The key under one limit of its own, or under several. */
  forKey(key: Key, limits?: LimitOptions | readonly LimitOptions[]): KeyBucket | AllOf;
  forKey(key: Key, limits?: LimitOptions | readonly LimitOptions[]): KeyBucket | AllOf {
    checkKey(key);
    if (Array.isArray(limits)) return this.#plan(key, limits);
    const own = limits === undefined ? undefined : this.#ownLimits.parse(limits as LimitOptions);
    return new KeyBucket(MemoryGate.forKey(this.#core, key, own));
  }

  #plan(key: Key, limits: readonly LimitOptions[]): AllOf {
    if (limits.length === 0) throw outOfRange('limits', 'at least one limit', limits);
    const gates = new Array<MemoryGate>(limits.length);
    gates[0] = MemoryGate.forKey(this.#core, key, this.#ownLimits.parse(limits[0]));
    for (let index = 1; index < gates.length; index++)
      gates[index] = gates[0].under(this.#ownLimits.parse(limits[index]));
    return new AllOf(Members.ofGates(gates));
  }

  // The hot verbs go straight to the kernel, so that a call by key makes no object.

  /** Takes `cost` of the key's tokens if all are there. A denial takes nothing. */
  tryAcquire(key: Key, cost = 1): boolean {
    checkKey(key);
    checkAmount('cost', cost);
    const core = this.#core;
    while (core.isPlain) {
      findKey(core, key);
      const answer = core.kernel.takeKey(cost, core.clock.read());
      if (answer < RETRY) return answer === GRANTED;
      if (answer === NOT_PLAIN) break;
    }
    const answer = this.#takeUnderAnyForm(key, cost, 0);
    return answer === NOT_PLAIN ? this.#takeThroughGate(key, cost, TAKE_BRIEFLY).allowed : answer === GRANTED;
  }

  /** Answers `NOT_PLAIN`, having taken and counted nothing, if a block or a waiter may have a say. */
  #takeUnderAnyForm(key: Key, cost: number, flags: number): Answer {
    const core = this.#core;
    let answer: Answer;
    do {
      findKey(core, key);
      answer = decideFound(core, core.windows, cost, flags | PLAIN_TAKE);
    } while (answer === RETRY);
    return answer;
  }

  /** For a call that both quicker ways have left. A `forKey` bucket would try each of them again. */
  #takeThroughGate(key: Key, cost: number, attempt: Attempt): Verdict {
    return decideOne(MemoryGate.forKey(this.#core, key, undefined), cost, attempt) as Verdict;
  }

  /** As `tryAcquire`, with detail. */
  consume(key: Key, cost = 1): Decision {
    checkKey(key);
    checkAmount('cost', cost);
    const core = this.#core;
    while (core.isPlain) {
      findKey(core, key);
      const answer = core.kernel.consumeKey(cost, core.clock.read());
      if (answer < RETRY) return plainDecision(answer);
      if (answer === NOT_PLAIN) break;
    }
    const answer = this.#takeUnderAnyForm(key, cost, DESCRIBES);
    return answer === NOT_PLAIN ? decisionOf(this.#takeThroughGate(key, cost, TAKE)) : plainDecision(answer);
  }

  /** What `consume` would answer, except that nothing is taken, counted or blocked. */
  peek(key: Key, cost = 1): Decision {
    return this.forKey(key).peek(cost);
  }

  /** 1 or 0 for each key of an array or typed array, as `tryAcquire` in that order would give. */
  tryAcquireMany(keys: ArrayLike<Key>, cost = 1): Uint8Array {
    checkAmount('cost', cost);
    if (!Array.isArray(keys) && !(ArrayBuffer.isView(keys) && 'length' in keys)) {
      throw wrongType('keys', 'an array or a typed array', keys);
    }
    if (!holdsIntegerKeys(keys)) for (let index = 0; index < keys.length; index++) checkKey(keys[index]);
    return takeMany(this.#core, keys, cost, (key) => this.tryAcquire(key, cost));
  }

  /** The key's whole tokens now, never below 0. Changes nothing. */
  getAvailableTokens(key: Key): number {
    return this.forKey(key).getAvailableTokens();
  }

  /** Waits its turn for `cost` of the key's tokens, as `TokenBucket.acquire` does. */
  acquire(key: Key, cost = 1, options?: WaitOptions): Promise<void> {
    try {
      const core = this.#core;
      if (core.isPlain && mayGoAtOnce(core, cost, options)) {
        findKey(core, checkKey(key));
        if (core.kernel.offerKey(cost, core.clock.read()) === GRANTED) return GRANTED_NOW;
      }
      return this.forKey(key).acquire(cost, options);
    } catch (badKey) {
      return Promise.reject(badKey);
    }
  }

  /** Blocks the thread until its turn. Returns `false` if the wait would pass `timeoutMs`, or once it has. */
  acquireSync(key: Key, cost = 1, options?: TimeoutOptions): boolean {
    return this.forKey(key).acquireSync(cost, options);
  }

  /** Books `cost` of the key's tokens ahead, and says how long to wait before using them. */
  reserve(key: Key, cost = 1, options?: TimeoutOptions): Reservation {
    return this.forKey(key).reserve(cost, options);
  }

  /** Empties the key's bucket and stops it refilling for `ms`. Meanwhile the key is refused under all its limits. */
  pause(key: Key, ms: number): void {
    this.forKey(key).pause(ms);
  }

  /** Refuses the key every cost above 0 for `ms`, which may be `Infinity`, under all its limits. */
  block(key: Key, ms: number): void {
    this.forKey(key).block(ms);
  }

  /** Gives the key back tokens that were not used, up to `capacity`. */
  refund(key: Key, cost = 1): void {
    this.forKey(key).refund(cost);
  }

  /** Takes the key's tokens whether or not they are there, into debt. */
  penalize(key: Key, cost: number): void {
    this.forKey(key).penalize(cost);
  }

  /** Fills the key's bucket for the table's limit, and lifts the key's block or pause. */
  reset(key: Key): void {
    this.forKey(key).reset();
  }

  /** Fills every bucket, and lifts every block. It visits each stored key. */
  clear(): void {
    this.#core.kernel.clearTable(this.#core.cell);
    this.#core.queues?.wake();
  }

  /** Changes the limit of every key, for every thread. Keys with a limit of their own keep it. */
  reconfigure(change: LimitUpdate): void {
    this.#core.reconfigure(this, change);
  }

  /** Calls allowed and denied over all threads, and the state of the table. */
  stats(): KeyedStats {
    const stats = this.#core.stats();
    return { ...stats, keys: results[3], bytes: this.#core.kernel.tableBytes(), crowded: results[2] };
  }

  /** A handle for `KeyedTokenBucket.attach` on another thread of this process. */
  share(): Handle<'KeyedTokenBucket'> {
    return this.#core.share('KeyedTokenBucket');
  }

  /** The limit and the number of keys stored. */
  toString(): string {
    return describeBucket('KeyedTokenBucket', this.#core.rule(), { keys: this.stats().keys });
  }

  /** @internal */
  get [FILE](): string | undefined {
    return this.#core.place.region.backing?.path;
  }

  /** @internal */
  [INSPECT](): string {
    return this.toString();
  }
}
