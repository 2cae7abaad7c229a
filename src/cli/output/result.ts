import type { Rule } from '../../core/limit.js';
import type { LogSummary } from '../input/read-log.js';
import type { Replay } from '../replay/replay.js';
import type { Columns } from '../replay/timeline.js';
import { SECOND } from '../time-units.js';

/** All that a report is made from. */
export interface Result {
  limit: Rule;
  /** Absent for the built-in spike. */
  log: LogSummary | undefined;
  replay: Replay;
}

/** How many of the most limited keys a report lists. */
export const TOP_KEYS = 10;

/** With fewer requests a second, each would stand as a spike of its own in columns finer than a second. */
const SPARSE_BELOW = 100;

/** The timeline in at most `most` columns: no finer than a log's stamps, and with the spike's idle start. */
export function columnsOf({ log, replay }: Result, most: number): Columns {
  if (log === undefined) return replay.timeline.columns(most, { from: 0 });
  const coarse = log.wholeSeconds || replay.offered.busiest.requests < SPARSE_BELOW;
  return replay.timeline.columns(most, { leastStep: coarse ? SECOND : 0 });
}
