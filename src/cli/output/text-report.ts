import type { Rule } from '../../core/limit.js';
import type { LogSummary } from '../input/read-log.js';
import { SPIKE } from '../input/spike.js';
import { windowFor } from '../replay/algorithms.js';
import type { Replay } from '../replay/replay.js';
import type { Tally } from '../replay/tally.js';
import { type Columns, MAX_COLUMNS } from '../replay/timeline.js';
import { DAY, MILLISECOND } from '../time-units.js';
import { AXIS_WIDTH, Chart, LEGEND } from './chart.js';
import { columnsOf, type Result, TOP_KEYS } from './result.js';
import { count, excerpt, percent, plural, printable, quote, table } from './text.js';
import { isElapsed, moment, period } from './times.js';

const DEFAULT_WIDTH = 80;
const LEAST_COLUMNS = 24;
const CHART_HEIGHT = 12;
const COMPARISON_HEIGHT = 8;

function describe({ form, capacity, rate, per, calendar, blockMs }: Rule): string {
  const span = calendar ? `${calendar.unit} in ${calendar.timeZone}` : period(per * MILLISECOND);
  const amount = form === 'bucket' ? `capacity ${count(capacity)}, rate` : `${form} window, quota`;
  return `${amount} ${count(rate)} per ${span}${blockMs ? `, then a block of ${count(blockMs)} ms` : ''}`;
}

function heading({ limit, log, replay }: Result): string {
  const { key, cost } = log?.format.fields ?? {};
  const lines = [`Limit    ${describe(limit)}${key === undefined ? '' : `, for each ${quote(key)}`}`];
  if (log === undefined)
    return [...lines, 'Traffic  the built-in spike, as no log was given:', `         ${SPIKE}`].join('\n');
  const costs = cost === undefined ? '' : `, costs from ${quote(cost)}`;
  return [
    ...lines,
    `Traffic  ${printable(log.name)} (${log.format.name}${costs})`,
    `         ${moment(replay.start)} to ${moment(replay.end)}${isElapsed(replay.start) ? '' : ' UTC'}`,
  ].join('\n');
}

function busiest({ busiest: { requests, start, tokens } }: Tally, weighted: boolean): string {
  const from = requests === 0 ? '' : `, from ${moment(start)}`;
  return plural(requests, 'request') + from + (weighted ? `; at most ${plural(tokens, 'token')}` : '');
}

function totals({ offered, runs: [{ admitted }], weighted }: Replay): string {
  const row = (name: string, requests: number, tokens: number): string[] => [
    name,
    count(requests),
    percent(requests, offered.requests),
    weighted ? plural(tokens, 'token') : '',
  ];
  const denied = offered.requests - admitted.requests;
  const counts = [
    row('Offered', offered.requests, offered.tokens),
    row('Admitted', admitted.requests, admitted.tokens),
    row('Denied', denied, offered.tokens - admitted.tokens),
  ];
  const peaks = [
    ['Busiest second offered', busiest(offered, weighted)],
    ['Busiest second admitted', busiest(admitted, weighted)],
  ];
  return `${table(counts, 'lrrr')}\n\n${table(peaks, 'll')}`;
}

function mostLimited({ limitedKeys, offered, runs: [{ admitted }] }: Replay): string {
  const top = limitedKeys?.top(TOP_KEYS);
  if (!limitedKeys || !top?.length) return '';
  const { size, shortBy } = limitedKeys;
  const scope =
    size === undefined
      ? `too many to count; each may be ${count(shortBy)} short`
      : `${count(size)} limited in all`;
  const allDenied = offered.requests - admitted.requests;
  // The key comes last, as its width on a terminal is not known.
  const rows = top.map(({ key, denied }) => [count(denied), percent(denied, allDenied), excerpt(key, 56)]);
  return `Most limited keys (${scope})\n${table([['Denied', 'Share', 'Key'], ...rows], 'rrl')}`;
}

function overTime(chart: Chart, { series: [offered, admitted], step }: Columns, per: number): string {
  return [
    `Requests per ${period(per)}, averaged over each ${period(step)}   ${LEGEND}`,
    chart.plot(admitted, Math.max(...offered), CHART_HEIGHT, offered),
    chart.timeAxis(),
  ].join('\n');
}

function comparison({ limit, replay }: Result, chart: Chart, { series: [, ...admitted] }: Columns): string {
  const { offered, runs } = replay;
  if (runs.length === 1) return '';
  const { quota, per } = windowFor(limit);
  const rows = runs.map(({ algorithm, admitted: { requests, busiest } }) => [
    algorithm.name,
    count(requests),
    count(offered.requests - requests),
    count(busiest.requests),
  ]);
  const highest = Math.max(...admitted.flat());
  return [
    `Compared at the same average rate (a window holds ${count(quota)} per ${period(per * MILLISECOND)})`,
    table([['Algorithm', 'Admitted', 'Denied', 'Busiest second'], ...rows], 'lrrr'),
    ...runs.map(
      ({ algorithm }, index) =>
        `\nAdmitted by the ${algorithm.name}\n${chart.plot(admitted[index], highest, COMPARISON_HEIGHT)}`,
    ),
    chart.timeAxis(),
  ].join('\n');
}

/** How many lines were left out, and the first of them. */
export function unreadable({ unreadable: { count: lines, first } }: LogSummary): string {
  if (first === undefined) return '';
  const text = first.text === undefined ? '' : `\n    ${excerpt(first.text, 150)}`;
  const which = lines === 1 ? 'On' : 'The first: on';
  return `${plural(lines, 'line')} could not be read. ${which} line ${first.line}, ${printable(first.reason)}${text}`;
}

function notes({ log, replay }: Result, { outside }: Columns): string {
  if (log === undefined) return '';
  const played = log.spread ? 'spread evenly through it' : 'played at its start';
  const lines = [
    unreadable(log),
    log.format.leftOut > 0 && `Left out by --where: ${plural(log.format.leftOut, 'line')}.`,
    log.wholeSeconds && `Times are whole seconds: each second's requests were ${played}.`,
    log.outOfOrder > 0 && `Sorted by time: ${plural(log.outOfOrder, 'request')} came out of order.`,
    log.late > 0 && `Played late: ${plural(log.late, 'request')} too far out of order. Raise --reorder.`,
    outside > 0 && `Counted but not charted: ${plural(outside, 'request')} far in time from the rest.`,
    replay.runs.some(({ algorithm }) => algorithm.crowded?.()) &&
      'Too many keys were active at once: some shared a bucket, so denials are overstated.',
  ].filter(Boolean);
  return lines.length === 0 ? '' : ['Notes', ...lines].join('\n  ');
}

/** The result for a person to read. */
export function textReport(result: Result): string {
  const room = (process.stdout.columns || DEFAULT_WIDTH) - AXIS_WIDTH - 2;
  const width = Math.min(MAX_COLUMNS, Math.max(LEAST_COLUMNS, room));
  const columns = columnsOf(result, width);
  const per = result.limit.calendar ? DAY : result.limit.per * MILLISECOND;
  const chart = new Chart(columns, per, width);
  return [
    heading(result),
    totals(result.replay),
    mostLimited(result.replay),
    overTime(chart, columns, per),
    comparison(result, chart, columns),
    notes(result, columns),
  ]
    .filter(Boolean)
    .join('\n\n');
}
