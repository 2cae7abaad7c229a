import Papa from 'papaparse';
import { plural } from '../output/text.js';
import { COST_NAME, findName, noSuchField, TIME_NAMES } from './field-names.js';
import { Unfinished, Unreadable } from './problems.js';
import { TimeStamps } from './time-stamps.js';
import type { Fields, Format, LoggedRequest } from './types.js';
import { readCost, readKey } from './values.js';

const DELIMITERS = [',', ';', '\t', '|'];
const TIME_OF_DAY = /^\s*\d\d?:\d\d:/;

/** A quoted value runs on past the end of its line. */
export const OPEN_QUOTE = new Unfinished('a quote is never closed');

interface Header {
  delimiter: string;
  names: string[];
}

function parseRow(text: string, delimiter: string): Papa.ParseResult<string[]> {
  const parser = new Papa.Parser({ delimiter });
  const result: Papa.ParseResult<string[]> = parser.parse(text, 0, false);
  // A space after the delimiter hides an opening quote from the parser.
  const hasHiddenQuote = result.data[0].some((cell) => cell[0] === ' ' && cell[1] === '"');
  return hasHiddenQuote ? parser.parse(text.replaceAll(`${delimiter} "`, `${delimiter}"`), 0, false) : result;
}

function isWrapped(piece: string): boolean {
  return piece.length > 1 && piece[0] === '"' && piece.at(-1) === '"';
}

function cellsOf(text: string, delimiter: string): string[] {
  const pieces = text.split(delimiter);
  if (!text.includes('"')) return pieces;
  // The parser is slow to start, and is not needed where quotes only wrap whole values.
  const unwrapped = pieces.map((piece) => (isWrapped(piece) ? piece.slice(1, -1) : piece));
  if (!unwrapped.some((cell) => cell.includes('"'))) return unwrapped;
  const { data, errors } = parseRow(text, delimiter);
  if (errors.length === 0 && data.length === 1) return data[0];
  if (errors[0]?.code === 'MissingQuotes') throw OPEN_QUOTE;
  throw new Unreadable('a quote is out of place');
}

/** A line as column names, by the delimiter that gives the most. */
export function readHeader(text: string): Header {
  const readings = DELIMITERS.map((delimiter) => ({
    delimiter,
    names: parseRow(text.replace(/^\ufeff/, ''), delimiter).data[0].map((name) => name.trim()),
  }));
  return readings.reduce((best, next) => (next.names.length > best.names.length ? next : best));
}

/** Rows of delimited values, if the header has a time column. */
export function csv({ delimiter, names }: Header, wanted: Fields): Format | undefined {
  const time = findName(names, wanted.time === undefined ? TIME_NAMES : [wanted.time]);
  if (time < 0) return undefined;
  const date = findName(names, ['date']);
  const key = wanted.key === undefined ? -1 : findName(names, [wanted.key]);
  const cost = typeof wanted.cost === 'number' ? -1 : findName(names, [wanted.cost ?? COST_NAME]);
  const missing = [wanted.key, wanted.cost].find(
    (name) => typeof name === 'string' && findName(names, [name]) < 0,
  );
  const fixedCost = typeof wanted.cost === 'number' ? wanted.cost : 1;
  const leastCells = Math.max(time, key, cost) + 1;
  const stamps = new TimeStamps(wanted.timeFormat);

  function read(text: string, line: number): LoggedRequest | undefined {
    const cells = cellsOf(text, delimiter);
    if (cells.every((cell) => cell.trim() === '')) return undefined;
    if (missing !== undefined) throw new Unreadable(noSuchField(String(missing), names));
    if (
      cells.length < leastCells ||
      (cells.length > names.length && cells.slice(names.length).join('').trim())
    ) {
      throw new Unreadable(
        `it has ${plural(cells.length, 'value')}, and the header has ${plural(names.length, 'column')}`,
      );
    }
    const stamp = date >= 0 && TIME_OF_DAY.test(cells[time]) ? `${cells[date]} ${cells[time]}` : cells[time];
    return {
      time: stamps.read(stamp),
      key: key < 0 ? '' : readKey(cells[key]),
      cost: cost < 0 ? fixedCost : readCost(cells[cost], delimiter === ';'),
      line,
    };
  }
  return { name: 'CSV', fields: { time: names[time], key: names[key], cost: names[cost] }, read };
}
