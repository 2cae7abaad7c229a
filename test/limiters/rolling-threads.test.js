import { KeyedTokenBucket, TokenBucket } from 'atomic-bucket';
import { expect, onTestFinished, test, vi } from 'vitest';
import { heard, sharedCounter, startWorker } from '../support/threads.js';

const QUOTA = 4000;
const PER_US = 1_000_000;
const WINDOWS_A_KILL = 8;
const KILLS = 4;
const [NOW, HORIZON, TAKES, STOP] = [0, 1, 2, 3];

/**
 * Takes without end, and logs the times just before and after each take. The threads move the clock themselves,
 * by 200 µs a call, so the demand is a steady 5,000 a second however busy the machine is.
 */
function takeAndLog(library, { kind, handle, state, before, after }, tell) {
  const [NOW, HORIZON, TAKES, STOP] = [0, 1, 2, 3];
  process.hrtime.bigint = () => BigInt(Atomics.load(state, NOW)) * 1000n;
  const limiter = library[kind].attach(handle);
  const bucket = limiter.forKey?.('key') ?? limiter;
  tell();
  while (!Atomics.load(state, STOP)) {
    const asked = Atomics.load(state, NOW);
    if (bucket.tryAcquire()) {
      const index = Atomics.add(state, TAKES, 1);
      before[index] = asked;
      after[index] = Atomics.load(state, NOW);
    }
    if (asked >= Atomics.load(state, HORIZON)) Atomics.wait(state, HORIZON, asked, 5);
    else Atomics.compareExchange(state, NOW, asked, asked + 200);
  }
}

test.each([TokenBucket, KeyedTokenBucket])(
  'a rolling window in a %o is never over in any span, and is used to 97 percent, with 8 threads of which 4 are killed',
  async (Kind) => {
    const windows = WINDOWS_A_KILL * KILLS;
    const state = sharedCounter(4);
    // A thread that is killed between counting a take and logging it leaves the widest possible times.
    const before = sharedCounter(2 * QUOTA * windows);
    const after = sharedCounter(before.length).fill(2 ** 31 - 1);
    const clock = vi.spyOn(process.hrtime, 'bigint').mockReturnValue(0n);
    onTestFinished(() => clock.mockRestore());
    const handle = new Kind({ quota: QUOTA, per: PER_US / 1000, rolling: true }).share();
    const workers = Array.from({ length: 8 }, () =>
      startWorker(takeAndLog, { kind: Kind.name, handle, state, before, after }),
    );
    await Promise.all(workers.map(heard));
    for (const victim of workers.splice(0, KILLS)) {
      const horizon = Atomics.add(state, HORIZON, WINDOWS_A_KILL * PER_US) + WINDOWS_A_KILL * PER_US;
      Atomics.notify(state, HORIZON);
      await new Promise(setImmediate);
      await victim.terminate();
      await vi.waitUntil(() => Atomics.load(state, NOW) >= horizon, { interval: 2, timeout: 30_000 });
    }
    Atomics.store(state, STOP, 1);
    await Promise.all(workers.map(heard));

    const takes = Atomics.load(state, TAKES);
    const [earliest, latest] = [before.slice(0, takes).sort(), after.slice(0, takes).sort()];
    // If so many takes had ended within a window of when the first of them began, that window was over.
    expect(earliest.findIndex((time, index) => latest[index + QUOTA] - time < PER_US)).toBe(-1);
    expect(takes).toBeGreaterThanOrEqual(0.97 * QUOTA * windows);
  },
);
