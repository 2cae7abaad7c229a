// Each case is one call beside the least that such a call could cost, or beside a plainer call.
import { pathToFileURL } from 'node:url';
import * as library from 'atomic-bucket';
import { caseInput, caseResult } from '../lib/isolate.js';
import { addressOf, randomIndexes } from '../lib/keys.js';
import { LIMITS } from '../lib/limits.js';
import { type Call, timeTogether } from '../lib/together.js';

const { allOf, KeyedTokenBucket, TokenBucket } = library;
const { name, keys, baseline } = caseInput<{ name: FloorCase; keys: number; baseline?: string }>();
/** No key is denied, and none becomes full and is forgotten. */
const LIMIT = { capacity: 1e9, rate: 1000, per: 'hour' } as const;
const read = process.hrtime.bigint;
const keptTime = new BigInt64Array(1);
const kept = new Float64Array(1);

const picks = randomIndexes('uniform', keys, 2 ** 22);
let picked = 0;
const pick = (): number => picks[picked++ & (picks.length - 1)];

function clock(): boolean {
  keptTime[0] = read();
  return true;
}

function used({ allowed, remaining, retryAfterMs, resetAfterMs }: library.Decision): boolean {
  kept[0] = remaining + retryAfterMs + resetAfterMs;
  return allowed;
}

function newTable(): library.KeyedTokenBucket {
  return new KeyedTokenBucket({ ...LIMIT, maxKeys: Math.max(4e6, keys) });
}

const CASES = {
  bucket() {
    const bucket = new TokenBucket(LIMITS.admitted);
    return { subject: () => bucket.tryAcquire(), floor: clock };
  },
  refusal() {
    const empty = new TokenBucket({ capacity: 1, rate: 1, per: 'day', initialTokens: 0 });
    return { subject: () => !empty.tryAcquire(), floor: clock };
  },
  numbers() {
    const table = newTable();
    for (let key = 0; key < keys; key++) table.tryAcquire(key);
    const memory = new Int32Array(table.stats().bytes / 4).fill(1);
    const spread = Math.floor(memory.length / keys);
    const clockAndMiss = (): boolean => memory[pick() * spread] === 1 && clock();
    return { subject: () => table.tryAcquire(pick()), floor: keys < 1e6 ? clock : clockAndMiss };
  },
  kept() {
    const [table, bucket] = [newTable(), new TokenBucket(LIMIT)];
    const buckets = Array.from({ length: keys }, (_, index) => table.forKey(addressOf(index)));
    return { subject: () => buckets[pick()].tryAcquire(), floor: () => bucket.tryAcquire() };
  },
  allOf() {
    const [table, site] = [newTable(), new TokenBucket(LIMIT)];
    const addresses = Array.from({ length: keys }, (_, index) => addressOf(index));
    return {
      subject: () => used(allOf(table.forKey(addresses[pick()]), site).consume()),
      floor: () => used(table.consume(addresses[pick()])),
    };
  },
  own: () => underOwnLimit({ capacity: 1e8, rate: 100, per: 'hour' }),
  plan: () =>
    underOwnLimit([
      { capacity: 1e8, rate: 100, per: 'hour' },
      { quota: 1e8, per: 'day' },
    ]),
  tryAcquire: () => besideBaseline((bucket) => () => bucket.tryAcquire()),
  consume: () => besideBaseline((bucket) => () => used(bucket.consume())),
};
export type FloorCase = keyof typeof CASES;

function underOwnLimit(
  limit: library.LimitOptions | library.LimitOptions[],
): Record<'subject' | 'floor', Call> {
  const [table, plain] = [newTable(), newTable()];
  const addresses = Array.from({ length: keys }, (_, index) => addressOf(index));
  for (const key of addresses) {
    table.forKey(key, limit).tryAcquire();
    plain.tryAcquire(key);
  }
  return {
    subject: () => table.forKey(addresses[pick()], limit).tryAcquire(),
    floor: () => plain.tryAcquire(addresses[pick()]),
  };
}

async function besideBaseline(
  callOn: (bucket: library.TokenBucket) => Call,
): Promise<Record<'subject' | 'floor', Call>> {
  const other: typeof library = await import(pathToFileURL(`${baseline}/dist/index.js`).href);
  // A second copy of the function, so that neither call site sees both classes.
  const copy: typeof callOn = new Function('used', `return ${callOn}`)(used);
  return {
    subject: callOn(new TokenBucket(LIMITS.admitted)),
    floor: copy(new other.TokenBucket(LIMITS.admitted)),
  };
}

caseResult(timeTogether(await CASES[name]()));
