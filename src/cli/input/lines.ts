import { StringDecoder } from 'node:string_decoder';
import { Failure } from '../errors.js';

const MAX_LINE_LENGTH = 16_000_000;
const LINE_END = /\r\n?|\n/;

/** Yields the lines of UTF-8 text in batches. Unlike `readline`, it bounds the length of a line. */
export async function* lineBatches(bytes: AsyncIterable<Buffer>): AsyncGenerator<string[]> {
  const decoder = new StringDecoder();
  let unfinished = '';
  let afterReturn = false;
  for await (const chunk of bytes) {
    let text = decoder.write(chunk);
    if (afterReturn && text.startsWith('\n')) text = text.slice(1);
    afterReturn = text.endsWith('\r');
    let lines = text.includes('\r') ? text.split(LINE_END) : text.split('\n');
    lines[0] = unfinished + lines[0];
    // Rotating a log by `copytruncate` leaves NUL bytes before its first line. A byte-order mark goes too.
    if (text.includes('\0') || text.includes('\ufeff'))
      lines = lines.map((line) => line.replace(/^[\0\ufeff]+/, ''));
    if (lines[0].length > MAX_LINE_LENGTH) {
      throw new Failure('A line is over 16 million characters long. Give one request a line');
    }
    unfinished = lines.pop() as string;
    yield lines;
  }
  yield [unfinished + decoder.end()];
}
