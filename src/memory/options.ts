import { badNumber, checkOptions, parseMaxQueue, wrongType } from '../core/checks.js';
import type { Clock } from '../core/clock.js';
import { LIMIT_OPTIONS, parseLimit, stepsPerToken } from '../core/limit.js';
import { chooseClock, type ManualClock } from '../core/manual-clock.js';
import type { Limit, LimitOptions } from '../core/types.js';

/** What every in-memory limiter takes beside its limit. */
export interface CommonOptions {
  /** The most waiters on one thread, and in a table for one key. Default 100,000. */
  maxQueue?: number;
  /** Default: the system's monotonic clock. */
  clock?: ManualClock;
}

/** The options of a single bucket. */
export interface TokenBucketOptions extends LimitOptions, CommonOptions {
  /** From 0 to `capacity`. Default: full. */
  initialTokens?: number;
}

/** Checked options. */
export interface Settings {
  readonly limit: Limit;
  /** Steps a token. */
  readonly scale: number;
  readonly tokens: number;
  readonly maxQueue: number;
  readonly clock: Clock;
}

export const COMMON_OPTIONS: readonly string[] = ['maxQueue', 'clock'];
const BUCKET_OPTIONS = [...LIMIT_OPTIONS, 'initialTokens', ...COMMON_OPTIONS];

export function parseSettings(options: TokenBucketOptions): Settings {
  const limit = parseLimit(options);
  const { initialTokens: tokens = limit.capacity } = options;
  if (!(typeof tokens === 'number' && tokens >= 0 && tokens <= limit.capacity)) {
    throw badNumber('initialTokens', `from 0 to the capacity, ${limit.capacity}`, tokens);
  }
  const maxQueue = parseMaxQueue(options.maxQueue);
  return { limit, scale: stepsPerToken(limit), tokens, maxQueue, clock: chooseClock(options.clock) };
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
