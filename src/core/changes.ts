import { channel } from 'node:diagnostics_channel';
import type { Limit } from './types.js';

/** The message on the `atomic-bucket:reconfigure` diagnostics channel. */
export interface LimitChange {
  /** The object that `reconfigure` was called on. */
  limiter: object;
  /** The limit that was replaced. */
  before: Limit;
  /** The limit now in force. */
  after: Limit;
}

const changes = channel('atomic-bucket:reconfigure');

function amountsOf({ capacity, rate, per }: Limit): Limit {
  // A pacer takes any cost, but holds no tokens.
  return { capacity: capacity === Infinity ? 0 : capacity, rate, per };
}

export function publishChange(limiter: object, before: Limit, after: Limit): void {
  changes.publish({ limiter, before: amountsOf(before), after: amountsOf(after) } satisfies LimitChange);
}
