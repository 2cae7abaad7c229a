import { parseLimit } from '../core/limit.js';
import { parseFlags, positiveNumber, wholeNumber } from './arguments.js';
import { checkUsage } from './errors.js';
import { count, table, toJson } from './output/text.js';

const HELP = `Recommend a limit from the peak that a load test held.

Usage: atomic-bucket plan --peak N [options]

  --peak N    Requests a second that the whole service held
  --nodes N   Also give the limit for each of N nodes that keep their own bucket
  --json      Print the result as data`;

const RATE_OF_PEAK = 0.75;
const CAPACITY_OF_RATE = 0.2;
const UNEVEN_SHARE = 0.7;
const MAX_NODES = 1_000_000;

interface Advice {
  rate: number;
  capacity: number;
  code: string;
}

/** Rounds down, so that no advice passes its margin: to a whole number, or to three digits below 100. */
function roundDown(value: number): number {
  const scale = 10 ** Math.max(0, 2 - Math.floor(Math.log10(value)));
  return Math.floor(Number((value * scale).toPrecision(14))) / scale;
}

function advise(exactRate: number): Advice {
  const rate = roundDown(exactRate);
  // A bucket that cannot hold one token would refuse every request.
  const capacity = Math.max(1, Math.floor(roundDown(exactRate * CAPACITY_OF_RATE)));
  checkUsage(() => parseLimit({ capacity, rate }));
  return { rate, capacity, code: `new TokenBucket({ capacity: ${capacity}, rate: ${rate} })` };
}

function paragraph(title: string, { rate, capacity, code }: Advice, share: string): string {
  const rows = [
    ['rate', count(rate), `a second: ${share}`],
    ['capacity', count(capacity), 'a burst of 20% of the rate, at least 1'],
  ];
  return `${title}\n${table(rows, 'lrl')}\n\n  const limiter = ${code};`;
}

/** Runs `atomic-bucket plan`, and returns what it prints. */
export function plan(args: string[]): string {
  const { flags } = parseFlags(args, HELP);
  if (flags.help) return HELP;

  const peak = positiveNumber('peak', flags.peak);
  const nodes = wholeNumber('nodes', flags.nodes ?? '1', MAX_NODES);
  const rate = peak * RATE_OF_PEAK;
  const total = advise(rate);
  const shares =
    nodes === 1
      ? undefined
      : { perNode: advise(rate / nodes), uneven: advise((rate / nodes) * UNEVEN_SHARE) };
  if (flags.json) return toJson({ peak, ...total, nodes, ...shares });

  const whole = paragraph(
    `For a service that held ${count(peak)} requests a second`,
    total,
    '75% of the peak',
  );
  if (!shares) return whole;
  const each = `On each of ${count(nodes)} nodes`;
  const even = paragraph(`${each}, evenly balanced`, shares.perNode, 'an equal share');
  const uneven = paragraph(`${each}, unevenly balanced`, shares.uneven, '70% of that share');
  return [whole, even, uneven].join('\n\n');
}
