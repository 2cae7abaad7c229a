import { parseLimit, type Rule } from '../core/limit.js';
import type { LimitOptions } from '../core/types.js';
import { type Flags, oneOf, parseFlags, positiveNumber, wholeNumber } from './arguments.js';
import { checkUsage, UsageError } from './errors.js';
import { openInput } from './input/open.js';
import { readLog } from './input/read-log.js';
import { playSpike, SPIKE_WINDOW_EDGE } from './input/spike.js';
import { TIME_FORMATS } from './input/types.js';
import { jsonReport } from './output/json-report.js';
import { quote } from './output/text.js';
import { textReport, unreadable } from './output/text-report.js';
import { algorithmOf, comparisons } from './replay/algorithms.js';
import { Replay } from './replay/replay.js';

const DEFAULT_REORDER = 100_000;
const MAX_REORDER = 5_000_000;

const HELP = `Replay traffic through a limit, and see what it would admit and deny.

Usage: atomic-bucket simulate [FILE] --capacity N --rate N [options]
       atomic-bucket simulate [FILE] --quota N --per PERIOD [options]

FILE is an access log, JSON Lines or CSV, plain or gzipped, or - for standard
input. With no file and nothing piped in, a built-in spike plays.

The limit
  --capacity N      A token bucket's largest burst
  --rate N          Tokens added each period
  --quota N         Tokens in each fixed window, in place of a bucket
  --rolling         Make the quota's window a rolling one
  --per PERIOD      second (default), minute, hour, day, month, or milliseconds
  --block MS        Block a key for this long at its first refusal
  --by FIELD        A limit for each value of this field. An access log has client,
                    forwarded, user, method, path, status, bytes, referer and agent
  --proxies N       For --by forwarded: your proxies before the server. Default 1

The input
  --where F=VALUE   Keep only the lines whose field F has this value. Repeatable
  --log-format TEXT The layout of a line, as nginx's log_format gives it
  --time FIELD      The time's field, if not timestamp, time, date or the like
  --time-format F   Settles an ambiguous time: dmy or mdy for 01/02/2024; s, ms,
                    us, ns or serial (spreadsheet days) for a number
  --cost FIELD|N    The cost's field, or one cost for all. Default: cost, else 1
  --no-spread       Play the requests of a whole-second stamp at once, not evenly
  --reorder N       How many lines late a request may be. Default ${DEFAULT_REORDER}

The output
  --compare         Add the other algorithms, at the same average rate
  --json            Print the result as data`;

const FLAGS_OF_A_LOG = 'by proxies where log-format time time-format cost no-spread reorder'.split(' ');

function numberOrWord(text: string | undefined): number | string | undefined {
  return Number.isNaN(Number(text)) ? text : Number(text);
}

function limitOf(flags: Flags): Rule {
  const amounts = flags.quota || flags.rolling ? ['quota'] : ['capacity', 'rate'];
  const options = {
    capacity: flags.capacity,
    rate: flags.rate,
    ...Object.fromEntries(amounts.map((flag) => [flag, positiveNumber(flag, flags[flag])])),
    rolling: flags.rolling ? true : undefined,
    per: numberOrWord(flags.per),
    blockMs: numberOrWord(flags.block),
  };
  return checkUsage(() => parseLimit(options as unknown as LimitOptions));
}

function conditions(flags: string[] = []): Map<string, string[]> {
  const where = new Map<string, string[]>();
  for (const flag of flags) {
    const [, field, value] = /^([^=]+)=(.*)$/s.exec(flag) ?? [];
    if (field === undefined) throw new UsageError(`--where must be FIELD=VALUE; got ${quote(flag)}`);
    where.set(field, [...(where.get(field) ?? []), value]);
  }
  return where;
}

/** Runs `atomic-bucket simulate`, and returns what it prints. */
export async function simulate(args: string[]): Promise<string> {
  const { flags, repeated, positionals } = parseFlags(args, HELP, true);
  if (flags.help) return HELP;
  if (positionals.length > 1) {
    throw new UsageError('simulate reads one file; pipe several in, oldest first');
  }

  const limit = limitOf(flags);
  const timeFormat = flags['time-format'];
  const reading = {
    key: flags.by,
    proxies: wholeNumber('proxies', flags.proxies ?? '1', 100),
    where: conditions(repeated.where),
    logFormat: flags['log-format'],
    time: flags.time,
    timeFormat: timeFormat === undefined ? undefined : oneOf('time-format', timeFormat, TIME_FORMATS),
    cost: Number.isNaN(Number(flags.cost)) ? flags.cost : positiveNumber('cost', flags.cost),
    spread: !flags['no-spread'],
    reorder: wholeNumber('reorder', flags.reorder ?? String(DEFAULT_REORDER), MAX_REORDER),
  };

  const input = await openInput(positionals[0]);
  const stray = input ? undefined : FLAGS_OF_A_LOG.find((flag) => flag in flags);
  if (stray) throw new UsageError(`--${stray} needs a log, but no file was named and nothing was piped in`);

  const edge = input ? 0 : SPIKE_WINDOW_EDGE;
  const others = flags.compare ? checkUsage(() => comparisons(limit, edge)) : [];
  const replay = new Replay([algorithmOf(limit, edge), ...others], 'by' in flags);
  const log = input ? await readLog(input, reading, replay) : void playSpike(replay);
  // A program that reads only the totals would not notice that lines are missing from them.
  if (flags.json && log?.unreadable.first) console.error(`atomic-bucket: ${unreadable(log)}`);
  return (flags.json ? jsonReport : textReport)({ limit, log, replay });
}
