import { createHash } from 'node:crypto';
import { onTestFinished, vi } from 'vitest';

/**
 * Runs ahead of the real script and stands between it and the server. `TIME` gives the test's time, sent as
 * one more argument, and keys expire by that time: each carries its end in a field of a hash beside it.
 */
const PRELUDE = `
local real, testUs = redis, tonumber(ARGV[#ARGV])
local redis = { call = function(command, ...)
  local args = { ... }
  if command == 'TIME' then return { math.floor(testUs / 1e6), testUs % 1e6 } end
  if command == 'MGET' then
    for _, key in ipairs(args) do
      local endsUs = real.call('HGET', 'expiries', key)
      if endsUs and testUs > tonumber(endsUs) then real.call('DEL', key) end
    end
  elseif command == 'SET' then
    real.call('SET', ...)
    real.call('PERSIST', args[1])
    return real.call('HSET', 'expiries', args[1], testUs + args[4] * 1000)
  end
  return real.call(command, ...)
end }
`;

/** A moment in the past with as many digits as a real one, so that no first deadline is missed. */
export const START_US = 1_700_000_000_000_000;

const hashes = new Map();

/** A view of `client` on which the script reads the time from `nowUs()`. Everything else is the real thing. */
export function withServerTime(client, nowUs) {
  const withTime = (rest) =>
    typeof rest[0] === 'number'
      ? [...rest, `${nowUs()}`]
      : [{ ...rest[0], arguments: [...rest[0].arguments, `${nowUs()}`] }];
  const sha1 = (text) => createHash('sha1').update(text).digest('hex');
  return new Proxy(client, {
    get(_, member) {
      if (member === 'eval') {
        return (script, ...rest) => {
          hashes.set(sha1(script), sha1(PRELUDE + script));
          return client.eval(PRELUDE + script, ...withTime(rest));
        };
      }
      if (/^evalsha$/i.test(member) && member in client) {
        return (sha, ...rest) => client[member](hashes.get(sha) ?? '0'.repeat(40), ...withTime(rest));
      }
      return client[member];
    },
  });
}

/** Stops this process's timers and the server's clock until the test ends, and moves them together. */
export function stopTime(client) {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance', 'hrtime'] });
  onTestFinished(() => vi.useRealTimers());
  const timed = withServerTime(client, () => START_US + Math.round(performance.now() * 1000));
  /** Lets calls that were made reach Redis and come back, and those that they cause in turn. */
  const settle = async () => {
    for (let round = 0; round < 4; round++) {
      await new Promise(setImmediate);
      await client.ping();
    }
  };
  return {
    client: timed,
    settle,
    async advance(ms) {
      await settle();
      await vi.advanceTimersByTimeAsync(ms);
    },
  };
}

/** A view of `client` whose server clock stands at `startMs` until it is set or moved. Timers are not touched. */
export function manualServerTime(client, startMs = START_US / 1000) {
  const clock = {
    ms: startMs,
    client: withServerTime(client, () => Math.round(clock.ms * 1000)),
    advance(ms) {
      clock.ms += ms;
    },
  };
  return clock;
}
