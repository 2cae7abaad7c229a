import { checkAmount, checkInteger, checkKey, wrongType } from '../core/checks.js';
import { describeBucket, INSPECT } from '../core/describe.js';
import { LIMIT_OPTIONS } from '../core/limit.js';
import type {
  Decision,
  Key,
  Limit,
  LimitOptions,
  Reservation,
  Stats,
  TimeoutOptions,
  WaitOptions,
} from '../core/types.js';
import { holdsIntegerKeys, takeMany } from '../kernel/batch.js';
import { results } from '../kernel/modules.js';
import { createTable, MOST_KEYS } from '../kernel/table.js';
import { Core } from './core.js';
import type { Handle } from './handle.js';
import { consumeFromKey, KeyBucket, takeFromKey } from './key-bucket.js';
import { COMMON_OPTIONS, type CommonOptions, gatherOptions, parseSettings } from './options.js';
import { parseOwnLimit, timeLineStepNs } from './own-limit.js';

/** The options of a table of buckets. */
export interface KeyedTokenBucketOptions extends LimitOptions, CommonOptions {
  /** Sets the ceiling on memory: 64 bytes for each, plus 256 KB. Default 4,000,000; at most 60,000,000. */
  maxKeys?: number;
}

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
  return Core.create(settings, createTable(maxKeys, timeLineStepNs(settings.limit), settings.clock.read()));
}

/** A token bucket for each key, in one lock-free table that threads share. A key never seen is full. */
export class KeyedTokenBucket implements Limit {
  readonly #core: Core;
  readonly #ownStepNs: number;

  /** Buckets of `capacity` tokens that gain `rate` a second. */
  constructor(capacity: number, rate: number);
  /** Buckets with the given limit. */
  constructor(options: KeyedTokenBucketOptions);
  /** @internal */
  constructor(core: Core);
  constructor(...given: unknown[]) {
    this.#core = given[0] instanceof Core ? given[0] : createCore(gatherOptions(given, OPTIONS));
    this.#ownStepNs = this.#core.kernel.ownStepNs();
  }

  /** The table behind a handle from `share()`: the same buckets, on this thread. */
  static attach(handle: Handle<'KeyedTokenBucket'>): KeyedTokenBucket {
    return new KeyedTokenBucket(Core.attach('KeyedTokenBucket', handle));
  }

  /** The most tokens that a key holds. */
  get capacity(): number {
    return this.#core.limit().capacity;
  }

  /** Tokens that a key gains each `per`. */
  get rate(): number {
    return this.#core.limit().rate;
  }

  /** The span of `rate`, in milliseconds. */
  get per(): number {
    return this.#core.limit().per;
  }

  /**
   * The key's bucket as a plain limiter, cheap enough to make on each request. With `limit`,
   * calls through it use that limit, which may be up to 1,000-fold from the table's first.
   */
  forKey(key: Key, limit?: LimitOptions): KeyBucket {
    const own = limit === undefined ? undefined : parseOwnLimit(limit, this.#ownStepNs);
    return new KeyBucket(this.#core, checkKey(key), own);
  }

  /** Takes `cost` of the key's tokens if all are there. A denial takes nothing. */
  tryAcquire(key: Key, cost = 1): boolean {
    return takeFromKey(this.#core, checkKey(key), checkAmount('cost', cost));
  }

  /** As `tryAcquire`, with detail. */
  consume(key: Key, cost = 1): Decision {
    return consumeFromKey(this.#core, checkKey(key), checkAmount('cost', cost));
  }

  /** 1 or 0 for each key of an array or typed array, as `tryAcquire` in that order would give. */
  tryAcquireMany(keys: ArrayLike<Key>, cost = 1): Uint8Array {
    checkAmount('cost', cost);
    if (!Array.isArray(keys) && !(ArrayBuffer.isView(keys) && 'length' in keys)) {
      throw wrongType('keys', 'an array or a typed array', keys);
    }
    if (!holdsIntegerKeys(keys)) for (let index = 0; index < keys.length; index++) checkKey(keys[index]);
    return takeMany(this.#core, keys, cost, (key) => takeFromKey(this.#core, key, cost));
  }

  /** The key's whole tokens now, never below 0. Changes nothing. */
  getAvailableTokens(key: Key): number {
    return this.forKey(key).getAvailableTokens();
  }

  /** Waits its turn for `cost` of the key's tokens, as `TokenBucket.acquire` does. */
  acquire(key: Key, cost = 1, options?: WaitOptions): Promise<void> {
    try {
      return this.forKey(key).acquire(cost, options);
    } catch (badKey) {
      return Promise.reject(badKey);
    }
  }

  /** Blocks the thread until its turn. Returns `false` at once if the wait would pass `timeoutMs`. */
  acquireSync(key: Key, cost = 1, options?: TimeoutOptions): boolean {
    return this.forKey(key).acquireSync(cost, options);
  }

  /** Books `cost` of the key's tokens ahead, and says how long to wait before using them. */
  reserve(key: Key, cost = 1, options?: TimeoutOptions): Reservation {
    return this.forKey(key).reserve(cost, options);
  }

  /** Keeps the key's bucket empty for `ms`. Bookings already made stand. */
  pause(key: Key, ms: number): void {
    this.forKey(key).pause(ms);
  }

  /** Gives the key back tokens that were not used, up to `capacity`. */
  refund(key: Key, cost = 1): void {
    this.forKey(key).refund(cost);
  }

  /** Takes the key's tokens whether or not they are there, into debt. */
  penalize(key: Key, cost: number): void {
    this.forKey(key).penalize(cost);
  }

  /** Fills the key's bucket. */
  reset(key: Key): void {
    this.forKey(key).reset();
  }

  /** Fills every bucket. It visits each stored key. */
  clear(): void {
    this.#core.kernel.clearTable(this.#core.cell);
    this.#core.waits?.wakeAll();
  }

  /** Changes the limit of every key, for every thread. Keys with a limit of their own keep it. */
  reconfigure(change: Partial<LimitOptions>): void {
    this.#core.reconfigure(this, change);
  }

  /** Calls allowed and denied over all threads, and the state of the table. */
  stats(): KeyedStats {
    const { allowed, denied } = this.#core.stats();
    return { allowed, denied, keys: results[3], bytes: this.#core.kernel.tableBytes(), crowded: results[2] };
  }

  /** A handle for `KeyedTokenBucket.attach` on another thread of this process. */
  share(): Handle<'KeyedTokenBucket'> {
    return this.#core.share('KeyedTokenBucket');
  }

  /** Capacity, rate and the number of keys stored. */
  toString(): string {
    return describeBucket('KeyedTokenBucket', this.#core.limit(), { keys: this.stats().keys });
  }

  /** @internal */
  [INSPECT](): string {
    return this.toString();
  }
}
