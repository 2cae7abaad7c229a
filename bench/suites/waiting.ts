import { Readable, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout } from 'node:timers/promises';
import { TokenBucket } from 'atomic-bucket';
import { throttle } from 'atomic-bucket/stream';
import type { Contender, Way } from '../cases/acquire.js';
import type { Phase } from '../cases/queue.js';
import type { Load } from '../cases/rate-used.js';
import type { Sleep } from '../cases/sleepers.js';
import { isolate } from '../lib/isolate.js';
import { runParts } from '../lib/parts.js';
import { isInstalled, SERVER } from '../lib/redis-servers.js';
import { figure, printTable, printTargets, type Target } from '../lib/report.js';
import { inRounds } from '../lib/rounds.js';

const PEERS: Record<Way, Contender[]> = {
  plain: ['limiter', 'p-throttle', 'bottleneck'],
  'with a deadline and a signal': ['p-throttle'],
  'by key': ['limiter', 'p-throttle'],
  'by key, with a deadline and a signal': ['p-throttle'],
};

async function acquire(): Promise<void> {
  const file = new URL('../cases/acquire.js', import.meta.url);
  const ways = Object.keys(PEERS) as Way[];
  const times = ways.map((way) =>
    inRounds(['atomic-bucket', ...PEERS[way]], 3, (name) => isolate(file, [way, name])),
  );
  const names: Contender[] = ['atomic-bucket', ...PEERS.plain];
  printTable(
    '`await acquire()` with tokens there (ns a call)',
    ['Call', ...names],
    ways.map((way, index) => [way, ...names.map((name) => times[index][name] ?? '')]),
  );

  const { floor } = inRounds(['floor'], 3, (name) => isolate(file, ['plain', name]));
  console.log(`\nAn \`await\` and one reading of the clock take ${figure(floor)} ns.`);

  const bucket = new TokenBucket(1, 5000);
  const before = performance.eventLoopUtilization();
  await Promise.all(Array.from({ length: 10_000 }, () => bucket.acquire()));
  const { active, idle, utilization } = performance.eventLoopUtilization(before);
  printTargets('Waiting: targets', [
    ...ways.map((way, index) => ({
      name: `Against the fastest peer: ${way}`,
      value: Math.min(...PEERS[way].map((name) => times[index][name])) / times[index]['atomic-bucket'],
      atLeast: 2,
    })),
    {
      name: '10,000 waiters at 5,000 a second: distance from 2 s',
      value: Math.abs((active + idle) / 2000 - 1) * 100,
      unit: '%',
      atMost: 2,
    },
    { name: 'The same: time that the thread is busy', value: utilization * 100, unit: '%', atMost: 50 },
  ]);
}

function queue(): void {
  const [few, many] = [10_000, 100_000].map((waiters) =>
    isolate<Record<Phase, number>>(new URL('../cases/queue.js', import.meta.url), waiters),
  );
  const phases = Object.keys(few) as Phase[];
  printTable(
    'Long queues (ns a waiter)',
    ['Work', 'Ten queues of 10,000', 'One queue of 100,000'],
    phases.map((phase) => [phase, few[phase], many[phase]]),
  );
  printTargets(
    'Long queues: targets',
    phases.map((phase) => ({
      name: `Time to ${phase} each of 100,000, against 10,000`,
      value: many[phase] / few[phase],
      atMost: 2,
    })),
  );
}

/** The bytes a second that each of some endless streams gets through one bucket of 64 KB. */
async function download(rate: number, streams: number): Promise<number[]> {
  const bucket = new TokenBucket({ capacity: 65_536, rate, initialTokens: 0 });
  const stop = new AbortController();
  const chunk = Buffer.alloc(65_536);
  const bytes = Array.from({ length: streams }, () => 0);
  const pipelines = bytes.map((_, index) => {
    const source: Readable = new Readable({ read: () => source.push(chunk) });
    const sink = new Writable({
      write({ length }: Buffer, _encoding, done) {
        bytes[index] += length;
        done();
      },
    });
    return pipeline(source, throttle(bucket), sink, { signal: stop.signal });
  });
  const start = performance.now();
  await setTimeout(3000);
  const rates = bytes.map((total) => (total * 1000) / (performance.now() - start));
  stop.abort();
  await Promise.allSettled(pipelines);
  return rates;
}

