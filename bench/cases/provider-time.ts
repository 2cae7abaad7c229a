// Simulated time for a whole process. Every library reads the same clock, and its timers are never late.
import { setImmediate } from 'node:timers/promises';

interface Timer {
  due: number;
  readonly everyMs: number | undefined;
  readonly run: () => void;
  unref(): void;
}

/** In the order in which they were set, which breaks ties. */
const timers = new Set<Timer>();
let now = Date.UTC(2025, 0, 1);

function setTimer(run: () => void, ms: number, repeats: boolean): Timer {
  // As in Node, no timer is shorter than a millisecond.
  const delayMs = Math.max(1, Math.ceil(ms) || 0);
  const timer = { due: now + delayMs, everyMs: repeats ? delayMs : undefined, run, unref() {} };
  timers.add(timer);
  return timer;
}

export function simulateTime(): void {
  const clear = (timer: Timer): boolean => timers.delete(timer);
  const start = now;
  Date.now = () => now;
  process.hrtime.bigint = () => BigInt(now - start) * 1_000_000n;
  Object.assign(globalThis, {
    setTimeout: (run: () => void, ms: number) => setTimer(run, ms, false),
    setInterval: (run: () => void, ms: number) => setTimer(run, ms, true),
    clearTimeout: clear,
    clearInterval: clear,
  });
}

/** Moves time from timer to timer until `work` is done, and then drops the timers that are left. */
export async function runToEnd(work: Promise<unknown>): Promise<void> {
  let isDone = false;
  const watched = work.finally(() => {
    isDone = true;
  });
  for (await setImmediate(); !isDone; await setImmediate()) {
    const next = [...timers].reduce((first, timer) => (timer.due < first.due ? timer : first));
    now = next.due;
    if (next.everyMs === undefined) timers.delete(next);
    else next.due += next.everyMs;
    next.run();
  }
  timers.clear();
  await watched;
}
