// Reporting limiters to a Prometheus registry. The metrics are plain objects of the shape that a registry
// reads, so this works with prom-client and with @prometheus-io/client, and imports neither.
import { show, wrongType } from '../core/checks.js';
import { perSecond } from '../core/limit.js';
import type { Limit, Stats } from '../core/types.js';
import { FILE } from '../memory/store.js';

interface MeasuredStats extends Pick<Stats, 'allowed' | 'denied'> {
  waiting?: number;
  keys?: number;
  bytes?: number;
  crowded?: number;
  degraded?: number;
  redisUp?: boolean;
}

/** A limiter that keeps counts. Each figure it lacks is left out of the metrics. */
export interface MeasuredLimiter extends Partial<Limit> {
  /** Read on each scrape. */
  stats(): MeasuredStats;
}

/** A `Registry` of prom-client or of `@prometheus-io/client`. */
export interface MetricsRegistry {
  registerMetric(metric: never): void;
  getSingleMetric(name: string): unknown;
  removeSingleMetric(name: string): void;
}

type Limiters = Map<string, MeasuredLimiter>;

/** How a cluster's primary combines the values of its workers. */
type Aggregator = 'sum' | 'max' | 'min';

interface Series {
  name: string;
  type: 'counter' | 'gauge';
  help: string;
  /** `'stored'` is a figure that lives with the buckets: each process has its own, unless they are in a file. */
  aggregator: Aggregator | 'stored';
  read(limiter: MeasuredLimiter): number | boolean | undefined;
}

const SERIES: Series[] = [
  {
    name: 'allowed_total',
    type: 'counter',
    help: 'Calls that took or booked tokens.',
    aggregator: 'stored',
    read: (limiter) => limiter.stats().allowed,
  },
  {
    name: 'denied_total',
    type: 'counter',
    help: 'Calls that were refused.',
    aggregator: 'stored',
    read: (limiter) => limiter.stats().denied,
  },
  {
    name: 'waiting',
    type: 'gauge',
    help: 'Calls that are waiting for tokens.',
    aggregator: 'sum',
    read: (limiter) => limiter.stats().waiting,
  },
  {
    name: 'capacity_tokens',
    type: 'gauge',
    help: 'The capacity or the quota in force.',
    aggregator: 'max',
    read: (limiter) => limiter.capacity,
  },
  {
    name: 'rate_tokens_per_second',
    type: 'gauge',
    help: 'The refill rate in force.',
    aggregator: 'max',
    read: ({ rate, per }) => rate && per && perSecond({ rate, per }),
  },
  {
    name: 'keys',
    type: 'gauge',
    help: 'Buckets stored by a keyed limiter.',
    aggregator: 'stored',
    read: (limiter) => limiter.stats().keys,
  },
  {
    name: 'memory_bytes',
    type: 'gauge',
    help: 'Memory in use by a keyed limiter.',
    aggregator: 'stored',
    read: (limiter) => limiter.stats().bytes,
  },
  {
    name: 'crowded_total',
    type: 'counter',
    help: 'Times that a new key found no room of its own.',
    aggregator: 'stored',
    read: (limiter) => limiter.stats().crowded,
  },
  {
    name: 'degraded_total',
    type: 'counter',
    help: 'Calls that the outage policy answered.',
    aggregator: 'sum',
    read: (limiter) => limiter.stats().degraded,
  },
  {
    name: 'redis_up',
    type: 'gauge',
    help: '1 if Redis answers, and 0 if it does not.',
    aggregator: 'min',
    read: (limiter) => limiter.stats().redisUp,
  },
];

const PREFIX = 'atomic_bucket_';
const FILE_PREFIX = 'atomic_bucket_file_';

/** Kept on the metrics, where a later call finds it, even from another copy of the package. */
const LIMITERS = Symbol.for('atomic-bucket.limiters.2');

interface Sample {
  value: number;
  labels: { limiter: string };
  /** The name to print, if that is not the metric's. */
  metricName?: string;
}

function samplesOf({ read }: Series, limiters: Iterable<[string, MeasuredLimiter]>): Sample[] {
  return [...limiters].flatMap(([name, limiter]) => {
    const value = read(limiter);
    return value === undefined ? [] : { value: Number(value), labels: { limiter: name } };
  });
}

/** A registry calls `getForPromString` for a scrape, and `get` to send a worker's values to the primary. */
class Metric {
  /** An OpenMetrics registry takes `_total` off a counter's name, by writing to this. */
  name: string;
  readonly help: string;
  readonly type: string;
  readonly aggregator: Aggregator;
  readonly #forPrimary: () => Sample[];
  readonly #forScrape: () => Sample[];

