import { SECOND } from '../time-units.js';
import type { Player } from './types.js';

const IDLE = 2.5 * SECOND;
const PHASES = [
  { length: 5 * SECOND, perSecond: 800 },
  { length: 7.5 * SECOND, perSecond: 100 },
];

/** The built-in traffic, in words. */
export const SPIKE = 'idle for 2.5 s, 800 requests a second for 5 s, then 100 a second';

/** A fixed window of any length turns over half a second into the spike. */
export const SPIKE_WINDOW_EDGE = IDLE + SECOND / 2;

/** Plays the built-in traffic, which starts at time 0. */
export function playSpike(player: Player): void {
  let start = IDLE;
  for (const { length, perSecond } of PHASES) {
    for (let time = start; time < start + length; time += SECOND / perSecond) player.play(time, '', 1);
    start += length;
  }
}
