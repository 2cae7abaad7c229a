import { Counter, Gauge, type Registry, type RegistryContentType } from 'prom-client';
import { show, wrongType } from '../core/checks.js';
import { perSecond } from '../core/limit.js';
import type { Limit, Stats } from '../core/types.js';

/** A limiter that keeps counts. Each figure it lacks is left out of the metrics. */
export interface MeasuredLimiter extends Partial<Limit> {
  /** Read on each scrape. */
  stats(): Stats & { keys?: number; bytes?: number; crowded?: number };
}

type Limiters = Map<string, MeasuredLimiter>;

interface Series {
  type: typeof Counter | typeof Gauge;
  name: string;
  help: string;
  read(limiter: MeasuredLimiter): number | undefined;
}

const SERIES: Series[] = [
  {
    type: Counter,
    name: 'atomic_bucket_allowed_total',
    help: 'Calls that took or booked tokens.',
    read: (limiter) => limiter.stats().allowed,
  },
  {
    type: Counter,
    name: 'atomic_bucket_denied_total',
    help: 'Calls that were refused.',
    read: (limiter) => limiter.stats().denied,
  },
  {
    type: Gauge,
    name: 'atomic_bucket_capacity_tokens',
    help: 'The capacity in force.',
    read: (limiter) => limiter.capacity,
  },
  {
    type: Gauge,
    name: 'atomic_bucket_rate_tokens_per_second',
    help: 'The refill rate in force.',
    read: ({ rate, per }) => rate && per && perSecond({ rate, per }),
  },
  {
    type: Gauge,
    name: 'atomic_bucket_keys',
    help: 'Buckets stored by a keyed limiter.',
    read: (limiter) => limiter.stats().keys,
  },
  {
    type: Gauge,
    name: 'atomic_bucket_memory_bytes',
    help: 'Memory in use by a keyed limiter.',
    read: (limiter) => limiter.stats().bytes,
  },
  {
    type: Counter,
    name: 'atomic_bucket_crowded_total',
    help: 'Times that a new key found no room of its own.',
    read: (limiter) => limiter.stats().crowded,
  },
];

/** Kept on the metrics, where a later call finds it, even from another copy of the package. */
const LIMITERS = Symbol.for('atomic-bucket.limiters');

function register(registry: Registry<RegistryContentType>): Limiters {
  const limiters: Limiters = new Map();
  for (const { type, name, help, read } of SERIES) {
    const metric: Counter | Gauge = new type({
      name,
      help,
      labelNames: ['limiter'],
      registers: [registry as Registry],
      collect() {
        metric.reset();
        for (const [label, limiter] of limiters) {
          const value = read(limiter);
          if (value !== undefined) metric.inc({ limiter: label }, value);
        }
      },
    });
    Object.assign(metric, { [LIMITERS]: limiters });
  }
  return limiters;
}

/**
 * Adds limiters to a prom-client registry, each under its name as the `limiter` label. Their `stats()` are
 * read at scrape time, so requests pay nothing. Call it again to add more.
 *
 * @example
 * collectMetrics(register, { perUser, site });
 */
export function collectMetrics(
  registry: Registry<RegistryContentType>,
  limiters: Readonly<Record<string, MeasuredLimiter>>,
): void {
  if (typeof registry?.getSingleMetric !== 'function')
    throw wrongType('registry', 'a prom-client Registry', registry);
  if (
    typeof limiters !== 'object' ||
    limiters === null ||
    Symbol.iterator in limiters ||
    typeof limiters.stats === 'function'
  ) {
    throw wrongType('limiters', 'an object of limiters by name, such as { api: limiter }', limiters);
  }
  const known = (registry.getSingleMetric(SERIES[0].name) as { [LIMITERS]?: Limiters } | undefined)?.[
    LIMITERS
  ];
  for (const [name, limiter] of Object.entries(limiters)) {
    if (typeof limiter?.stats !== 'function')
      throw wrongType(`limiter ${show(name)}`, 'a limiter that has stats()', limiter);
    if (known?.has(name)) throw new RangeError(`The registry already has a limiter named ${show(name)}`);
  }
  const collected = known ?? register(registry);
  for (const [name, limiter] of Object.entries(limiters)) collected.set(name, limiter);
}