  constructor(
    prefix: string,
    series: Series,
    aggregator: Aggregator,
    forPrimary: () => Sample[],
    forScrape = forPrimary,
  ) {
    this.name = prefix + series.name;
    this.help = series.help;
    this.type = series.type;
    this.aggregator = aggregator;
    this.#forPrimary = forPrimary;
    this.#forScrape = forScrape;
  }

  async get(): Promise<object> {
    return this.#report(this.#forPrimary());
  }

  async getForPromString(): Promise<object> {
    return this.#report(this.#forScrape());
  }

  /** The counts are the limiters' own, so there is nothing to clear. */
  reset(): void {}

  #report(values: Sample[]): object {
    const { name, help, type, aggregator } = this;
    return { name, help, type, aggregator, values };
  }
}

function metricsOf(series: Series, limiters: Limiters): Metric[] {
  const all = (): Sample[] => samplesOf(series, limiters);
  if (series.aggregator !== 'stored') return [new Metric(PREFIX, series, series.aggregator, all)];
  // Every worker reports the whole of a file's counts, so those must not be added up.
  const inFiles = [...limiters].filter(([, limiter]) => Reflect.get(limiter, FILE) !== undefined);
  const apart = [...limiters].filter(([, limiter]) => Reflect.get(limiter, FILE) === undefined);
  if (inFiles.length === 0) return [new Metric(PREFIX, series, 'sum', all)];
  if (samplesOf(series, apart).length === 0) return [new Metric(PREFIX, series, 'max', all)];
  // A metric has one aggregator. So the files' values reach the primary in a second metric, and are printed
  // there under the name of the first.
  const first = new Metric(PREFIX, series, 'sum', () => samplesOf(series, apart), all);
  const renamed = (): Sample[] =>
    samplesOf(series, inFiles).map((each) => ({ ...each, metricName: first.name }));
  return [first, new Metric(FILE_PREFIX, series, 'max', renamed, () => [])];
}

function checkLimiters(limiters: Readonly<Record<string, MeasuredLimiter>>, known: Limiters): void {
  if (
    typeof limiters !== 'object' ||
    limiters === null ||
    Symbol.iterator in limiters ||
    typeof limiters.stats === 'function'
  ) {
    throw wrongType('limiters', 'an object of limiters by name, such as { api: limiter }', limiters);
  }
  for (const [name, limiter] of Object.entries(limiters)) {
    if (typeof limiter?.stats !== 'function')
      throw wrongType(`limiter ${show(name)}`, 'a limiter that has stats()', limiter);
    if (known.has(name)) throw new RangeError(`The registry already has a limiter named ${show(name)}`);
  }
}

const NAMES = SERIES.flatMap(({ name }) => [PREFIX + name, FILE_PREFIX + name]);

/** The limiters that earlier calls have added to a registry. */
function knownLimiters(registry: MetricsRegistry): Limiters {
  let known: Limiters = new Map();
  for (const name of NAMES) {
    const metric = registry.getSingleMetric(name) as { [LIMITERS]?: Limiters } | undefined;
    if (metric === undefined) continue;
    if (!metric[LIMITERS]) throw new RangeError(`The registry already has another metric named ${name}`);
    known = metric[LIMITERS];
  }
  return known;
}

/**
 * Adds limiters to a registry of prom-client or `@prometheus-io/client`, each under its name as the `limiter`
 * label. Their `stats()` are read at scrape time, so requests pay nothing. Call it again to add more.
 *
 * @example
 * collectMetrics(register, { perUser, site });
 */
export function collectMetrics(
  registry: MetricsRegistry,
  limiters: Readonly<Record<string, MeasuredLimiter>>,
): void {
  if (typeof registry?.getSingleMetric !== 'function')
    throw wrongType('registry', 'a Registry of prom-client or @prometheus-io/client', registry);
  const known = knownLimiters(registry);
  checkLimiters(limiters, known);
  const all = new Map([...known, ...Object.entries(limiters)]);
  // The aggregators depend on which limiters there are, so the metrics are made anew.
  const metrics = SERIES.flatMap((series) => metricsOf(series, all));
  for (const name of NAMES) registry.removeSingleMetric(name);
  for (const metric of metrics) registry.registerMetric(Object.assign(metric, { [LIMITERS]: all }) as never);
}
