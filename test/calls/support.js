import { once } from 'node:events';
import { createServer } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import { ManualClock, TokenBucket } from 'atomic-bucket';
import { onTestFinished } from 'vitest';

/** A bucket on a manual clock, and a way to pass time that lets promises run between the steps. */
export function manual(limit = { capacity: 1000, rate: 1000 }) {
  const clock = new ManualClock();
  const pass = async (ms, stepMs = ms) => {
    await setImmediate();
    for (let left = ms; left > 0; left -= stepMs) {
      clock.advance(Math.min(left, stepMs));
      await setImmediate();
    }
  };
  return { clock, pass, limiter: new TokenBucket({ ...limit, clock }) };
}

/** A function whose calls run until the test ends them. */
export function heldWork() {
  const started = [];
  const ends = new Map();
  const work = (name) => {
    started.push(name);
    return new Promise((resolve) => ends.set(name, resolve));
  };
  const end = async (name) => {
    ends.get(name)(name);
    await setImmediate();
  };
  return { started, work, end };
}

/** Shows a promise's state without waiting for it. */
export function watch(promise) {
  const state = {};
  promise.then(
    (value) => Object.assign(state, { value }),
    (error) => Object.assign(state, { error }),
  );
  return state;
}

/** A server on loopback that lasts as long as the test. Gives its URL. */
export async function serve(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return `http://127.0.0.1:${server.address().port}/`;
}
