import { Failure } from '../errors.js';
import { quote } from '../output/text.js';
import { accessLog } from './access-log.js';
import { hasOddQuotes, OPEN_QUOTE, tableUnder, W3C_HEADER } from './csv.js';
import { findName, noSuchField } from './field-names.js';
import { type Format, formatOf } from './format.js';
import { jsonLines } from './json-lines.js';
import { logFormat } from './log-format.js';
import { Ambiguous, BadLines, Unreadable } from './problems.js';
import type { Layout, ReadOptions, Request } from './types.js';

/** How far to look for a first request before giving up on a file. */
const MAX_LINES_BEFORE_DATA = 50_000;
/** A quote still open after this many lines is a stray one. */
const MAX_LINES_OF_A_RECORD = 1000;
const UNKNOWN_FORMAT = new Unreadable(
  'it is not an access log line, a JSON object or a CSV header, in UTF-8',
);
/** The weight of a header with no rows, which is more than any count of columns. */
const EMPTY_TABLE = Number.MAX_SAFE_INTEGER;

/** Turns lines into requests. Any line may set the format until one has been read, so titles do no harm. */
export class LogParser {
  /** The number of lines taken. */
  lines = 0;
  unreadable = new BadLines();

  #format: Format | undefined;
  /** Whether a request has been read. */
  #settled = false;
  /** The lines so far of a record that spans several. */
  #open: string[] = [];
  /** Why nothing has been read yet. The heaviest reason stands, and the widest line is the likeliest header. */
  #diagnosis = { weight: 0, text: 'it is empty' };

  constructor(
    private readonly options: ReadOptions,
    private readonly onRequest: (request: Request) => void,
  ) {
    if (options.logFormat !== undefined) this.#format = formatOf(logFormat(options.logFormat), options);
  }

  push(text: string): void {
    this.#take(text, ++this.lines);
    if (!this.#settled && this.lines - (this.#format?.leftOut ?? 0) >= MAX_LINES_BEFORE_DATA) {
      throw new Failure(`No request can be read in the first ${this.lines} lines: ${this.#diagnosis.text}`);
    }
  }

  /** Takes the last lines, and returns the log's format. */
  end(): Format {
    while (this.#open.length > 0) this.#abandon(this.lines, OPEN_QUOTE);
    if (this.#settled) return this.#format as Format;
    const cause = this.#format?.leftOut
      ? 'no line has the values that --where asks for'
      : this.#diagnosis.text;
    throw new Failure(`No request can be read: ${cause}`);
  }

  #take(text: string, line: number): void {
    if (this.#open.length > 0) this.#continue(text, line);
    else if (text.trim() !== '') this.#begin(text, line);
  }

  #begin(text: string, line: number): void {
    const detects = this.options.logFormat === undefined;
    // IIS names its columns again after each restart, and they may have changed.
    if (detects && text.startsWith(W3C_HEADER) && this.#takeAsHeader(text, line)) return;
    let problem = this.#read(text, line);
    if (problem && !this.#settled && detects) {
      const layout = jsonLines(text, this.options) ?? accessLog(text);
      if (layout) {
        if (layout.name !== this.#format?.name)
          this.#format = formatOf(layout as Layout<unknown>, this.options);
        problem = this.#read(text, line);
      } else if (this.#takeAsHeader(text, line)) {
        return;
      }
    }
    if (problem === OPEN_QUOTE) this.#open = [text];
    else if (problem) this.#reject(line, problem, text);
  }

  /** Passes on the request in a record, or returns why it cannot. */
  #read(text: string, line: number): Unreadable | undefined {
    if (this.#format === undefined) return UNKNOWN_FORMAT;
    let request: Request | undefined;
    try {
      request = this.#format.read(text, line);
    } catch (problem) {
      if (problem instanceof Unreadable) return problem;
      throw problem instanceof Ambiguous ? new Failure(`On line ${line}, ${problem.message}`) : problem;
    }
    if (request === undefined) return;
    this.#settled = true;
    this.onRequest(request);
  }

  #takeAsHeader(text: string, line: number): boolean {
    const table = tableUnder(text);
    const { time } = this.options;
    if (findName(table.names, time) < 0) {
      // A line with a time of day in it is data, so no column of it can be named.
      const isHeader = table.names.length > 1 && !/\d:\d\d/.test(text);
      const detail = isHeader
        ? noSuchField(time, table.names)
        : `${quote(text)}. Describe its layout with --log-format`;
      this.#diagnose(table.names.length, `on line ${line}, ${UNKNOWN_FORMAT.reason}: ${detail}`);
      return false;
    }
    this.#format = formatOf(table, this.options);
    // What stands above the first header is a title, not a loss.
    if (!this.#settled) this.unreadable = new BadLines();
    this.#diagnosis = { weight: EMPTY_TABLE, text: `there are no rows below the header on line ${line}` };
    return true;
  }

  #continue(text: string, line: number): void {
    const open = this.#open;
    open.push(text);
    const closes = hasOddQuotes(text);
    const problem = closes ? this.#read(open.join('\n'), line - open.length + 1) : OPEN_QUOTE;
    if (problem === undefined) this.#open = [];
    else if (closes || open.length > MAX_LINES_OF_A_RECORD) this.#abandon(line, problem);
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
