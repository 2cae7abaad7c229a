import { optionsOf } from '../../core/limit.js';
import type { Tally } from '../replay/tally.js';
import { MAX_COLUMNS } from '../replay/timeline.js';
import { MILLISECOND } from '../time-units.js';
import { columnsOf, type Result, TOP_KEYS } from './result.js';
import { toJson } from './text.js';
import { isElapsed, isoTime } from './times.js';

const MOST_OF_A_LINE = 1000;

function instant(time: number): string | number {
  return isElapsed(time) ? time / MILLISECOND : isoTime(time);
}

/** A sum of fractional costs, less the noise of adding them in binary. */
function tokens(sum: number): number {
  return Number.isInteger(sum) ? sum : Number(sum.toPrecision(10));
}

function busiestSecond({ busiest }: Tally): object {
  const start = busiest.requests === 0 ? null : instant(busiest.start);
  return { requests: busiest.requests, start, tokens: tokens(busiest.tokens) };
}

function score(offered: Tally, admitted: Tally): object {
  return {
    admitted: admitted.requests,
    denied: offered.requests - admitted.requests,
    admittedTokens: tokens(admitted.tokens),
    busiestSecond: busiestSecond(admitted),
  };
}

/** The result as data. */
export function jsonReport(result: Result): string {
  const { limit, log, replay } = result;
  const { offered, runs, limitedKeys } = replay;
  const { start, step, series, outside } = columnsOf(result, MAX_COLUMNS);
  const first = log?.unreadable.first;
  return toJson({
    ...score(offered, runs[0].admitted),
    offered: offered.requests,
    offeredTokens: tokens(offered.tokens),
    busiestOfferedSecond: busiestSecond(offered),
    start: instant(replay.start),
    end: instant(replay.end),
    limit: { ...optionsOf(limit), blockMs: limit.blockMs || undefined },
    input: log
      ? {
          format: log.format.name,
          fields: log.format.fields,
          leftOut: log.format.leftOut,
          unreadable: log.unreadable.count,
          firstUnreadable: first ? { ...first, text: first.text?.slice(0, MOST_OF_A_LINE) } : null,
          outOfOrder: log.outOfOrder,
          late: log.late,
          spread: log.spread,
        }
      : { format: 'built-in spike' },
    keys: limitedKeys && {
      limited: limitedKeys.size ?? null,
      mostLimited: limitedKeys.top(TOP_KEYS),
      shortBy: limitedKeys.shortBy,
      crowded: runs.some(({ algorithm }) => algorithm.crowded?.()),
    },
    timeline: {
      start: instant(start),
      stepMs: step / MILLISECOND,
      offered: series[0],
      admitted: series[1],
      outside,
    },
    compare:
      runs.length === 1
        ? undefined
        : runs.map(({ algorithm, admitted }, index) => ({
            algorithm: algorithm.name,
            ...score(offered, admitted),
            timeline: series[index + 1],
          })),
  });
}
