// Every method of the in-memory limiters, in one process, with several limiters of each kind in use.
import { createRequire } from 'node:module';
import type * as Library from 'atomic-bucket';
import { caseInput, caseResult } from '../lib/isolate.js';
import { randomIndexes, SHAPES } from '../lib/keys.js';
import { LIMITS } from '../lib/limits.js';
import { timeCalls } from '../lib/time.js';

const CALLS = 4096;
const KEYS = 50_000;
const format = caseInput<'esm' | 'cjs'>();
const { allOf, KeyedTokenBucket, Pacer, TokenBucket }: typeof Library =
  format === 'esm' ? await import('atomic-bucket') : createRequire(import.meta.url)('atomic-bucket');

/** Four of something, taken by turns. */
function several<Item>(make: (index: number) => Item): (call: number) => Item {
  const items = [0, 1, 2, 3].map(make);
  return (call) => items[call & 3];
}

function keysOf<Key>(make: (index: number) => Key): Key[] {
  return Array.from(randomIndexes('zipf', KEYS, CALLS), (index) => structuredClone(make(index)));
}

const slow = { capacity: 1e9, rate: 100 };
const bucket = several(() => new TokenBucket(LIMITS.admitted));
const drained = several(() => new TokenBucket({ capacity: 10, rate: 0.01, initialTokens: 0 }));
const table = several(() => new KeyedTokenBucket(slow));
const flooded = several(() => new KeyedTokenBucket({ capacity: 1e9, rate: 1, maxKeys: 10_000 }));
let floodKey = 0;
const pacer = several((index) => new Pacer({ rate: 1e9, warmupMs: index }));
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

const METHODS: Record<string, (call: number) => unknown> = {
  'process.hrtime.bigint()': () => process.hrtime.bigint(),
  'new TokenBucket': () => new TokenBucket(10, 2),
  'TokenBucket.attach': (call) => TokenBucket.attach(handle(call)),
  'bucket.tryAcquire': (call) => bucket(call).tryAcquire(),
  'bucket.tryAcquire, fractional cost': (call) => bucket(call).tryAcquire(call / 999),
  'bucket.tryAcquire, denied': (call) => drained(call).tryAcquire(),
  'bucket.consume': (call) => bucket(call).consume(),
  'bucket.getAvailableTokens': (call) => bucket(call).getAvailableTokens(),
  'bucket.acquire': (call) => bucket(call).acquire(),
  'bucket.acquire, with options': (call) => bucket(call).acquire(1, { signal, timeoutMs: 50 }),
  'bucket.acquireSync': (call) => bucket(call).acquireSync(),
  'bucket.reserve and cancel': (call) => drained(call).reserve().cancel(),
  'bucket.penalize and refund': (call) => [drained(call).penalize(1), drained(call).refund()],
  'bucket.reset': (call) => bucket(call).reset(),
  'bucket.pause': (call) => drained(call).pause(5),
  'bucket.reconfigure': (call) => drained(call).reconfigure({ capacity: 10 + (call & 7) }),
  'bucket.capacity': (call) => bucket(call).capacity,
  'bucket.stats': (call) => bucket(call).stats(),
  'table.tryAcquire, IPv4': (call) => table(call).tryAcquire(address[call]),
  'table.tryAcquire, IPv6 prefix': (call) => table(call).tryAcquire(ipv6[call]),
  'table.tryAcquire, email': (call) => table(call).tryAcquire(email[call]),
  'table.tryAcquire, concatenated': (call) => table(call).tryAcquire(`login:${address[call]}`),
  'table.tryAcquire, Cyrillic': (call) => table(call).tryAcquire(cyrillic[call]),
  'table.tryAcquire, Japanese': (call) => table(call).tryAcquire(japanese[call]),
  'table.tryAcquire, accented path': (call) => table(call).tryAcquire(accented[call]),
  'table.tryAcquire, 1,000 bytes': (call) => table(call).tryAcquire(long[call]),
  'table.tryAcquire, small number': (call) => table(call).tryAcquire(call),
  'table.tryAcquire, 16-digit number': (call) => table(call).tryAcquire(bigIds[call]),
  'table.tryAcquire, flooded past its ceiling': (call) => flooded(call).tryAcquire(floodKey++),
  'table.tryAcquireMany, IPv4, a key': (call) =>
    call % batch.length || table(call >> 8).tryAcquireMany(batch),
  'table.consume': (call) => table(call).consume(address[call]),
  'table.acquire': (call) => table(call).acquire(address[call]),
  'table.getAvailableTokens': (call) => table(call).getAvailableTokens(address[call]),
  'table.refund': (call) => table(call).refund(address[call]),
  'table.reset': (call) => table(call).reset(address[call]),
  'table.forKey().tryAcquire': (call) => table(call).forKey(address[call]).tryAcquire(),
  'table.forKey(limit).tryAcquire': (call) =>
    table(call)
      .forKey(call + KEYS, ownLimit)
      .tryAcquire(),
  'table.stats': (call) => table(call).stats(),
  'pacer.tryAcquire': (call) => pacer(call).tryAcquire(),
  'pacer.reserve': (call) => pacer(call).reserve(),
  'allOf.tryAcquire': (call) => both(call).tryAcquire(),
  'allOf.consume': (call) => both(call).consume([1, 2.5]),
  'allOf.acquire': (call) => both(call).acquire(),
  'allOf(key, bucket).consume, made each call': (call) =>
    allOf(table(call).forKey(address[call]), bucket(call)).consume(),
};

const answers: unknown[] = Array.from({ length: 64 });
function runner(method: (call: number) => unknown): () => number {
  return () => {
    for (let call = 0; call < CALLS; call++) answers[call & 63] = method(call);
    return answers.length;
  };
}

// Everything runs before anything is timed, so that no call site has seen only one kind of limiter.
for (const method of Object.values(METHODS)) runner(method)();
const times: Record<string, number> = {};
for (const [name, method] of Object.entries(METHODS))
  times[name] = (await timeCalls({ calls: CALLS, run: runner(method), ms: 80 })).ns;
caseResult(times);
