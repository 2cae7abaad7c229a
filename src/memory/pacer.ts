import { GRANTED } from '../../assembly/contract.js';
import { checkAmount, checkOptions, checkPause, outOfRange } from '../core/checks.js';
import { INSPECT } from '../core/describe.js';
import { toNanoseconds } from '../core/manual-clock.js';
import type { Limit, LimitOptions, Stats } from '../core/types.js';
import { Core } from './core.js';
import type { Handle } from './handle.js';
import { COMMON_OPTIONS, type CommonOptions, parseSettings } from './options.js';
import { Waitable } from './waitable.js';
import { WORD, Word } from './word.js';

/** The options of a pacer. */
export interface PacerOptions extends Omit<LimitOptions, 'capacity'>, CommonOptions {
  /** How long a cold pacer in full use takes to go from a third of the rate to all of it. Default 0. */
  warmupMs?: number;
}

const RATE_OPTIONS = ['rate', 'per'];
const OPTIONS = [...RATE_OPTIONS, 'warmupMs', ...COMMON_OPTIONS];
const LONGEST_WARMUP_MS = 1e10;

class PacerWord extends Word {
  find(): void {
    const { kernel, address, cell } = this.core;
    kernel.findPacer(address, cell);
  }
}

function createCore(options: PacerOptions): Core {
  checkOptions('options', options, OPTIONS);
  const { warmupMs = 0, rate, per, maxQueue, clock } = options;
  if (checkAmount('warmupMs', warmupMs) > LONGEST_WARMUP_MS)
    throw outOfRange('warmupMs', 'at most 1e10', warmupMs);
  // A pacer holds no tokens. The capacity only sizes its steps.
  const core = Core.create(parseSettings({ capacity: 1, rate, per, maxQueue, clock }));
  core.kernel.preparePacer(core.address, warmupMs * 1e6);
  return core;
}

/**
 * The leaky bucket: even spacing and no burst, shared by threads without a lock.
 * A call of any cost starts when the one before it is paid off, so the next caller pays.
 */
export class Pacer extends Waitable {
  /** A pacer with the given rate. */
  constructor(options: PacerOptions);
  /** @internal */
  constructor(core: Core);
  constructor(options: PacerOptions | Core) {
    super(new PacerWord(options instanceof Core ? options : createCore(options)));
  }

  /** The pacer behind a handle from `share()`, on this thread. */
  static attach(handle: Handle<'Pacer'>): Pacer {
    return new Pacer(Core.attach('Pacer', handle));
  }

  /** The steady cost let through each `per`. */
  get rate(): number {
    return this[WORD].core.limit().rate;
  }

  /** The span of `rate`, in milliseconds. */
  get per(): number {
    return this[WORD].core.limit().per;
  }

  /** Starts now if the call before is paid off. A denial takes nothing. */
  tryAcquire(cost = 1): boolean {
    return this[WORD].book(checkAmount('cost', cost), 0) === GRANTED;
  }

  /** Starts nothing for `ms`, and delays those waiting. Pauses that overlap end at the latest deadline. */
  pause(ms: number): void {
    this[WORD].core.stopRefill(toNanoseconds(checkPause(ms)));
  }

  /** Changes the rate for every thread, and for those waiting. */
  reconfigure(change: Partial<Omit<LimitOptions, 'capacity'>>): void {
    checkOptions('the limit', change, RATE_OPTIONS);
    this[WORD].core.reconfigure(this, change, (limit: Limit) => ({ ...limit, capacity: 0 }));
  }

  /** Calls allowed and denied, over all threads, those that have ended too. */
  stats(): Stats {
    return this[WORD].core.stats();
  }

  /** A handle for `Pacer.attach` on another thread of this process. */
  share(): Handle<'Pacer'> {
    return this[WORD].core.share('Pacer');
  }

  /** The rate. */
  override toString(): string {
    return `Pacer { rate: ${this.rate} per ${this.per} ms }`;
  }

  /** @internal */
  [INSPECT](): string {
    return this.toString();
  }
}
