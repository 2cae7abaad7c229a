import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';

/** A made-up log. */
export interface LogShape {
  format: keyof typeof FORMATS;
  perSecond: number;
  /** A few of them send most of the requests. */
  clients: number;
  gzip?: boolean;
}

interface Entry {
  time: Date;
  client: string;
  path: string;
  bytes: number;
}

const AGENT =
  'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0 Safari/537.36';
const START = Date.UTC(2024, 2, 15);
const LINES_A_WRITE = 5000;
/** As in Apache's logs, a slow request is written after others that began later. */
const SLOW_SHARE = 0.1;
const SLOWEST_MS = 5000;

function common({ time, client, path, bytes }: Entry): string {
  const [, day, month, year, clock] = time.toUTCString().split(' ');
  return `${client} - - [${day}/${month}/${year}:${clock} +0000] "GET ${path} HTTP/1.1" 200 ${bytes}`;
}

const FORMATS = {
  common,
  combined: (entry: Entry): string => `${common(entry)} "https://example.com/" "${AGENT}"`,
  jsonl: (entry: Entry): string => JSON.stringify({ ...entry, status: 200, agent: AGENT }),
  csv: ({ time, client, path, bytes }: Entry): string => `${time.toISOString()},${client},${path},${bytes}`,
  quotedCsv: (entry: Entry): string => `"${FORMATS.csv(entry).replaceAll(',', '","')}"`,
};

function* text({ format, perSecond, clients }: LogShape, lines: number): Generator<string> {
  let seed = 1;
  const random = (): number => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  };
  let batch = /csv/i.test(format) ? 'time,client,path,bytes\n' : '';
  let now = START;
  for (let line = 1; line <= lines; line++) {
    now -= (Math.log(random()) * 1000) / perSecond;
    const time = new Date(now - (random() < SLOW_SHARE ? random() * SLOWEST_MS : 0));
    const address = Math.imul(Math.floor(clients ** random()), 0x9e3779b1);
    const client = [24, 16, 8, 0].map((shift) => (address >>> shift) & 255).join('.');
    const path = `/items/${Math.floor(random() * 1e5)}`;
    batch += `${FORMATS[format]({ time, client, path, bytes: Math.floor(random() * 5e4) })}\n`;
    if (line % LINES_A_WRITE === 0 || line === lines) {
      yield batch;
      batch = '';
    }
  }
}

/** Writes the same log each time. */
export function writeLog(file: string, shape: LogShape, lines: number): Promise<void> {
  const output = createWriteStream(file);
  const source = text(shape, lines);
  return shape.gzip ? pipeline(source, createGzip({ level: 1 }), output) : pipeline(source, output);
}
