import { parseArgs } from 'node:util';
import { parseLimit } from '../core/limit.js';
import type { Period } from '../core/types.js';
import { oneOf, positiveNumber, wholeNumber } from './arguments.js';
import { checkUsage, UsageError } from './errors.js';
import { openInput } from './input/open.js';
import { readLog } from './input/read-log.js';
import { playSpike, SPIKE_WINDOW_EDGE } from './input/spike.js';
import { TIME_FORMATS } from './input/time-stamps.js';
import { jsonReport } from './output/json-report.js';
import { textReport, unreadable } from './output/text-report.js';
import { comparisons, tokenBucket } from './replay/algorithms.js';
import { Replay } from './replay/replay.js';

const DEFAULT_REORDER = 100_000;
const MAX_REORDER = 5_000_000;

const HELP = `Replay traffic through a limit, and see what it would admit and deny.

Usage: atomic-bucket simulate [FILE] --capacity N --rate N [options]

FILE is an nginx or Apache access log, JSON Lines or CSV, plain or gzipped, or
- for standard input. With no file and nothing piped in, a built-in spike plays.

The limit
  --capacity N      The largest burst
  --rate N          Tokens added each period
  --per PERIOD      second (default), minute, hour, day, or milliseconds
  --by FIELD        A bucket for each value of this field. An access log has
                    client, user, method, path, status, bytes, referer and agent

The input
  --time FIELD      The time's field, if not timestamp, time, date or the like
  --time-format F   Settles an ambiguous time: dmy or mdy for 01/02/2024; s, ms,
                    us, ns or serial (spreadsheet days) for a number
  --cost FIELD|N    The cost's field, or one cost for all. Default: cost, else 1
  --no-spread       Play the requests of a whole-second stamp at once, not evenly
  --reorder N       How many lines late a request may be. Default ${DEFAULT_REORDER}

The output
  --compare         Add a leaky bucket, a fixed window and a sliding window
  --json            Print the result as data`;

const OPTIONS = {
  capacity: { type: 'string' },
  rate: { type: 'string' },
  per: { type: 'string' },
  by: { type: 'string' },
  time: { type: 'string' },
  'time-format': { type: 'string' },
  cost: { type: 'string' },
  'no-spread': { type: 'boolean' },
  reorder: { type: 'string' },
  compare: { type: 'boolean' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const;

const FLAGS_OF_A_LOG = ['by', 'time', 'time-format', 'cost', 'no-spread', 'reorder'] as const;

function isNumeric(text: string | undefined): boolean {
  return !Number.isNaN(Number(text));
}

/** Runs `atomic-bucket simulate`, and returns what it prints. */
export async function simulate(args: string[]): Promise<string> {
  const { values, positionals } = checkUsage(() =>
    parseArgs({ args, options: OPTIONS, allowPositionals: true }),
  );
  if (values.help) return HELP;
  if (positionals.length > 1) {
    throw new UsageError('simulate reads one file; pipe several in, oldest first');
  }

  const capacity = positiveNumber('capacity', values.capacity);
  const rate = positiveNumber('rate', values.rate);
  const per = (isNumeric(values.per) ? Number(values.per) : values.per) as Period | undefined;
  const limit = checkUsage(() => parseLimit({ capacity, rate, per }));
  const timeFormat = values['time-format'];
  const reading = {
    key: values.by,
    time: values.time,
    timeFormat: timeFormat === undefined ? undefined : oneOf('time-format', timeFormat, TIME_FORMATS),
    cost: isNumeric(values.cost) ? positiveNumber('cost', values.cost) : values.cost,
    spread: !values['no-spread'],
    reorder: wholeNumber('reorder', values.reorder ?? String(DEFAULT_REORDER), MAX_REORDER),
  };

  const input = await openInput(positionals[0]);
  const stray = input ? undefined : FLAGS_OF_A_LOG.find((flag) => flag in values);
  if (stray) throw new UsageError(`--${stray} needs a log, but no file was named and nothing was piped in`);

  const keyed = values.by !== undefined;
  const algorithms = checkUsage(() => [
    tokenBucket(limit, keyed),
    ...(values.compare ? comparisons(limit, keyed, input ? 0 : SPIKE_WINDOW_EDGE) : []),
  ]);
  const replay = new Replay(algorithms, keyed);
  const log = input ? await readLog(input, reading, replay) : void playSpike(replay);
  // A program that reads only the totals would not notice that lines are missing from them.
  if (values.json && log?.unreadable.first) console.error(`atomic-bucket: ${unreadable(log)}`);
  return (values.json ? jsonReport : textReport)({ limit, log, replay });
}
