import { ownCopy } from '../own-copy.js';
import type { Request } from './types.js';

const SAMPLES = 31;

/** Near the median time of some requests, so that a few wild stamps cannot move it. */
export function typicalTime(requests: readonly Request[]): number {
  const step = requests.length / SAMPLES;
  const sample = Float64Array.from({ length: SAMPLES }, (_, at) => requests[Math.floor(at * step)].time);
  return sample.sort()[SAMPLES >> 1];
}

/**
 * Requests packed for a long wait. As objects they would burden the garbage collector, and each key,
 * being a slice of its line, would keep that part of the file in memory.
 */
export class Block {
  /** The earliest time still here; `Infinity` once all are taken. */
  earliest = Infinity;

  readonly #times: Float64Array;
  readonly #costs: Float64Array;
  readonly #keyStarts: Uint32Array;
  readonly #keys: string;

  constructor(requests: readonly Request[]) {
    const size = requests.length;
    this.#times = new Float64Array(size);
    this.#costs = new Float64Array(size);
    this.#keyStarts = new Uint32Array(size + 1);
    let keys = '';
    for (let at = 0; at < size; at++) {
      const { time, key, cost } = requests[at];
      if (time < this.earliest) this.earliest = time;
      this.#times[at] = time;
      this.#costs[at] = cost;
      keys += key;
      this.#keyStarts[at + 1] = keys.length;
    }
    this.#keys = ownCopy(keys);
  }

  /** Moves the requests from before `cutoff` to the end of `taken`, in the order they came. */
  take(cutoff: number, taken: Omit<Request, 'line'>[]): void {
    if (this.earliest >= cutoff) return;
    const times = this.#times;
    let earliest = Infinity;
    for (let at = 0; at < times.length; at++) {
      const time = times[at];
      if (time < cutoff) {
        const key = this.#keys.slice(this.#keyStarts[at], this.#keyStarts[at + 1]);
        taken.push({ time, key, cost: this.#costs[at] });
        times[at] = Infinity;
      } else if (time < earliest) {
        earliest = time;
      }
    }
    this.earliest = earliest;
  }
}