async function streams(): Promise<void> {
  const targets: Target[] = [];
  for (const [label, rate] of [
    ['100 KB/s', 1e5],
    ['200 MB/s', 2e8],
  ] as const) {
    for (const count of [1, 4]) {
      const rates = await download(rate, count);
      const name = `${label}, ${count === 1 ? 'alone' : 'four streams'}`;
      const total = rates.reduce((sum, each) => sum + each);
      targets.push({
        name: `${name}: distance from the rate`,
        value: Math.abs(total / rate - 1) * 100,
        unit: '%',
        atMost: 2,
      });
      const spread = (Math.max(...rates) / Math.min(...rates) - 1) * 100;
      if (count > 1)
        targets.push({ name: `${name}: largest share over least`, value: spread, unit: '%', atMost: 10 });
    }
  }
  printTargets('Streams: targets', targets);
}

function sleepers(): void {
  const measure = (input: object): Sleep => isolate(new URL('../cases/sleepers.js', import.meta.url), input);
  printTable(
    '100,000 waiters (bytes of heap each)',
    ['Waiters', 'No deadline', 'With a deadline'],
    [1, 100_000].map((keys) => [
      keys === 1 ? 'All on one key' : 'Each on a key of its own',
      ...[false, true].map((hasDeadline) => measure({ keys, hasDeadline }).bytesEach),
    ]),
  );
  const { percentOfCore } = measure({ keys: 100_000, playsTheHour: true });
  printTargets('Long waits: targets', [
    { name: '100,000 keys that wait an hour: share of a core', value: percentOfCore, unit: '%', atMost: 2 },
  ]);
}

function rateUsed(title: string, loads: Record<string, Load>): void {
  const targets = Object.entries(loads).map(([name, load]) => {
    const shares = isolate<number[]>(new URL('../cases/rate-used.js', import.meta.url), load);
    const range = ` (each ${Math.min(...shares).toFixed(0)} to ${Math.max(...shares).toFixed(0)}%)`;
    const value = shares.reduce((sum, share) => sum + share);
    return { name: shares.length > 1 ? name + range : name, value, unit: '%', atLeast: 97 };
  });
  printTargets(title, targets);
}

const FAST = { capacity: 1, rate: 10_000 };
const MIXED = { capacity: 10, rate: 1000, largestCost: 10, callers: 20 };
const overloaded = (by: 'signal' | 'timeoutMs'): Load => ({
  capacity: 10,
  rate: 100,
  sharers: 2,
  overload: { perSecond: 200, by },
});

function threads(): void {
  rateUsed('The share of the rate that waiters get, in memory', {
    'One caller in a loop': FAST,
    'The same with acquireSync': { ...FAST, via: 'acquireSync' },
    'The same on a pacer in an allOf': { ...FAST, via: 'pacer in allOf' },
    '2 threads, each with one caller': { ...FAST, sharers: 2 },
    '8 threads, each with one caller': { ...FAST, sharers: 8 },
    '8 threads with acquireSync': { ...FAST, sharers: 8, via: 'acquireSync' },
    '8 threads, mixed costs': { ...MIXED, sharers: 8 },
    '2 threads, overloaded, with signals': overloaded('signal'),
    '2 threads, overloaded, with timeoutMs': overloaded('timeoutMs'),
  });
}

function redis(): void {
  if (!isInstalled(SERVER))
    return void console.log(`\n${SERVER} is not on PATH, so waiting on Redis was not measured.`);
  const deep = { capacity: 1, rate: 1000, callers: 100 };
  rateUsed('The share of the rate that waiters get, on Redis', {
    '1 instance': { ...deep, linkMs: 0 },
    '8 instances': { ...deep, sharers: 8, linkMs: 0 },
    '1 instance, 20 ms link': { ...deep, linkMs: 20 },
    '2 instances, 20 ms link': { ...deep, sharers: 2, linkMs: 20 },
    '8 instances, 20 ms link': { ...deep, sharers: 8, linkMs: 20 },
    '1 instance, 20 ms link, mixed costs': { ...MIXED, linkMs: 20 },
    '2 instances, 20 ms link, mixed costs': { ...MIXED, sharers: 2, linkMs: 20 },
    '2 instances, 20 ms link, in an allOf': { ...deep, sharers: 2, linkMs: 20, via: 'allOf' },
    '2 instances, 20 ms link, overloaded, with signals': { ...overloaded('signal'), linkMs: 20 },
    '2 instances, 20 ms link, overloaded, with timeoutMs': { ...overloaded('timeoutMs'), linkMs: 20 },
  });
}

await runParts({ acquire, queue, sleepers, threads, redis, streams });
