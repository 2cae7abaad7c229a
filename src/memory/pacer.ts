import { checkAmount, checkOptions, outOfRange } from '../core/checks.js';
import { describeBucket } from '../core/describe.js';
import type { BucketOptions, LimitUpdate, Stats } from '../core/types.js';
import { Core } from './core.js';
import type { Handle } from './handle.js';
import { MemoryGate } from './memory-gate.js';
import { MemoryLimiter } from './memory-limiter.js';
import { COMMON_OPTIONS, type CommonOptions, parseSettings } from './options.js';

/** The options of a pacer. */
export interface PacerOptions extends Pick<BucketOptions, 'rate' | 'per' | 'name'>, CommonOptions {
  /** How long a cold pacer in full use takes to go from a third of the rate to all of it. Default 0. */
  warmupMs?: number;
}

const RATE_OPTIONS = ['rate', 'per'];
const OPTIONS = [...RATE_OPTIONS, 'name', 'warmupMs', ...COMMON_OPTIONS];
const LONGEST_WARMUP_MS = 1e10;

function createCore(options: PacerOptions): Core {
  checkOptions('options', options, OPTIONS);
  const { warmupMs = 0 } = options;
  if (checkAmount('warmupMs', warmupMs) > LONGEST_WARMUP_MS)
    throw outOfRange('warmupMs', 'at most 1e10', warmupMs);
  const parsed = parseSettings({ ...options, capacity: 1 });
  // A pacer holds no tokens, and takes a cost of any size.
  const rule = { ...parsed.rule, form: 'pacer', capacity: Infinity } as const;
  const settings = { ...parsed, rule, tokens: 0, warmupMs };
  return options.store === undefined ? Core.create(settings) : Core.open(options.store, 'Pacer', settings);
}

/**
 * The leaky bucket: even spacing and no burst, shared by threads without a lock.
 * A call of any cost starts when the one before it is paid off, so the next caller pays.
 */
export class Pacer extends MemoryLimiter {
  /** A pacer with the given rate. */
  constructor(options: PacerOptions);
  /** @internal */
  constructor(core: Core);
  constructor(options: PacerOptions | Core) {
    super(new MemoryGate(options instanceof Core ? options : createCore(options)));
  }

  /** The pacer behind a handle from `share()`, on this thread. */
  static attach(handle: Handle<'Pacer'>): Pacer {
    return new Pacer(Core.attach('Pacer', handle));
  }

  /** Changes the rate for every thread, and for those waiting. */
  reconfigure(change: Pick<LimitUpdate, 'rate' | 'per'>): void {
    checkOptions('the limit', change, RATE_OPTIONS);
    this.gate.host.reconfigure(this, change);
  }

  /** Calls allowed and denied, over all threads, those that have ended too. */
  stats(): Stats {
    return this.gate.host.stats();
  }

  /** A handle for `Pacer.attach` on another thread of this process. */
  share(): Handle<'Pacer'> {
    return this.gate.host.share('Pacer');
  }

  /** The rate. */
  override toString(): string {
    return describeBucket('Pacer', this.gate.rule(), {});
  }
}
