import { Failure } from '../errors.js';
import { quote } from '../output/text.js';
import { accessLog } from './access-log.js';
import { csv, OPEN_QUOTE, readHeader } from './csv.js';
import { noSuchField } from './field-names.js';
import { jsonLines } from './json-lines.js';
import { Ambiguous, BadLines, Unfinished, Unreadable } from './problems.js';
import type { Fields, Format, LoggedRequest } from './types.js';

/** How far to look for a first request before giving up on a file. */
const MAX_LINES_BEFORE_DATA = 50_000;
/** A quote still open after this many lines is a stray one. */
const MAX_LINES_OF_A_RECORD = 1000;
const UNKNOWN_FORMAT = new Unreadable(
  'it is not an access log line, a JSON object or a CSV header, in UTF-8',
);
/** A diagnosis weighs as many as its line has columns, as the widest is the likeliest header. A real one outweighs all. */
const EMPTY_TABLE = Number.MAX_SAFE_INTEGER;

/** Turns lines into requests. Any line may set the format until one has been read, so titles do no harm. */
export class LogParser {
  /** The number of lines taken. */
  lines = 0;
  unreadable = new BadLines();

  readonly #wanted: Fields;
  readonly #onRequest: (request: LoggedRequest) => void;
  #format: Format | undefined;
  #settled = false;
  /** The lines so far of a record that spans several. */
  #open: string[] = [];
  /** The best account of why nothing has been read yet. */
  #diagnosis = { weight: 0, text: 'it is empty' };

  constructor(wanted: Fields, onRequest: (request: LoggedRequest) => void) {
    this.#wanted = wanted;
    this.#onRequest = onRequest;
  }

  push(text: string): void {
    this.#take(text, ++this.lines);
    if (!this.#settled && this.lines >= MAX_LINES_BEFORE_DATA) {
      throw new Failure(`No request can be read in the first ${this.lines} lines: ${this.#diagnosis.text}`);
    }
  }

  /** Takes the last lines, and returns the log's format. */
  end(): Format {
    while (this.#open.length > 0) this.#abandon(this.lines, OPEN_QUOTE);
    if (!this.#settled) throw new Failure(`No request can be read: ${this.#diagnosis.text}`);
    return this.#format as Format;
  }

  #take(text: string, line: number): void {
    if (this.#open.length > 0) this.#continue(text, line);
    else if (text.trim() !== '') this.#begin(text, line);
  }

  #begin(text: string, line: number): void {
    let problem = this.#read(text, line);
    if (problem && !this.#settled) {
      const lineFormat = jsonLines(text, this.#wanted) ?? accessLog(text, this.#wanted);
      if (lineFormat) {
        this.#format = lineFormat;
        problem = this.#read(text, line);
      } else if (this.#takeAsHeader(text, line)) {
        return;
      }
    }
    if (problem instanceof Unfinished) this.#open = [text];
    else if (problem) this.#reject(line, problem, text);
  }

  /** Passes on the request in a record, or returns why it cannot. */
  #read(text: string, line: number): Unreadable | undefined {
    if (this.#format === undefined) return UNKNOWN_FORMAT;
    let request: LoggedRequest | undefined;
    try {
      request = this.#format.read(text, line);
    } catch (problem) {
      if (problem instanceof Unreadable) return problem;
      throw problem instanceof Ambiguous ? new Failure(`On line ${line}, ${problem.message}`) : problem;
    }
    if (request === undefined) return;
    this.#settled = true;
    this.#onRequest(request);
  }

  #takeAsHeader(text: string, line: number): boolean {
    const header = readHeader(text);
    const table = csv(header, this.#wanted);
    if (table) {
      this.#format = table;
      // What stands above a header is a title, not a loss.
      this.unreadable = new BadLines();
      this.#diagnosis = { weight: EMPTY_TABLE, text: `there are no rows below the header on line ${line}` };
    } else {
      const { names } = header;
      const detail = names.length > 1 ? noSuchField(this.#wanted.time, names) : quote(text);
      this.#diagnose(names.length, `on line ${line}, ${UNKNOWN_FORMAT.reason}: ${detail}`);
    }
    return table !== undefined;
  }

  #continue(text: string, line: number): void {
    const open = this.#open;
    open.push(text);
    const problem = text.includes('"') ? this.#read(open.join('\n'), line - open.length + 1) : OPEN_QUOTE;
    if (problem === undefined) this.#open = [];
    else if (!(problem instanceof Unfinished) || open.length > MAX_LINES_OF_A_RECORD)
      this.#abandon(line, problem);
  }

  /** Rejects the line that opened a record, and gives those it swallowed their own turn. */
  #abandon(lastLine: number, problem: Unreadable): void {
    const [first, ...rest] = this.#open;
    this.#open = [];
    let line = lastLine - rest.length;
    this.#reject(line, problem, first);
    for (const text of rest) this.#take(text, ++line);
  }

  #reject(line: number, { reason }: Unreadable, text: string): void {
    this.unreadable.add(line, reason, text);
    if (!this.#settled && this.#format) this.#diagnose(Infinity, `on line ${line}, ${reason}`);
  }

  #diagnose(weight: number, text: string): void {
    if (weight > this.#diagnosis.weight) this.#diagnosis = { weight, text };
  }
}
