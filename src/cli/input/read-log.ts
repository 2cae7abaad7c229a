import { Progress } from '../output/progress.js';
import { lineBatches } from './lines.js';
import { LogParser } from './log-parser.js';
import type { Input } from './open.js';
import type { BadLines } from './problems.js';
import { type OrderOptions, TimeOrder } from './time-order.js';
import type { Fields, Format, Player } from './types.js';

/** What a log held, and what had to be done to replay it. */
export interface LogSummary {
  name: string;
  format: Format;
  unreadable: BadLines;
  outOfOrder: number;
  late: number;
  wholeSeconds: boolean;
  spread: boolean;
}

/** Streams a log's requests to `player`, in time order. */
export async function readLog(
  input: Input,
  options: Fields & OrderOptions,
  player: Player,
): Promise<LogSummary> {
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
    const { outOfOrder, late, wholeSeconds } = order;
    const spread = wholeSeconds && options.spread;
    return {
      name: input.name,
      format,
      unreadable: parser.unreadable,
      outOfOrder,
      late,
      wholeSeconds,
      spread,
    };
  } finally {
    progress.clear();
  }
}
