// The places in which a program's limiters can be kept, each with a clock that the program moves.
import { KeyedTokenBucket, ManualClock, Pacer, TokenBucket } from 'atomic-bucket';

function limitersWith(options) {
  return {
    single: (limit) => new TokenBucket({ ...limit, ...options() }),
    pacer: (limit) => new Pacer({ ...limit, ...options() }),
    table: (limit) => new KeyedTokenBucket({ ...limit, maxKeys: 100, ...options() }),
  };
}

export function onManualClock(startMs) {
  const clock = new ManualClock();
  clock.advance(startMs);
  return { ...limitersWith(() => ({ clock })), advance: (ms) => clock.advance(ms) };
}

/** Stands in for the system's two clocks until `close`. `options()` gives each limiter's further options. */
export function onSystemClocks(startMs, options = () => ({})) {
  const real = { hrtime: process.hrtime.bigint, now: Date.now };
  let [nowMs, wallMs] = [startMs, startMs];
  process.hrtime.bigint = () => BigInt(nowMs) * 1_000_000n;
  Date.now = () => wallMs;
  return {
    ...limitersWith(options),
    advance(ms) {
      nowMs += ms;
      wallMs += ms;
    },
    stepWallClock(ms) {
      wallMs += ms;
    },
    close() {
      process.hrtime.bigint = real.hrtime;
      Date.now = real.now;
    },
  };
}
