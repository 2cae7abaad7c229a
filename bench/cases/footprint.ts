// Memory as a server would see it: with Node's default flags, and no call of `gc()`, which would hide growth.
import { readFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { KeyedTokenBucket, ManualClock, TokenBucket } from 'atomic-bucket';
import { rateLimit } from 'atomic-bucket/express';
import { caseInput, caseResult } from '../lib/isolate.js';

const MB = 1e6;
const DAY_MS = 86_400_000;
const LIVE_KEYS = 100_000;

/** Linux only. */
function writableBytes(): number {
  const mappings = readFileSync('/proc/self/maps', 'utf8').matchAll(/^(\w+)-(\w+) rw/gm);
  return [...mappings].reduce(
    (sum, [, from, to]) => sum + Number(BigInt(`0x${to}`) - BigInt(`0x${from}`)),
    0,
  );
}

function expectAdmitted(admitted: boolean): void {
  if (!admitted) throw new Error('A new bucket refused');
}

const CASES = {
  async droppedBuckets() {
    const kept: TokenBucket[] = [];
    let peak = 0;
    for (let made = 1; made <= 10_000_000; made++) {
      const bucket = new TokenBucket(10, 1);
      expectAdmitted(bucket.tryAcquire());
      if (made % 1000 === 0) kept.push(bucket);
      if (made % 500 === 0) await setImmediate();
      if (made % 10_000 === 0) peak = Math.max(peak, process.memoryUsage.rss());
    }
    if (!kept.every((bucket) => bucket.stats().allowed === 1)) throw new Error('A kept bucket was reused');
    return peak / MB;
  },
  async replacedTables() {
    const keys = Uint32Array.from({ length: 1e6 }, (_, key) => key);
    let peak = 0;
    for (let made = 0; made < 100; made++) {
      const table = new KeyedTokenBucket({ capacity: 5, rate: 1, per: 'hour' });
      for (let index = 0; index < keys.length; index++) expectAdmitted(table.tryAcquire(keys[index]));
      peak = Math.max(peak, process.memoryUsage.rss());
      await setImmediate();
    }
    return peak / MB;
  },
  middlewares() {
    const before = writableBytes();
    const all = Array.from({ length: 100 }, () => rateLimit({ capacity: 100, rate: 10 }));
    return ((writableBytes() - before) / MB / all.length) * 100;
  },
  liveBuckets() {
    const before = process.memoryUsage.rss();
    const all = Array.from({ length: 1e6 }, () => new TokenBucket(10, 1));
    return (process.memoryUsage.rss() - before) / all.length;
  },
  /** Each key lives for a day, and a new one takes its place. */
  dailyChurn() {
    const clock = new ManualClock();
    const table = new KeyedTokenBucket({ capacity: 1, rate: 1, per: 'day', clock });
    for (let key = 0; key < 365 * LIVE_KEYS; key++) {
      if (key % 100 === 0) clock.advance((DAY_MS / LIVE_KEYS) * 100);
      expectAdmitted(table.tryAcquire(key));
    }
    return table.stats().bytes / LIVE_KEYS;
  },
};
export type FootprintCase = keyof typeof CASES;

caseResult(await CASES[caseInput<FootprintCase>()]());
