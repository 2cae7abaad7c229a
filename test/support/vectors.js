import { readFileSync } from 'node:fs';
import { expect } from 'vitest';

export function readVectors(name) {
  const text = readFileSync(new URL(`../vectors/${name}.jsonl`, import.meta.url), 'utf8');
  return text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

/** Replays a scenario's steps on `{ bucket, advance }`. */
export async function replay({ bucket, advance }, steps) {
  let now = 0;
  for (const [time, method, argument, answer] of steps) {
    await advance(time - now);
    now = time;
    const where = `${method}(${argument}) at ${time} ms`;
    if (method === 'reconfigure') bucket.reconfigure({ rate: argument });
    else if (method === 'reserve') {
      const error = Math.abs(bucket.reserve(argument).waitMs - answer);
      expect(error, where).toBeLessThanOrEqual(Math.max(1.5, answer * 1e-9));
    } else if (method === 'tryAcquire') expect(await take(bucket, argument), where).toBe(answer);
    else expect(await bucket.getAvailableTokens(), where).toBe(answer);
  }
}

/** `tryAcquire`, or its stand-in on a limiter that has none. */
export async function take(bucket, cost) {
  return bucket.tryAcquire ? bucket.tryAcquire(cost) : (await bucket.consume(cost)).allowed;
}
