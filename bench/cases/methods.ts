// Every method of the in-memory limiters, in one process, with several limiters of each kind in use.
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type * as Library from 'atomic-bucket';
import type * as Files from 'atomic-bucket/file';
import { caseInput, caseResult } from '../lib/isolate.js';
import { randomIndexes, SHAPES } from '../lib/keys.js';
import { LIMITS } from '../lib/limits.js';
import { BATCH, type Call, timeTogether } from '../lib/together.js';

const KEYS = 50_000;
const { format, inFile } = caseInput<{ format: 'esm' | 'cjs'; inFile: boolean }>();
const load = (name: string) => (format === 'esm' ? import(name) : createRequire(import.meta.url)(name));
const { allOf, KeyedTokenBucket, Pacer, TokenBucket }: typeof Library = await load('atomic-bucket');
const { sharedFile }: typeof Files = await load('atomic-bucket/file');
const folder = mkdtempSync(join(tmpdir(), 'atomic-bucket-methods-'));
let files = 0;
const place = () => (inFile ? { store: sharedFile(join(folder, `${files++}`)) } : {});

/** Four of something, taken by turns. */
function several<Item>(make: (index: number) => Item): (call: number) => Item {
  const items = [0, 1, 2, 3].map(make);
  return (call) => items[call & 3];
}

function keysOf<Key>(make: (index: number) => Key): Key[] {
  return Array.from(randomIndexes('zipf', KEYS, BATCH), (index) => structuredClone(make(index)));
}

const slow = { capacity: 1e9, rate: 100 };
const daily = { quota: 1e8, per: 'day' } as const;
const rolling = { quota: 1e8, per: 'second', rolling: true } as const;
const tablesOf = (limit: Library.LimitOptions, maxKeys = 200_000) =>
  several(() => new KeyedTokenBucket({ ...limit, maxKeys, ...place() }));
const bucketsOf = (limit: Library.TokenBucketOptions) =>
  several(() => new TokenBucket({ ...limit, ...place() }));
const bucket = bucketsOf(LIMITS.admitted);
const drained = bucketsOf({ capacity: 10, rate: 0.01, initialTokens: 0 });
const adjusted = bucketsOf(slow);
const fixedBucket = bucketsOf(daily);
const rollingBucket = bucketsOf(rolling);
const table = tablesOf(slow);
const flooded = tablesOf({ capacity: 1e9, rate: 1 }, 10_000);
const floodedQuota = tablesOf({ ...rolling, per: 'day' }, 10_000);
const fixedTable = tablesOf(daily);
const zonedTable = tablesOf({ ...daily, per: 'month', timeZone: 'America/Sao_Paulo' });
const rollingTable = tablesOf(rolling);
const lockout = tablesOf({ quota: 0.5, per: 'hour', rolling: true, blockMs: 3_600_000 });
let floodKey = 0;
const pacer = several((index) => new Pacer({ rate: 1e9, warmupMs: index, ...place() }));
const both = several((index) => allOf(bucket(index), bucket(index + 1)));
const handle = several((index) => bucket(index).share());
const address = keysOf(SHAPES.address);
const email = keysOf((index) => `customer.${index}@mail.example.com`);
const ipv6 = keysOf((index) => `2001:db8:${index.toString(16)}:a400::/56`);
const cyrillic = keysOf((index) => `пользователь${index}`);
const japanese = keysOf((index) => `東京都千代田区丸の内一丁目の利用者番号${index}の契約`);
const accented = keysOf((index) => `/boutique/crème-brûlée/commande/${index}`);
const long = keysOf((index) => SHAPES.token(index).repeat(5));
const bigIds = keysOf((index) => 1_700_000_000_000_000 + index);
const ownLimit = { capacity: 1e8, rate: 700 };
const batch = address.slice(0, 256);
const { signal } = new AbortController();

const plan = [ownLimit, daily];
/** For a method that gives no answer. The counts at the end show that these did their work. */
const done = (_: unknown): boolean => true;

