// Fits a key's own limit to its table's time line. `assembly/own-limit.ts` does the counting.
import { SPAN_BITS } from '../../assembly/contract.js';
import { checkOptions } from '../core/checks.js';
import { HEADROOM, LIMIT_OPTIONS, parseLimit } from '../core/limit.js';
import type { Limit, LimitOptions } from '../core/types.js';

const SPAN = 2 ** SPAN_BITS;
const MOST_STEPS = 1e15;

export interface OwnLimit extends Limit {
  /** Steps a token. */
  readonly scale: number;
  /** A step is `stride / 2 ** shift` points of the time line. */
  readonly stride: number;
  readonly shift: number;
}

/**
 * The finest grain of time on which a key's slowest and largest limit fits. Where that would be too coarse
 * for its fastest, a limit may be 1,000-fold slower or larger, and one that is both is refused.
 */
export function timeLineStepNs({ capacity, rate, per }: Limit): number {
  const tokenNs = (per * 1e6) / rate;
  const fits = (stepNs: number, fold: number): boolean => (capacity * tokenNs * fold) / stepNs <= SPAN / 2;
  let stepNs = 1;
  while (!fits(stepNs, HEADROOM) || (!fits(stepNs, HEADROOM ** 2) && stepNs * 10 * HEADROOM <= tokenNs))
    stepNs *= 10;
  return stepNs;
}

export function parseOwnLimit(options: LimitOptions, stepNs: number): OwnLimit {
  checkOptions('limit', options, LIMIT_OPTIONS);
  const { capacity, rate, per } = parseLimit(options);
  const pointsPerToken = (per * 1e6) / rate / stepNs;
  const finest = Math.min(pointsPerToken, MOST_STEPS / capacity);
  let scale = Math.min(finest, 1);
  while (scale * 10 <= finest) scale *= 10;
  if (capacity * pointsPerToken > SPAN || capacity * scale < 1 || scale < 1e-6) {
    throw new RangeError(
      `limit of capacity ${capacity} and rate ${rate} per ${per} ms is too far from the table's first limit: ` +
        `${HEADROOM}-fold in one of them always fits. Make another table for it`,
    );
  }
  const points = pointsPerToken / scale;
  const shift = Math.clz32(points);
  // Rounded down, as the kernel's slope is rounded up: a tie is allowed.
  return { capacity, rate, per, scale, stride: Math.floor(points * ((1 << shift) >>> 0)), shift };
}
