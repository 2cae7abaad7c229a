import { RateLimitError } from 'atomic-bucket';
import { after, type MaybeAsync } from '../../core/maybe-async.js';
import type { Decision } from '../../core/types.js';
import { PROBE, type Probed } from '../../memory/probe.js';
import type { Connection } from './connection.js';
import type { RequestBucket } from './types.js';

type Bucket = RequestBucket & Partial<Probed<Decision | Promise<Decision>>>;

async function wait(
  bucket: Bucket,
  cost: number,
  timeoutMs: number,
  signal: AbortSignal,
): Promise<Decision | undefined> {
  let outcome = { allowed: true, retryAfterMs: 0 };
  try {
    await bucket.acquire(cost, { timeoutMs, signal });
  } catch (error) {
    if (signal.aborted) return undefined;
    if (!(error instanceof RateLimitError)) throw error;
    outcome = { allowed: false, retryAfterMs: error.retryAfterMs };
  }
  const standing = await (bucket[PROBE]?.(0, false) ?? bucket.consume(0));
  return { ...standing, ...outcome };
}

/** Takes `cost` now or within `maxWaitMs`. Gives `undefined` if the client left while it waited. */
export function consumeWithin(
  bucket: Bucket,
  cost: number,
  maxWaitMs: number,
  connection: Connection,
): MaybeAsync<Decision | undefined> {
  const queue = () => wait(bucket, cost, maxWaitMs, connection.abandoned());
  const probe = bucket[PROBE]?.bind(bucket);
  if (probe === undefined) return queue();
  const canQueue = ({ allowed, retryAfterMs }: Decision): boolean => !allowed && retryAfterMs <= maxWaitMs;
  const take = () => after(bucket.consume(cost), (decision) => (canQueue(decision) ? queue() : decision));
  // Looking first spares a promise when there is no wait, and keeps a queued request from counting as denied.
  return after(probe(cost, false), (forecast) => {
    if (forecast.allowed) return take();
    return canQueue(forecast)
      ? queue()
      : after(probe(cost, true), (again) => (again.allowed ? take() : again));
  });
}
