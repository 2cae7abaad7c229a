import { Progress } from '../output/progress.js';
import type { Format } from './format.js';
import { lineBatches } from './lines.js';
import { LogParser } from './log-parser.js';
import type { Input } from './open.js';
import type { BadLines } from './problems.js';
import { TimeOrder } from './time-order.js';
import type { Player, ReadOptions } from './types.js';

/** What a log held, and what had to be done to replay it. */
export interface LogSummary extends Pick<TimeOrder, 'outOfOrder' | 'late' | 'wholeSeconds'> {
  name: string;
  format: Format;
  unreadable: BadLines;
  spread: boolean;
}

/** Streams a log's requests to `player`, in time order. */
export async function readLog(input: Input, options: ReadOptions, player: Player): Promise<LogSummary> {
  const order = new TimeOrder(options, player, (line, reason) => parser.unreadable.add(line, reason));
  const parser = new LogParser(options, (request) => order.add(request));
  const progress = new Progress(process.stderr);
  try {
    for await (const lines of lineBatches(input.bytes)) {
      for (const line of lines) parser.push(line);
      progress.show(parser.lines, input.fractionRead());
    }
    const format = parser.end();
    order.end();
    const spread = order.wholeSeconds && options.spread;
    const { outOfOrder, late, wholeSeconds } = order;
    const { unreadable } = parser;
    return { name: input.name, format, unreadable, outOfOrder, late, wholeSeconds, spread };
  } finally {
    progress.clear();
  }
}
