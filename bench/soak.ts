// Ten minutes of everything at once. Fails if a bound is passed, a thread is stuck or memory climbs.
// `npm run soak -- 30` runs it for 30 seconds. The script turns off background optimising,
// because Node 20 can abort if a worker is terminated during it.
import assert from 'node:assert/strict';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { isMainThread, Worker, workerData } from 'node:worker_threads';
import { allOf, type Handle, KeyedTokenBucket, Pacer, RateLimitError, TokenBucket } from 'atomic-bucket';
import { median, printTable } from './lib/report.js';
import { residentBytes } from './lib/time.js';

const THREADS = 8;
const WATCHED_KEYS = 64;
const LIMITS = {
  site: { capacity: 500, rate: 20_000 },
  key: { capacity: 5, rate: 20 },
  pacer: { capacity: 1, rate: 2000 },
};
// Where the workers count what they were given: the two single limits, calls made, then the watched keys.
const [SITE, PACER, CALLS, FIRST_KEY] = [0, 1, 2, 3];

interface Shared {
  site: Handle<'TokenBucket'>;
  table: Handle<'KeyedTokenBucket'>;
  pacer: Handle<'Pacer'>;
  counts: BigInt64Array;
}

const pick = (below: number): number => Math.floor(Math.random() * below);

async function work(shared: Shared): Promise<never> {
  const site = TokenBucket.attach(shared.site);
  const table = KeyedTokenBucket.attach(shared.table);
  const pacer = Pacer.attach(shared.pacer);
  const count = (...counters: number[]): void => {
    for (const counter of counters) Atomics.add(shared.counts, counter, 1n);
  };
  const wait = (limiter: Pick<Pacer, 'acquire'>, ...counters: number[]): void => {
    const controller = new AbortController();
    const expected = (error: unknown): void =>
      assert(error instanceof RateLimitError || error === 'gone', String(error));
    limiter
      .acquire(1, { signal: controller.signal, timeoutMs: 200 })
      .then(() => count(...counters), expected);
    if (pick(3) === 0) setTimeout(pick(20)).then(() => controller.abort('gone'));
  };
  for (; ; await setImmediate()) {
    const key = pick(WATCHED_KEYS);
    for (let call = 0; call < 200; call++) table.tryAcquire(`once-${pick(2 ** 40)}`);
    table.tryAcquireMany(Array.from({ length: 64 }, () => WATCHED_KEYS + pick(1e6)));
    if (table.tryAcquire(key)) count(FIRST_KEY + key);
    for (let call = 0; call < 20; call++) if (site.tryAcquire()) count(SITE);
    wait(site, SITE);
    wait(pacer, PACER);
    wait(table.forKey(key), FIRST_KEY + key);
    wait(allOf(table.forKey(`user-${pick(1000)}`), site), SITE);
    // Threads change the capacity only downwards and back, which adds nothing to a drained bucket's bound.
    if (pick(100) === 0) site.reconfigure({ capacity: LIMITS.site.capacity - pick(100) });
    count(CALLS);
  }
}

async function supervise(seconds: number): Promise<void> {
  let changedAt = performance.now();
  const site = new TokenBucket(LIMITS.site);
  const table = new KeyedTokenBucket(LIMITS.key);
  const pacer = new Pacer({ rate: LIMITS.pacer.rate });
  const counts = new BigInt64Array(new SharedArrayBuffer(8 * (FIRST_KEY + WATCHED_KEYS)));
  const shared: Shared = { site: site.share(), table: table.share(), pacer: pacer.share(), counts };
  const start = (): Worker => new Worker(new URL(import.meta.url), { workerData: shared });
  const workers = Array.from({ length: THREADS }, start);
  const read = (counter: number): number => Number(Atomics.load(counts, counter));

  // Every rate is its first setting times `speed`, so one sum of seconds gives each bound.
  let speed = 1;
  let fullSpeedSeconds = 0;
  const changeSpeed = (next: number): void => {
    site.reconfigure({ rate: LIMITS.site.rate * next });
    table.reconfigure({ rate: LIMITS.key.rate * next });
    pacer.reconfigure({ rate: LIMITS.pacer.rate * next });
  };
  const settle = (at: number): void => {
    const now = performance.now();
    fullSpeedSeconds += (at * (now - changedAt)) / 1000;
    changedAt = now;
  };
  const shareOfBound = (admitted: number, { capacity, rate }: { capacity: number; rate: number }): number =>
    admitted / (capacity + rate * fullSpeedSeconds);

  const memory: number[] = [];
  let [killed, calls, shares] = [0, 0, [0, 0, 0]];
  for (const end = performance.now() + seconds * 1000; performance.now() < end; ) {
    for (let kill = 0; kill < 4; kill++, killed++) {
      await setTimeout(250);
      const index = pick(THREADS);
      await workers[index].terminate();
      workers[index] = start();
    }
    const busiestKey = Math.max(...Array.from({ length: WATCHED_KEYS }, (_, key) => read(FIRST_KEY + key)));
    const admitted = [read(SITE), busiestKey, read(PACER)];
    const next = 0.5 + Math.random();
    settle(speed);
    changeSpeed(next);
    // Nobody can tell when in those calls the change took hold, so they count at the higher rate.
    settle(Math.max(speed, next));
    speed = next;
    shares = Object.values(LIMITS).map((limit, index) => shareOfBound(admitted[index], limit));
    assert(Math.max(...shares) <= 1, `A bound was passed: ${shares}`);
    assert(read(CALLS) > calls, 'No thread made progress');
    calls = read(CALLS);
    memory.push(residentBytes() / 1e6);
  }
  await Promise.all(workers.map((worker) => worker.terminate()));

  const quarter = Math.ceil(memory.length / 4);
  const [early, late] = [memory.slice(quarter, 2 * quarter), memory.slice(-quarter)].map(median);
  const { allowed, denied, bytes, crowded } = table.stats();
  printTable(
    `Soak of ${seconds} s on ${THREADS} threads`,
    ['Measure', 'Value'],
    [
      ['Workers killed and replaced', killed],
      ['Calls on the table', allowed + denied],
      ...Object.keys(LIMITS).map((name, index) => [
        `Admitted, as a share of the ${name} bound`,
        `${(shares[index] * 100).toFixed(2)}%`,
      ]),
      ['Table (MB)', bytes / 1e6],
      ['Resident in the second quarter (MB)', early],
      ['Resident in the last quarter (MB)', late],
    ],
  );
  assert.equal(crowded, 0);
  assert(late <= early * 1.1, 'Memory is not level');
}

if (isMainThread) {
  const seconds = Number(process.argv[2] ?? 600);
  assert(seconds >= 10, 'Give the length of the soak in seconds, 10 or more');
  await supervise(seconds);
} else await work(workerData);
