import { checkAmount } from '../core/checks.js';
import type { Clock } from '../core/clock.js';
import { describeBucket, INSPECT } from '../core/describe.js';
import type { Rule } from '../core/limit.js';
import { stepsPerToken } from '../core/steps.js';
import type { BucketOptions, Decision, Stats } from '../core/types.js';
import { type Handle, makeHandle, openHandle } from './handle.js';
import { lock, unlock } from './mutex.js';
import { type CommonOptions, gatherOptions, parseSettings } from './options.js';
import type { SharedBucket } from './shared-bucket.js';

interface State {
  readonly limit: Rule;
  /** Tokens are counted in whole steps, this many to one, so that costs add up exactly. */
  readonly scale: number;
  readonly buffer: SharedArrayBuffer;
}

type LockedOptions = Pick<BucketOptions, 'capacity' | 'rate' | 'per'> &
  Pick<CommonOptions, 'clock' | 'maxQueue'> & { initialTokens?: number };

const OPTIONS = ['capacity', 'rate', 'per', 'initialTokens', 'maxQueue', 'clock'];
const ATTACHED = Symbol();

// The buffer's eight-byte fields, after the mutex. They fit in one cache line.
const TOKENS = 1;
/** Refill is measured from one moment and not from call to call, so that rounding cannot build up. */
const SINCE = 2;
const REFILLED = 3;
const ALLOWED = 4;
const DENIED = 5;
/** Covers the noise in a double's last bits, so that a tie is allowed and ten of 0.1 make 1. */
const NOISE = 1 + 6e-16;

/**
 * The textbook bucket: lock, refill, take, unlock. It is the place to read the algorithm and the baseline
 * for benchmarks. Prefer `TokenBucket`: a thread killed while it holds this lock stops all the others.
 */
export class LockedTokenBucket implements SharedBucket {
  readonly #state: State;
  readonly #clock: Clock;
  readonly #mutex: Int32Array;
  readonly #numbers: Float64Array;
  readonly #times: BigInt64Array;
  readonly #capacity: number;
  readonly #stepsPerNs: number;
  /** What the last call on this thread saw: steps left, and nanoseconds into the refill. */
  readonly #seen = { tokens: 0, refilled: 0, elapsed: 0 };

  /** A bucket of `capacity` tokens that gains `rate` a second. */
  constructor(capacity: number, rate: number);
  /** A bucket with the given limit. */
  constructor(options: LockedOptions);
  /** @internal */
  constructor(mark: typeof ATTACHED, opened: [State, Clock]);
  constructor(...given: unknown[]) {
    [this.#state, this.#clock] =
      given[0] === ATTACHED ? (given[1] as [State, Clock]) : createState(gatherOptions(given, OPTIONS));
    const { limit, scale, buffer } = this.#state;
    this.#mutex = new Int32Array(buffer);
    this.#numbers = new Float64Array(buffer);
    this.#times = new BigInt64Array(buffer);
    this.#capacity = Math.floor(limit.capacity * scale * NOISE);
    this.#stepsPerNs = (limit.rate * scale) / (limit.per * 1e6);
  }

  /** The bucket behind a handle from `share()`: the same tokens, on this thread. */
  static attach(handle: Handle<'LockedTokenBucket'>): LockedTokenBucket {
    const { state, openClock } = openHandle<State>('LockedTokenBucket', handle);
    return new LockedTokenBucket(ATTACHED, [state, openClock()]);
  }

  /** Takes `cost` tokens if all are there. A denial takes nothing. */
  tryAcquire(cost = 1): boolean {
    const steps = this.#toSteps(checkAmount('cost', cost));
    const numbers = this.#numbers;
    lock(this.#mutex);
    this.#refill();
    const allowed = steps === 0 || numbers[TOKENS] >= this.#needed(cost, steps);
    if (allowed) numbers[TOKENS] -= steps;
    numbers[allowed ? ALLOWED : DENIED]++;
    this.#seen.tokens = numbers[TOKENS];
    unlock(this.#mutex);
    return allowed;
  }

  /** As `tryAcquire`, with detail. */
  consume(cost = 1): Decision {
    const allowed = this.tryAcquire(cost);
    return {
      allowed,
      remaining: this.#wholeTokens(this.#seen.tokens),
      retryAfterMs: allowed ? 0 : this.#msUntil(this.#needed(cost, this.#toSteps(cost))),
      resetAfterMs: this.#msUntil(this.#capacity),
    };
  }

  /** Whole tokens now, never below 0. */
  getAvailableTokens(): number {
    lock(this.#mutex);
    this.#refill();
    const tokens = this.#numbers[TOKENS];
    unlock(this.#mutex);
    return this.#wholeTokens(tokens);
  }

  /** Calls allowed and denied, over all threads. */
  stats(): Stats {
    lock(this.#mutex);
    const stats = { allowed: this.#numbers[ALLOWED], denied: this.#numbers[DENIED], waiting: 0 };
    unlock(this.#mutex);
    return stats;
  }

  /** A handle for `LockedTokenBucket.attach` on another thread. */
  share(): Handle<'LockedTokenBucket'> {
    return makeHandle('LockedTokenBucket', this.#clock, this.#state);
  }

  /** Capacity, rate and tokens. */
  toString(): string {
    return describeBucket('LockedTokenBucket', this.#state.limit, { tokens: this.getAvailableTokens() });
  }

  /** @internal */
  [INSPECT](): string {
    return this.toString();
  }

  /** The clock is read under the lock, so that time never runs backwards from one holder to the next. */
  #refill(): void {
    const numbers = this.#numbers;
    const now = this.#clock.read();
    let elapsed = Number(BigInt.asIntN(64, now - this.#times[SINCE]));
    let refilled = Math.max(Math.floor(elapsed * this.#stepsPerNs * NOISE), numbers[REFILLED]);
    const tokens = numbers[TOKENS] + (refilled - numbers[REFILLED]);
    // Measure afresh from a full bucket, and before the count outgrows a double's digits.
    if (refilled > 0 && (tokens >= this.#capacity || refilled > 1e14)) {
      this.#times[SINCE] = now;
      elapsed = refilled = 0;
    }
    numbers[TOKENS] = Math.min(tokens, this.#capacity);
    numbers[REFILLED] = this.#seen.refilled = refilled;
    this.#seen.elapsed = elapsed;
  }

  #toSteps(cost: number): number {
    return Math.ceil((cost * this.#state.scale) / NOISE);
  }

  #needed(cost: number, steps: number): number {
    if (steps <= this.#capacity) return steps;
    return cost <= this.#state.limit.capacity ? this.#capacity : Infinity;
  }

  #wholeTokens(steps: number): number {
    return Math.max(0, Math.floor(steps / this.#state.scale));
  }

  #msUntil(steps: number): number {
    const { tokens, refilled, elapsed } = this.#seen;
    if (tokens >= steps) return 0;
    return Math.max(1, Math.ceil(((refilled + steps - tokens) / this.#stepsPerNs / NOISE - elapsed) / 1e6));
  }
}

function createState(options: LockedOptions): [State, Clock] {
  const { rule: limit, tokens, clock } = parseSettings(options);
  const scale = stepsPerToken(limit);
  const buffer = new SharedArrayBuffer(64);
  new Float64Array(buffer)[TOKENS] = Math.floor(tokens * scale * NOISE);
  new BigInt64Array(buffer)[SINCE] = clock.read();
  return [{ limit, scale, buffer }, clock];
}