/** Each gives true if the answer is the one that the case is named for. */
const METHODS: Record<string, (call: number) => boolean> = {
  'process.hrtime.bigint()': () => process.hrtime.bigint() > 0n,
  'new TokenBucket': () => new TokenBucket(10, 2).tryAcquire(),
  'TokenBucket.attach': (call) => TokenBucket.attach(handle(call)).tryAcquire(),
  'bucket.tryAcquire': (call) => bucket(call).tryAcquire(),
  'bucket.tryAcquire, fractional cost': (call) => bucket(call).tryAcquire(call / 999),
  'bucket.tryAcquire, denied': (call) => !drained(call).tryAcquire(10),
  'bucket.consume': (call) => bucket(call).consume().allowed,
  'bucket.peek': (call) => bucket(call).peek().allowed,
  'bucket.acquire': (call) => done(bucket(call).acquire()),
  'bucket.acquire, with options': (call) =>
    done(bucket(call).acquire(1, { signal, timeoutMs: 50, priority: 1 })),
  'bucket.acquireSync': (call) => bucket(call).acquireSync(),
  'bucket.reserve and cancel': (call) => done(drained(call).reserve().cancel()),
  'bucket.penalize and refund': (call) => done([drained(call).penalize(1), drained(call).refund()]),
  'bucket.pause and reset': (call) => done([adjusted(call).pause(5), adjusted(call).reset()]),
  'bucket.reconfigure': (call) => done(drained(call).reconfigure({ capacity: 10 + (call & 7) })),
  'bucket.stats': (call) => bucket(call).stats().denied === 0,
  'fixed window, tryAcquire': (call) => fixedBucket(call).tryAcquire(),
  'rolling window, tryAcquire': (call) => rollingBucket(call).tryAcquire(),
  'table.tryAcquire, IPv4': (call) => table(call).tryAcquire(address[call]),
  'table.tryAcquire, IPv6 prefix': (call) => table(call).tryAcquire(ipv6[call]),
  'table.tryAcquire, email': (call) => table(call).tryAcquire(email[call]),
  'table.tryAcquire, concatenated': (call) => table(call).tryAcquire(`login:${address[call]}`),
  'table.tryAcquire, Cyrillic': (call) => table(call).tryAcquire(cyrillic[call]),
  'table.tryAcquire, Japanese': (call) => table(call).tryAcquire(japanese[call]),
  'table.tryAcquire, accented path': (call) => table(call).tryAcquire(accented[call]),
  'table.tryAcquire, 1,000 bytes': (call) => table(call).tryAcquire(long[call]),
  'table.tryAcquire, 16-digit number': (call) => table(call).tryAcquire(bigIds[call]),
  'table.tryAcquire, flooded': (call) => flooded(call).tryAcquire(floodKey++),
  'table.tryAcquireMany, IPv4, a key': (call) =>
    call % batch.length > 0 ||
    !table(call >> 8)
      .tryAcquireMany(batch)
      .includes(0),
  'table.consume': (call) => table(call).consume(address[call]).allowed,
  'table.peek': (call) => table(call).peek(address[call]).allowed,
  'table.acquire': (call) => done(table(call).acquire(address[call])),
  'table.refund': (call) => done(table(call).refund(address[call])),
  'table.block and reset': (call) =>
    done([table(call).block(email[call], 1000), table(call).reset(email[call])]),
  'table, fixed window, consume': (call) => fixedTable(call).consume(address[call]).allowed,
  'table, month in a time zone, consume': (call) => zonedTable(call).consume(address[call]).allowed,
  'table, rolling window, consume': (call) => rollingTable(call).consume(address[call]).allowed,
  'table, rolling window, flooded': (call) => floodedQuota(call).tryAcquire(floodKey++),
  'table, a blocked key, consume': (call) => !lockout(call).consume(address[call], 0.5).allowed,
  'forKey(key, limit).tryAcquire': (call) => table(call).forKey(address[call], ownLimit).tryAcquire(),
  'forKey(key, a new amount each call).tryAcquire': (call) =>
    table(call)
      .forKey(address[call], { quota: 1e8 + call, per: 'hour' })
      .tryAcquire(),
  'forKey(key, plan).consume': (call) => table(call).forKey(address[call], plan).consume().allowed,
  'pacer.reserve': (call) => pacer(call).reserve().ok,
  'allOf.tryAcquire': (call) => both(call).tryAcquire(),
  'allOf.consume': (call) => both(call).consume([1, 2.5]).allowed,
  'allOf.peek': (call) => both(call).peek().allowed,
  'allOf.acquire': (call) => done(both(call).acquire()),
};

function inTurn(method: (call: number) => boolean): Call {
  let call = 0;
  return () => method(call++ % BATCH);
}

for (let call = 0; call < BATCH; call++) lockout(call).consume(address[call], 0.5);
const calls = Object.fromEntries(Object.entries(METHODS).map(([name, method]) => [name, inTurn(method)]));
const times = timeTogether(calls, 10);
const waited = [bucket(0), table(0)].some((limiter) => limiter.stats().waiting + limiter.stats().denied > 0);
if (waited || drained(0).capacity !== 14 || drained(0).getAvailableTokens() > 0) {
  throw new Error('A method that gives no answer did not do its work');
}
rmSync(folder, { recursive: true });
caseResult(times);
