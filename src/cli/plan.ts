import { parseArgs } from 'node:util';
import { parseLimit } from '../core/limit.js';
import { positiveNumber, wholeNumber } from './arguments.js';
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

function paragraph(title: string, { rate, capacity, code }: Advice, why: [string, string]): string {
  const rows = table(
    [
      ['rate', count(rate), why[0]],
      ['capacity', count(capacity), why[1]],
    ],
    'lrl',
  );
  return `${title}\n${rows}\n\n  const limiter = ${code};`;
}

/** Runs `atomic-bucket plan`, and returns what it prints. */
export function plan(args: string[]): string {
  const options = {
    peak: { type: 'string' },
    nodes: { type: 'string' },
    json: { type: 'boolean' },
    help: { type: 'boolean', short: 'h' },
  } as const;
  const { values } = checkUsage(() => parseArgs({ args, options }));
  if (values.help) return HELP;

  const peak = positiveNumber('peak', values.peak);
  const nodes = wholeNumber('nodes', values.nodes ?? '1', MAX_NODES);
  const rate = peak * RATE_OF_PEAK;
  const total = advise(rate);
  const shares =
    nodes === 1
      ? undefined
      : { perNode: advise(rate / nodes), uneven: advise((rate / nodes) * UNEVEN_SHARE) };
  if (values.json) return toJson({ peak, ...total, nodes, ...shares });

  const burst = 'a burst of 20% of the rate, at least 1';
  const paragraphs = [
    paragraph(`For a service that held ${count(peak)} requests a second`, total, [
      'a second: 75% of the peak',
      burst,
    ]),
  ];
  if (shares) {
    paragraphs.push(
      paragraph(`On each of ${count(nodes)} nodes, evenly balanced`, shares.perNode, [
        'a second: an equal share',
        burst,
      ]),
      paragraph(`On each of ${count(nodes)} nodes, unevenly balanced`, shares.uneven, [
        'a second: 70% of that share',
        burst,
      ]),
    );
  }
  return paragraphs.join('\n\n');
}
