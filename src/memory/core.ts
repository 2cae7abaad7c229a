import { publishChange } from '../core/changes.js';
import type { Clock } from '../core/clock.js';
import type { Host, Queues } from '../core/gate.js';
import { changeLimit, type Rule } from '../core/limit.js';
import type { LimitUpdate, Stats, Store } from '../core/types.js';
import { takePlace, vacateWith } from '../kernel/arena.js';
import { results } from '../kernel/modules.js';
import { type Backing, type Place, Region } from '../kernel/region.js';
import type { Kernel, Target } from '../kernel/target.js';
import { WeakCache } from '../kernel/weak-cache.js';
import { Windows } from '../kernel/windows.js';
import { amountsOf, kernelForm, scaleOf } from './amounts.js';
import { type Handle, makeHandle, openHandle } from './handle.js';
import type { Kind, Settings } from './options.js';
import { openStore } from './store.js';

interface SharedState {
  readonly id: number;
  readonly memory: WebAssembly.Memory;
  readonly backing: Backing | undefined;
  readonly address: number;
  /** For the parts that never change. The amounts are read from the memory. */
  readonly rule: Rule;
  readonly maxQueue: number;
}

/** One core for each shared limiter, so that all its waiters on this thread are in the same queues. */
const sharedCores = new WeakCache<string, Core>();

/** This thread's hold on one limiter in memory: its limit, counters, clock and waiters. */
export class Core implements Host, Target {
  readonly place: Place;
  readonly kernel: Kernel;
  readonly address: number;
  readonly cell: number;
  readonly clock: Clock;
  readonly maxQueue: number;
  readonly store = undefined;
  queues: Queues | undefined = undefined;
  /** Set for a table. `findKey` on it only hashes the key, for `fingerprintLow` and `fingerprintHigh` to give. */
  readonly hasher: Target | undefined;
  /** Whether the limit is a token bucket, for which the kernel has a fast path. */
  readonly isPlain: boolean;
  /** Set if the limit is a fixed window. */
  readonly windows: Windows | undefined;
  #rule: Rule;
  /** The version of the limit that `#rule` has the amounts of. No limit has version 0. */
  #version = 0;

  /** Takes hold of a limiter that is in `place`, or is about to be. */
  constructor(place: Place, { rule, clock, maxQueue }: Pick<Settings, 'rule' | 'clock' | 'maxQueue'>) {
    this.place = place;
    this.kernel = place.region.kernel;
    this.address = place.address;
    this.cell = place.region.claimCell(place.address);
    this.clock = clock;
    this.maxQueue = maxQueue;
    this.hasher = this.kernel.hasTable() ? { kernel: this.kernel, address: 0, cell: 0 } : undefined;
    this.isPlain = rule.form === 'bucket';
    this.windows = rule.form === 'fixed' ? new Windows(rule) : undefined;
    this.#rule = rule;
    place.region.clock = clock;
  }

  /** Makes a limiter in the place that `findPlace` gives, or among the single buckets. */
  static create(settings: Settings, findPlace?: () => Place, scale = scaleOf(settings.rule)): Core {
    const { rule, tokens, warmupMs, clock } = settings;
    const core = new Core((findPlace ?? takePlace)(), settings);
    if (findPlace === undefined) vacateWith(core, core.place);
    core.kernel.prepareLimiter(core.address, kernelForm(rule), scale, tokens, warmupMs * 1e6, clock.read());
    core.kernel.prepareLimit(core.address, ...amountsOf(rule, scale));
    return core;
  }

  /** The limiter that a store keeps. `maxKeys` is for a table. */
  static open(store: Store, kind: Kind, settings: Settings, maxKeys?: number): Core {
    return Core.attach(kind, openStore(store, { kind, settings, maxKeys }));
  }

  static attach(kind: Kind, handle: unknown): Core {
    const { state, openClock } = openHandle<SharedState>(kind, handle);
    const { id, memory, backing, address } = state;
    return sharedCores.obtain(`${id}:${address}`, () => {
      const place = { region: Region.open(id, memory, backing), address, shared: true };
      return new Core(place, { ...state, clock: openClock() });
    });
  }

  share<Of extends Kind>(kind: Of): Handle<Of> {
    const { address, maxQueue, place } = this;
    const { id, memory, backing } = place.region;
    place.region.grow();
    place.shared = true;
    sharedCores.obtain(`${id}:${address}`, () => this);
    const state: SharedState = { id, memory, backing, address, rule: this.#rule, maxQueue };
    return makeHandle(kind, this.clock, state);
  }

  rule(): Rule {
    if (this.kernel.limitVersion(this.address) !== this.#version) this.#readRule();
    return this.#rule;
  }

  /** Returns the limiter's steps a token. */
  #readRule(): number {
    while (!this.kernel.reportLimit(this.address, this.cell));
    const { form, calendar, name } = this.#rule;
    this.#rule = {
      form,
      capacity: results[0],
      rate: results[1],
      per: results[2],
      calendar,
      blockMs: results[3],
      name,
    };
    this.#version = results[5] | 0;
    return results[4];
  }

  /** As `#readRule`, once any pending change has started. The kernel then takes a proposal against that rule. */
  #settle(): number {
    for (;;) {
      const scale = this.#readRule();
      if (this.kernel.readLimit(this.clock.read())) return scale;
    }
  }

  /** `limiter` is the public object, for those who listen for changes. */
  reconfigure(limiter: object, change: LimitUpdate): void {
    for (;;) {
      const before = this.rule();
      // The change's getters run here, and not between reading the limit and replacing it.
      const after = changeLimit(before, change);
      const version = this.#version;
      const amounts = amountsOf(after, this.#settle());
      if (this.#version !== version || !this.kernel.proposeLimit(...amounts)) continue;
      this.#settle();
      this.queues?.wake();
      publishChange(limiter, before, after);
      return;
    }
  }

  count(allowed: boolean): void {
    this.kernel.countCall(this.cell, allowed ? 1 : 0);
  }

  /** Leaves a table's further counts in `results`. */
  stats(): Stats {
    this.kernel.reportCounts(this.address);
    return { allowed: results[0], denied: results[1], waiting: this.queues?.waiting ?? 0 };
  }
}
