import { allOf, KeyedTokenBucket, Pacer, TokenBucket } from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';
import { collectMetrics } from 'atomic-bucket/metrics';
import { AggregatorRegistry, register as defaultRegistry, Gauge, Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { slow } from './support/limiters.js';
import { temporaryPath } from './support/programs.js';

const scrape = async (registry) => (await registry.metrics()).split('\n').filter((line) => /^\w/.test(line));

test.each([Registry.PROMETHEUS_CONTENT_TYPE, Registry.OPENMETRICS_CONTENT_TYPE])(
  'each scrape reads the limiters afresh: %s',
  async (format) => {
    const registry = new Registry(format);
    const site = new TokenBucket(slow(1));
    collectMetrics(registry, { site });
    site.tryAcquire();
    await scrape(registry);
    site.tryAcquire();
    site.tryAcquire();
    site.reconfigure({ capacity: 7, rate: 36, per: 'hour' });
    expect(await scrape(registry)).toEqual([
      'atomic_bucket_allowed_total{limiter="site"} 1',
      'atomic_bucket_denied_total{limiter="site"} 2',
      'atomic_bucket_waiting{limiter="site"} 0',
      'atomic_bucket_capacity_tokens{limiter="site"} 7',
      'atomic_bucket_rate_tokens_per_second{limiter="site"} 0.01',
    ]);
    expect(defaultRegistry.getMetricsAsArray()).toEqual([]);
  },
);

test('a later call adds limiters, and a name stays text', async () => {
  const registry = new Registry();
  const table = new KeyedTokenBucket(slow(1));
  collectMetrics(registry, { pacer: new Pacer({ rate: 1 }) });
  collectMetrics(registry, { 'a"b\n': table });
  table.tryAcquire('ann');
  expect(await scrape(registry)).toEqual(
    expect.arrayContaining([
      'atomic_bucket_allowed_total{limiter="pacer"} 0',
      'atomic_bucket_keys{limiter="a\\"b\\n"} 1',
      `atomic_bucket_memory_bytes{limiter="a\\"b\\n"} ${table.stats().bytes}`,
      'atomic_bucket_crowded_total{limiter="a\\"b\\n"} 0',
    ]),
  );
});

/** What a cluster's primary prints for four workers, each of which has the limiters that `make` gives. */
async function aggregated(make) {
  const workers = [0, 1, 2, 3].map((worker) => {
    const registry = new Registry();
    collectMetrics(registry, make(worker));
    return registry.getMetricsAsJSON();
  });
  return scrape(AggregatorRegistry.aggregate(JSON.parse(JSON.stringify(await Promise.all(workers)))));
}

function used(limiter) {
  limiter.tryAcquire();
  return limiter;
}

test('aggregation adds up the counts of workers, but not their limits', async () => {
  expect(await aggregated(() => ({ site: used(new TokenBucket(2, 3)) }))).toEqual([
    'atomic_bucket_allowed_total{limiter="site"} 4',
    'atomic_bucket_denied_total{limiter="site"} 0',
    'atomic_bucket_waiting{limiter="site"} 0',
    'atomic_bucket_capacity_tokens{limiter="site"} 2',
    'atomic_bucket_rate_tokens_per_second{limiter="site"} 3',
  ]);
});

test("aggregation counts a file's calls once, alone or beside limiters that each worker has apart", async () => {
  const file = used(new TokenBucket({ ...slow(2), store: sharedFile(temporaryPath('site.limits')) }));
  const allowed = (lines) => lines.filter((line) => line.includes('allowed_total'));
  const inFile = 'atomic_bucket_allowed_total{limiter="file"} 1';
  const apart = (count) => `atomic_bucket_allowed_total{limiter="apart"} ${count}`;
  const both = () => ({ apart: used(new TokenBucket(slow(2))), file });
  expect(allowed(await aggregated(() => ({ file })))).toEqual([inFile]);
  expect(allowed(await aggregated(both))).toEqual([apart(4), inFile]);
  const registry = new Registry();
  collectMetrics(registry, both());
  expect(allowed(await scrape(registry))).toEqual([apart(1), inFile]);
});

test('Redis counts as down if it is down for any worker', async () => {
  const redis = (worker) => ({ stats: () => ({ allowed: 0, denied: 0, degraded: 2, redisUp: worker > 0 }) });
  expect((await aggregated((worker) => ({ api: redis(worker) }))).slice(2)).toEqual([
    'atomic_bucket_degraded_total{limiter="api"} 8',
    'atomic_bucket_redis_up{limiter="api"} 0',
  ]);
});

test("a metric of the app's own with one of these names is refused, and kept", () => {
  const registry = new Registry();
  const own = new Gauge({ name: 'atomic_bucket_keys', help: 'Mine.', registers: [registry] });
  expect(() => collectMetrics(registry, { site: new TokenBucket(1, 1) })).toThrow('another metric named');
  expect(registry.getMetricsAsArray()).toEqual([own]);
});

test('bad input is named and changes nothing', async () => {
  const registry = new Registry();
  const site = new TokenBucket(1, 1);
  collectMetrics(registry, { site });
  const before = await scrape(registry);
  expect(() => collectMetrics({ site })).toThrow('registry must be');
  expect(() => collectMetrics(registry, site)).toThrow('limiters must be');
  expect(() => collectMetrics(registry, [site])).toThrow('limiters must be');
  expect(() => collectMetrics(registry, { good: site, group: allOf(site) })).toThrow(
    "limiter 'group' must be",
  );
  expect(() => collectMetrics(registry, { good: site, site })).toThrow("already has a limiter named 'site'");
  expect(await scrape(registry)).toEqual(before);
});
