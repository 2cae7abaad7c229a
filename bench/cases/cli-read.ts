import { once } from 'node:events';
import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';
import { createGunzip } from 'node:zlib';
import { caseInput, caseResult } from '../lib/isolate.js';

/** With `flags`, the command replays the file. Without, `readline` counts its lines. */
export interface ReadCase {
  file: string;
  flags?: string[];
}

export interface ReadResult {
  ms: number;
  peakBytes: number;
  lines: number;
}

type Counts = Pick<ReadResult, 'lines'>;

/** Listens for lines, which is faster than iterating over them. */
async function countLines(file: string): Promise<Counts> {
  const stream = createReadStream(file);
  // The command unzips in chunks of this size, so the baseline gets the same advantage.
  const input = file.endsWith('.gz') ? stream.pipe(createGunzip({ chunkSize: 64 * 1024 })) : stream;
  const reader = createInterface({ input });
  let lines = 0;
  reader.on('line', () => lines++);
  await once(reader, 'close');
  return { lines };
}

/** Runs the built command in this process, loading included. */
async function replay(file: string, flags: string[]): Promise<Counts> {
  let output = '';
  console.log = (text: string) => {
    output = text;
  };
  process.argv.splice(2, Infinity, 'simulate', file, '--json', ...flags);
  await import(new URL('../../../dist/cli.js', import.meta.url).href);
  return { lines: JSON.parse(output).offered };
}

const { file, flags } = caseInput<ReadCase>();
const start = performance.now();
const counts = await (flags ? replay(file, flags) : countLines(file));
const ms = performance.now() - start;
caseResult({ ...counts, ms, peakBytes: process.resourceUsage().maxRSS * 1024 } satisfies ReadResult);
