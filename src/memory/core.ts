import { publishChange } from '../core/changes.js';
import type { Clock } from '../core/clock.js';
import { changeLimit, checkFits } from '../core/limit.js';
import type { Limit, LimitOptions, Stats } from '../core/types.js';
import { takePlace, vacateWith } from '../kernel/arena.js';
import type { Kernel } from '../kernel/exports.js';
import { results } from '../kernel/modules.js';
import { openRegion, type Place } from '../kernel/region.js';
import { slopeOf } from '../kernel/slope.js';
import { randomId, WeakCache } from '../kernel/weak-cache.js';
import { Waits } from '../waiting/waits.js';
import { type Handle, makeHandle, openHandle } from './handle.js';
import type { Settings } from './options.js';

interface SharedState {
  readonly id: number;
  readonly memory: WebAssembly.Memory;
  readonly address: number;
  readonly maxQueue: number;
}

const THREAD = randomId();
/** One core for each shared limiter, so that all its waiters on this thread are in one queue. */
const sharedCores = new WeakCache<string, Core>();

/** This thread's hold on one limiter: its limit, counters, clock and waiters, apart from any word. */
export class Core {
  readonly place: Place;
  readonly kernel: Kernel;
  readonly address: number;
  readonly cell: number;
  readonly clock: Clock;
  readonly maxQueue: number;
  /** Made by the first wait. */
  waits: Waits | undefined = undefined;

  private constructor(place: Place, clock: Clock, maxQueue: number) {
    this.place = place;
    this.kernel = place.region.kernel;
    this.address = place.address;
    this.cell = this.kernel.claimCell(place.address, THREAD);
    this.clock = clock;
    this.maxQueue = maxQueue;
  }

  /** Makes a limiter in `place`, or in the arena. */
  static create({ limit, scale, tokens, maxQueue, clock }: Settings, place?: Place): Core {
    const core = new Core(place ?? takePlace(), clock, maxQueue);
    if (place === undefined) vacateWith(core, core.place);
    const { capacity, rate, per } = limit;
    core.kernel.prepareLimiter(
      core.address,
      capacity,
      rate,
      per,
      ...slopeOf(limit, scale),
      scale,
      tokens,
      clock.read(),
    );
    return core;
  }

  static attach(kind: string, handle: unknown): Core {
    const { state, openClock } = openHandle<SharedState>(kind, handle);
    const { id, memory, address, maxQueue } = state;
    return sharedCores.obtain(
      `${id}:${address}`,
      () => new Core({ region: openRegion(id, memory), address, shared: true }, openClock(), maxQueue),
    );
  }

  share<Kind extends string>(kind: Kind): Handle<Kind> {
    const { address, maxQueue, place } = this;
    const { id, memory } = place.region;
    place.shared = true;
    sharedCores.obtain(`${id}:${address}`, () => this);
    this.waits?.listen();
    return makeHandle<Kind, SharedState>(kind, this.clock, { id, memory, address, maxQueue });
  }

  openWaits(): Waits {
    this.waits ??= new Waits(this.place, this.clock);
    return this.waits;
  }

  limit(): Limit {
    while (!this.kernel.reportLimit(this.address));
    return { capacity: results[0], rate: results[1], per: results[2] };
  }

  /** The limit, once any pending change has started. The kernel then takes a proposal against it. */
  #settledLimit(): Limit {
    for (;;) {
      const limit = this.limit();
      if (this.kernel.readLimit(this.clock.read())) return limit;
    }
  }

  /** `publicForm` is the limit as the limiter's users know it. */
  reconfigure(
    limiter: object,
    change: Partial<LimitOptions>,
    publicForm = (limit: Limit): Limit => limit,
  ): void {
    // Read once: a getter must not run between reading the limit and replacing it.
    const wanted =
      typeof change === 'object' && change !== null && !Array.isArray(change) ? { ...change } : change;
    for (;;) {
      const before = this.#settledLimit();
      const scale = results[3];
      const after = changeLimit(before, wanted);
      checkFits(after, scale);
      if (!this.kernel.proposeLimit(after.capacity, after.rate, after.per, ...slopeOf(after, scale)))
        continue;
      this.#settledLimit();
      if (this.place.shared || this.waits !== undefined) this.openWaits().announce();
      publishChange(limiter, publicForm(before), publicForm(after));
      return;
    }
  }

  /** Stops the refill for `ns`, unless it is stopped for longer already. */
  stopRefill(ns: bigint): void {
    do this.#settledLimit();
    while (!this.kernel.proposePause(ns));
    this.#settledLimit();
  }

  stats(): Stats {
    this.kernel.reportCounts(this.address);
    return { allowed: results[0], denied: results[1] };
  }
}
