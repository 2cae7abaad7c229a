// Waiters that are due in an hour: the memory that each takes, and the processor time that they all take.
import { setImmediate } from 'node:timers/promises';
import { KeyedTokenBucket, ManualClock } from 'atomic-bucket';
import { caseInput, caseResult } from '../lib/isolate.js';

export interface Sleep {
  bytesEach: number;
  /** Of one core, over the whole hour. A manual clock skips the time between wakes. */
  percentOfCore: number;
}

const WAITERS = 100_000;
const HOUR_MS = 3_600_000;
const { keys, hasDeadline, playsTheHour } = caseInput<Record<string, number | boolean>>();

async function heapBytes(): Promise<number> {
  await setImmediate();
  gc?.();
  return process.memoryUsage().heapUsed;
}

const clock = playsTheHour ? new ManualClock() : undefined;
const table = new KeyedTokenBucket({ capacity: 1, rate: 1, per: 'hour', clock });
for (let key = 0; key < Number(keys); key++) table.tryAcquire(key);
const before = await heapBytes();
const options = hasDeadline ? { timeoutMs: 2 * WAITERS * HOUR_MS } : undefined;
for (let waiter = 0; waiter < WAITERS; waiter++) table.acquire(waiter % Number(keys), 1, options);
const bytesEach = ((await heapBytes()) - before) / WAITERS;
const start = process.cpuUsage();
clock?.advance(HOUR_MS);
const { user, system } = process.cpuUsage(start);
if (table.stats().waiting !== (playsTheHour ? 0 : WAITERS))
  throw new Error('The wrong waiters were released');
caseResult({ bytesEach, percentOfCore: ((user + system) / 1000 / HOUR_MS) * 100 } satisfies Sleep);
