import Papa from 'papaparse';
import { plural } from '../output/text.js';
import { type Columns, columns } from './columns.js';
import { Unreadable } from './problems.js';

const DELIMITERS = [',', ';', '\t', '|'];

/** Starts the line that names the columns of a W3C log, as IIS and CloudFront write. */
export const W3C_HEADER = '#Fields:';

/** A quoted value runs on past the end of its line. */
export const OPEN_QUOTE = new Unreadable('a quote is never closed');

/** Only a line with an odd number of quotes can start or end a value that spans lines. */
export function hasOddQuotes(text: string): boolean {
  return text.split('"').length % 2 === 0;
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
  if (errors[0]?.code === 'MissingQuotes' && hasOddQuotes(text)) throw OPEN_QUOTE;
  throw new Unreadable('a quote is out of place');
}

/** The layout of the rows under a header, and its column names. The delimiter is the one that gives the most. */
export function tableUnder(header: string): Columns & { names: string[] } {
  if (header.startsWith(W3C_HEADER)) {
    const names = header.slice(W3C_HEADER.length).trim().split(/\s+/);
    const parse = (text: string): string[] | undefined =>
      text[0] === '#' ? undefined : text.split(text.includes('\t') ? '\t' : ' ');
    return { ...columns('W3C log', names, parse), names };
  }
  const { delimiter, names } = DELIMITERS.map((each) => ({
    delimiter: each,
    names: parseRow(header, each).data[0].map((name) => name.trim()),
  })).reduce((best, next) => (next.names.length > best.names.length ? next : best));
  const layout = columns('CSV', names, (text) => {
    const cells = cellsOf(text, delimiter);
    if (cells.every((cell) => cell.trim() === '')) return undefined;
    while (cells.length < names.length) cells.push('');
    if (cells.length === names.length || cells.slice(names.length).join('').trim() === '') return cells;
    throw new Unreadable(
      `it has ${plural(cells.length, 'value')}, and the header has ${plural(names.length, 'column')}`,
    );
  });
  return { ...layout, names, decimalComma: delimiter === ';' };
}
