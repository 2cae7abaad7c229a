import { allOf, KeyedTokenBucket, Pacer, TokenBucket } from 'atomic-bucket';
import { collectMetrics } from 'atomic-bucket/metrics';
import { register as defaultRegistry, Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { slow } from './support/limiters.js';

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
