import type { Player } from '../input/types.js';
import type { Algorithm } from './algorithms.js';
import { LimitedKeys } from './limited-keys.js';
import { Tally } from './tally.js';
import { Timeline } from './timeline.js';

/** Offers each request to every algorithm, and keeps the score. The first algorithm is the limit under test. */
export class Replay implements Player {
  readonly offered = new Tally();
  readonly runs: { algorithm: Algorithm; admitted: Tally }[];
  /** The offered requests, then those that each algorithm admitted. */
  readonly timeline: Timeline;
  readonly limitedKeys: LimitedKeys | undefined;
  start = NaN;
  end = NaN;
  /** Whether any request cost other than one token. */
  weighted = false;

  constructor(algorithms: Algorithm[], keyed: boolean) {
    this.runs = algorithms.map((algorithm) => ({ algorithm, admitted: new Tally() }));
    this.timeline = new Timeline(1 + algorithms.length);
    this.limitedKeys = keyed ? new LimitedKeys() : undefined;
  }

  play(time: number, key: string, cost: number): void {
    if (this.offered.requests === 0) this.start = time;
    this.end = time;
    if (cost !== 1) this.weighted = true;
    this.offered.add(time, cost);
    const counts = this.timeline.countsAt(time);
    counts[0]++;
    for (let index = 0; index < this.runs.length; index++) {
      const { algorithm, admitted } = this.runs[index];
      if (algorithm.admit(time, key, cost)) {
        admitted.add(time, cost);
        counts[index + 1]++;
      } else if (index === 0) {
        this.limitedKeys?.add(key);
      }
    }
  }
}
