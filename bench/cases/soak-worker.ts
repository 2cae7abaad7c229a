// One worker of the soak: a thread on plain memory, or a process on files. It calls every kind of limit at once,
// and reports what it was given. What it has not yet reported when it is killed goes uncounted.
import assert from 'node:assert/strict';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { allOf, KeyedTokenBucket, Pacer, RateLimitError, TokenBucket } from 'atomic-bucket';
import { BANNED, LIMITS, makeLimiters, OWN_LIMITS, type Report, WATCHED_KEYS } from '../lib/soak-limits.js';

const REPORT_MS = 20;

const { site, quota, table, pacer } = parentPort
  ? {
      site: TokenBucket.attach(workerData.site),
      quota: TokenBucket.attach(workerData.quota),
      table: KeyedTokenBucket.attach(workerData.table),
      pacer: Pacer.attach(workerData.pacer),
    }
  : makeLimiters(process.argv[2]);

const pick = (below: number): number => Math.floor(Math.random() * below);

let report: Report = {};
function count(name: string): void {
  report[name] = (report[name] ?? 0) + 1;
}

function wait(limiter: Pick<Pacer, 'acquire'>, name: string): void {
  const controller = new AbortController();
  const expected = (error: unknown): void =>
    assert(error instanceof RateLimitError || error === 'gone', String(error));
  limiter
    .acquire(1, { signal: controller.signal, timeoutMs: 200, priority: pick(3) })
    .then(() => count(name), expected);
  if (pick(3) === 0) setTimeout(pick(20)).then(() => controller.abort('gone'));
}

/** Keys that come once, under every form of limit, and some that are blocked or paused for a moment. */
function flood(): void {
  for (let call = 0; call < 200; call++) table.tryAcquire(`once-${pick(2 ** 40)}`);
  table.tryAcquireMany(Array.from({ length: 64 }, () => WATCHED_KEYS + pick(1e6)));
  for (const limit of Object.values(OWN_LIMITS)) table.forKey(`once-${pick(2 ** 40)}`, limit).tryAcquire();
  table.forKey(`guesser-${pick(100)}`, { quota: 2, per: 100, rolling: true, blockMs: 50 }).tryAcquire();
  table.block(`once-${pick(2 ** 40)}`, pick(100));
  table.forKey(`once-${pick(2 ** 40)}`, OWN_LIMITS['own bucket']).pause(pick(100));
}

function callWatched(): void {
  const key = pick(WATCHED_KEYS);
  if (table.tryAcquire(key)) count(`key:${key}`);
  wait(table.forKey(key), `key:${key}`);
  for (const [name, limit] of Object.entries(OWN_LIMITS)) {
    if (table.forKey(key, limit).tryAcquire()) count(`${name}:${key}`);
    if (table.forKey(BANNED, limit).tryAcquire()) count('banned key');
    if (pick(4) === 0) wait(table.forKey(key, limit), `${name}:${key}`);
  }
  if (table.tryAcquire(BANNED)) count('banned key');
  for (let call = 0; call < 20; call++) if (site.tryAcquire()) count('site');
  wait(site, 'site');
  wait(pacer, 'pacer');
  wait(quota, 'quota');
  wait(allOf(table.forKey(`user-${pick(1000)}`), site), 'site');
  // Workers change the capacity only downwards and back, which adds nothing to a drained bucket's bound.
  if (pick(100) === 0) site.reconfigure({ capacity: LIMITS.site.capacity - pick(100) });
}

setInterval(() => {
  if (parentPort) parentPort.postMessage(report);
  else process.send?.(report);
  report = {};
}, REPORT_MS);
process.on('disconnect', () => process.exit());

for (; ; await setImmediate()) {
  flood();
  callWatched();
  count('rounds');
}
