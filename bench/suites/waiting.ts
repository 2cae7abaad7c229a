import { Readable, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout } from 'node:timers/promises';
import { TokenBucket } from 'atomic-bucket';
import { throttle } from 'atomic-bucket/stream';
import type { Waiter } from '../cases/acquire.js';
import type { Phase } from '../cases/queue.js';
import { isolate } from '../lib/isolate.js';
import { runParts } from '../lib/parts.js';
import { printTable, printTargets, type Target } from '../lib/report.js';
import { inRounds } from '../lib/rounds.js';

const PEERS: Waiter[] = ['limiter', 'p-throttle', 'bottleneck'];

async function acquire(): Promise<void> {
  const names: Waiter[] = ['atomic-bucket', ...PEERS];
  const ns = inRounds(names, 3, (name) => isolate(new URL('../cases/acquire.js', import.meta.url), name));
  printTable('`await acquire()` with tokens there (ns a call)', names, [names.map((name) => ns[name])]);

  const bucket = new TokenBucket(1, 5000);
  const before = performance.eventLoopUtilization();
  await Promise.all(Array.from({ length: 10_000 }, () => bucket.acquire()));
  const { active, idle, utilization } = performance.eventLoopUtilization(before);
  printTargets('Waiting: targets', [
    {
      name: 'Against the fastest peer',
      value: Math.min(...PEERS.map((name) => ns[name])) / ns['atomic-bucket'],
      atLeast: 2,
    },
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

await runParts({ acquire, queue, streams });
