// The command counts time in whole microseconds: Unix times are then exact in a double until the year 2255.
export const MILLISECOND = 1000;
export const SECOND = 1000 * MILLISECOND;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const YEAR = 365 * DAY;

/** The last multiple of `step` at or before `time`. */
export function floorTo(time: number, step: number): number {
  return Math.floor(time / step) * step;
}
