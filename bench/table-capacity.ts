// How much fits in a table, on a manual clock: the figures in docs/benchmarks/capacity.md.
// They are counts and not timings, so they differ between runs only by the table's random secret.
import { KeyedTokenBucket, type LimitOptions, ManualClock } from 'atomic-bucket';

const DAY = 86_400_000;
const MB = 2 ** 20;
const BUCKET = { capacity: 10, rate: 1, per: 'day' } as const;
const FIXED = { quota: 100, per: 'day' } as const;
const ROLLING = { quota: 100, per: 'day', rolling: true } as const;

function makeTable(limit: LimitOptions, maxKeys?: number): { table: KeyedTokenBucket; clock: ManualClock } {
  const clock = new ManualClock();
  return { table: new KeyedTokenBucket({ ...limit, maxKeys, clock }), clock };
}

/** Adds keys until the table is crowded, or `add` says that a key did not fit. */
function countUntilFull(table: KeyedTokenBucket, add: (key: number) => unknown): number {
  for (let key = 0; ; key++) {
    if (add(key) === false || (key % 100 === 0 && table.stats().crowded > 0)) return key;
  }
}

function tryToBlock(table: KeyedTokenBucket, key: number): boolean {
  try {
    table.block(key, DAY);
    return true;
  } catch (error) {
    if (error instanceof RangeError) return false;
    throw error;
  }
}

/** The most keys that can each make a call in so many of a rolling window's 50 slices. */
function countBusyWindows(maxKeys: number, slices: number): number {
  let [fits, tooMany] = [0, 2 * maxKeys];
  while (tooMany - fits > maxKeys / 500) {
    const keys = Math.floor((fits + tooMany) / 2);
    const { table, clock } = makeTable(ROLLING, maxKeys);
    for (let slice = 0; slice < slices && table.stats().crowded === 0; slice++) {
      for (let key = 0; key < keys; key++) table.tryAcquire(key);
      clock.advance(DAY / 50);
    }
    if (table.stats().crowded === 0) fits = keys;
    else tooMany = keys;
  }
  return fits;
}

function firstLoad(maxKeys: number): void {
  const count = (limit: LimitOptions, add: (table: KeyedTokenBucket, key: number) => unknown): number => {
    const { table } = makeTable(limit, maxKeys);
    return countUntilFull(table, (key) => add(table, key));
  };
  const take = (table: KeyedTokenBucket, key: number): boolean => table.tryAcquire(key);
  const counts = {
    "the table's token bucket": count(BUCKET, take),
    'a fixed window': count(FIXED, take),
    'an own fixed window': count(BUCKET, (table, key) => table.forKey(key, FIXED).tryAcquire()),
    'a fixed window with a part token': count(FIXED, (table, key) => table.tryAcquire(key, 0.5)),
    'an own token bucket': count(BUCKET, (table, key) => table.forKey(key, BUCKET).tryAcquire()),
    'a rolling window, 1 slice': count(ROLLING, take),
    'a rolling window, 5 slices': countBusyWindows(maxKeys, 5),
    'a rolling window, 50 slices': countBusyWindows(maxKeys, 50),
    'a block': count(BUCKET, tryToBlock),
    'a block from blockMs': count({ quota: 1, per: 'day', blockMs: 2 * DAY }, (table, key) => {
      table.tryAcquire(key);
      return table.consume(key).retryAfterMs === 2 * DAY;
    }),
  };
  console.log(`First load, as a share of maxKeys ${maxKeys}`);
  for (const [name, keys] of Object.entries(counts)) console.log(`  ${name}: ${(keys / maxKeys).toFixed(2)}`);
}

/** Each day brings new keys, and each of them is short of full for a day. */
function dailyChurn(maxKeys: number, days: number): void {
  console.log(`New keys each day for ${days} days, as a share of maxKeys ${maxKeys}`);
  for (const [name, own] of [["the table's limit"], ['an own token bucket', BUCKET]] as const) {
    for (const share of own ? [0.125, 0.25, 0.4] : [0.25, 0.5, 0.75, 1]) {
      const { table, clock } = makeTable(BUCKET, maxKeys);
      let [key, day] = [0, 0];
      for (; day < days && table.stats().crowded === 0; day++) {
        for (let hundredth = 0; hundredth < 100; hundredth++) {
          for (const end = key + (share * maxKeys) / 100; key < end; key++) {
            if (own) table.forKey(key, own).tryAcquire();
            else table.tryAcquire(key);
          }
          clock.advance(DAY / 100);
        }
      }
      const { crowded, bytes } = table.stats();
      const outcome = crowded ? `crowded on day ${day}` : 'never crowded';
      console.log(
        `  ${name}, ${share}: ${outcome}, ${(bytes / maxKeys).toFixed(0)} bytes for each of maxKeys`,
      );
    }
  }
}

/** A million one-off keys a day on a plan that refills in 20 s, beside one customer on a monthly plan. */
function oneOffKeys(): void {
  const { table, clock } = makeTable(BUCKET);
  const monthly = table.forKey('customer', { capacity: 3000, rate: 100, per: 'day' });
  monthly.tryAcquire(3000);
  let wrong = 0;
  for (let key = 0; key < 10_000_000; key++) {
    clock.advance(DAY / 1_000_000);
    if (!table.forKey(key, { capacity: 20, rate: 1 }).tryAcquire(20)) wrong++;
  }
  const { bytes, crowded } = table.stats();
  console.log(
    `Ten days of one-off keys: ${(bytes / MB).toFixed(2)} MB, ${wrong} refused, crowded ${crowded}, ` +
      `and the customer has ${monthly.getAvailableTokens()} of the 1000 that it should`,
  );
}

/** A table is flooded, refills, and is then given as many paused own-limit keys as it will hold. */
function pausedAfterFlood(maxKeys: number): void {
  const flood = 20_000_000;
  const { table, clock } = makeTable({ capacity: 10, rate: 10 }, maxKeys);
  const plan = { capacity: 100, rate: 1 };
  for (let key = 0; key < flood; key++) table.tryAcquire(key);
  clock.advance(60_000);
  const before = table.stats().crowded;
  let paused = 0;
  try {
    for (; paused < 3_600_000; paused++) table.forKey(flood + paused, plan).pause(DAY);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  for (let key = 0; table.stats().crowded < before + 115; key++)
    table.forKey(`new-${key}`, plan).tryAcquire();
  const tokens = Array.from({ length: 100_000 }, (_, key) =>
    table.forKey(`later-${key}`, plan).getAvailableTokens(),
  );
  console.log(
    `With maxKeys ${maxKeys}, after a flood, ${paused} paused keys fit. After 115 evictions, of 100000 new keys ` +
      `${tokens.filter((held) => held === 0).length} are empty, and ${tokens.filter((held) => held < 100).length} are not full`,
  );
}

const PARTS: Record<string, () => void> = {
  load: () => firstLoad(Number(process.argv[3] ?? 1_000_000)),
  churn: () => dailyChurn(Number(process.argv[3] ?? 100_000), Number(process.argv[4] ?? 1000)),
  'one-off': oneOffKeys,
  paused: () => pausedAfterFlood(Number(process.argv[3] ?? 4_000_000)),
};
const part = PARTS[process.argv[2]];
if (part === undefined) throw new TypeError(`Name a part: ${Object.keys(PARTS).join(', ')}`);
part();
