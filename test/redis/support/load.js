import { expect } from 'vitest';
import { until } from '../../../bench/lib/redis-servers.ts';
import { limiterOn, times } from './setup.js';

const TIMEOUT_MS = 150;
const TICK_MS = 10;
/** Calls are timed in ticks of a timer, so that time for which this process did not run is left out. */
const MOST_TICKS = (TIMEOUT_MS + 200) / TICK_MS;

/** Callers that never rest, on keys of every shard. `stop` checks that each call was answered in time. */
export function startLoad(client) {
  const api = limiterOn(client, {
    capacity: 100,
    rate: 1000,
    whenUnavailable: { instances: 2 },
    timeoutMs: TIMEOUT_MS,
  });
  let [running, ticks, longestTicks, nextKey, degraded, soundInARow] = [true, 0, 0, 0, 0, 0];
  const ticker = setInterval(() => ticks++, TICK_MS);
  const callers = times(100, async () => {
    while (running) {
      const start = ticks;
      const decision = await api.consume(nextKey++ % 500);
      longestTicks = Math.max(longestTicks, ticks - start);
      if (decision.degraded) degraded++;
      soundInARow = decision.degraded ? 0 : soundInARow + 1;
    }
  });
  return {
    usesRedis() {
      soundInARow = 0;
      return until(() => soundInARow > 2000);
    },
    degrades() {
      degraded = 0;
      return until(() => degraded > 2000);
    },
    async stop() {
      running = false;
      await callers;
      clearInterval(ticker);
      expect(longestTicks).toBeLessThanOrEqual(MOST_TICKS);
    },
  };
}
