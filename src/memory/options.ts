import { badNumber, checkOptions, parseMaxQueue, wrongType } from '../core/checks.js';
import type { Clock } from '../core/clock.js';
import { LIMIT_OPTIONS, parseLimit, type Rule } from '../core/limit.js';
import { chooseClock, type ManualClock } from '../core/manual-clock.js';
import type { LimitOptions, Store } from '../core/types.js';

/** What every in-memory limiter takes beside its limit. */
export interface CommonOptions {
  /** The most waiters on one thread, and in a table for one key. Default 100,000. */
  maxQueue?: number;
  /** Default: the system's clock. */
  clock?: ManualClock;
  /** Keeps the limiter in a file, which processes share. See `sharedFile` in `atomic-bucket/file`. */
  store?: Store;
}

/** The options of a single bucket. */
export type TokenBucketOptions = LimitOptions &
  CommonOptions & {
    /** From 0 to the capacity or quota. Default: full. */
    initialTokens?: number;
  };

/** The classes whose state is in the kernel's memory. */
export type Kind = 'TokenBucket' | 'KeyedTokenBucket' | 'Pacer';

/** Checked options. */
export interface Settings {
  readonly rule: Rule;
  /** The tokens that a single bucket starts with. */
  readonly tokens: number;
  /** 0 for anything but a pacer. */
  readonly warmupMs: number;
  readonly maxQueue: number;
  readonly clock: Clock;
}

export const COMMON_OPTIONS: readonly string[] = ['maxQueue', 'clock', 'store'];
const BUCKET_OPTIONS = [...LIMIT_OPTIONS, 'initialTokens', ...COMMON_OPTIONS];

export function parseSettings(options: TokenBucketOptions): Settings {
  const rule = parseLimit(options);
  const { initialTokens: tokens = rule.capacity } = options;
  if (!(typeof tokens === 'number' && tokens >= 0 && tokens <= rule.capacity)) {
    throw badNumber('initialTokens', `from 0 to the capacity, ${rule.capacity}`, tokens);
  }
  return {
    rule,
    tokens,
    warmupMs: 0,
    maxQueue: parseMaxQueue(options.maxQueue),
    clock: chooseClock(options.clock),
  };
}

/** Reads the classic `(capacity, rate)` or an object, and checks its keys against `known`. */
export function gatherOptions<Options extends LimitOptions>(
  given: readonly unknown[],
  known: readonly string[] = BUCKET_OPTIONS,
): Options {
  const [first, rate, extra] = given;
  if (extra !== undefined)
    throw wrongType('the third argument', 'left out: write { capacity, rate, per }', extra);
  if (typeof first === 'number' || rate !== undefined) return { capacity: first, rate } as Options;
  checkOptions('options', first, known);
  return first as Options;
}
