import { GRANTED, NOT_PLAIN, RETRY } from '../../assembly/contract.js';
import { checkAmount } from '../core/checks.js';
import { isQuota } from '../core/limit.js';
import type { Decision, LimitUpdate, Stats, WaitOptions } from '../core/types.js';
import { GRANTED_NOW, mayGoAtOnce } from '../waiting/wait.js';
import { Bucket } from './bucket.js';
import { Core } from './core.js';
import type { Handle } from './handle.js';
import { MemoryGate } from './memory-gate.js';
import { gatherOptions, parseSettings, type Settings, type TokenBucketOptions } from './options.js';
import type { SharedBucket } from './shared-bucket.js';
import { plainDecision } from './verdict.js';

/** A new quota is full, so what it should not start with is spent. */
export function applyInitialTokens(core: Core, { rule, tokens }: Settings): Core {
  if (isQuota(rule)) new MemoryGate(core).adjust('penalize', rule.capacity - tokens);
  return core;
}

function createCore(options: TokenBucketOptions): Core {
  const settings = parseSettings(options);
  if (options.store !== undefined) return Core.open(options.store, 'TokenBucket', settings);
  return applyInitialTokens(Core.create(settings), settings);
}

/** One limit, which threads share without a lock: a token bucket, a fixed window or a rolling window. */
export class TokenBucket extends Bucket implements SharedBucket {
  readonly #core: Core;

  /** A bucket of `capacity` tokens that gains `rate` a second. */
  constructor(capacity: number, rate: number);
  /** A bucket with the given limit. */
  constructor(options: TokenBucketOptions);
  /** @internal */
  constructor(core: Core);
  constructor(...given: unknown[]) {
    const core = given[0] instanceof Core ? given[0] : createCore(gatherOptions(given));
    super(new MemoryGate(core));
    this.#core = core;
  }

  /** The bucket behind a handle from `share()`: the same tokens, on this thread. */
  static attach(handle: Handle<'TokenBucket'>): TokenBucket {
    return new TokenBucket(Core.attach('TokenBucket', handle));
  }

  // The hot verbs have loops of their own: V8 inlines a call into the kernel only where it sees one target.

  override tryAcquire(cost = 1): boolean {
    checkAmount('cost', cost);
    const { kernel, address, cell, clock, isPlain } = this.#core;
    while (isPlain) {
      kernel.findSingle(address, cell);
      const answer = kernel.takeSingle(cost, clock.read());
      if (answer < RETRY) return answer === GRANTED;
      if (answer === NOT_PLAIN) break;
    }
    return super.tryAcquire(cost);
  }

  override consume(cost = 1): Decision {
    checkAmount('cost', cost);
    const { kernel, address, cell, clock, isPlain } = this.#core;
    while (isPlain) {
      kernel.findSingle(address, cell);
      const answer = kernel.consumeSingle(cost, clock.read());
      if (answer < RETRY) return plainDecision(answer);
      if (answer === NOT_PLAIN) break;
    }
    return super.consume(cost);
  }

  override acquire(cost = 1, options?: WaitOptions): Promise<void> {
    const { kernel, address, cell, clock, isPlain } = this.#core;
    if (isPlain && mayGoAtOnce(this.#core, cost, options)) {
      kernel.findSingle(address, cell);
      if (kernel.offerSingle(cost, clock.read()) === GRANTED) return GRANTED_NOW;
    }
    return super.acquire(cost, options);
  }

  /** Changes the limit for every thread. A bucket keeps its tokens, and a quota keeps what has been spent. */
  reconfigure(change: LimitUpdate): void {
    this.#core.reconfigure(this, change);
  }

  /** Calls allowed and denied over all threads, those that have ended too, and this thread's waiters. */
  stats(): Stats {
    return this.#core.stats();
  }

  /** A handle for `TokenBucket.attach` on another thread of this process. */
  share(): Handle<'TokenBucket'> {
    return this.#core.share('TokenBucket');
  }

  /** @internal */
  get [Symbol.toStringTag](): string {
    return 'TokenBucket';
  }
}
