import { type Columns, columns } from './columns.js';
import { Unreadable } from './problems.js';

/** Matches text up to the first quote that is not escaped. */
export const IN_QUOTES = String.raw`[^"\\]*(?:\\.[^"\\]*)*`;

/** Variables with nothing between them cannot be told apart, so they make one field. */
const VARIABLES = /((?:\$\w+|\$\{\w+\})+)/;
const DIRECTIVE = /^\s*(?:log_format\s+\S+\s+)?(?:escape=\w+\s+)?(?=')/;

/** Matches text as it stands, but a space matches several, as syslog pads its dates. */
function literal(text: string): string {
  return text.replace(/[^\w\s]/g, '\\$&').replace(/ +/g, ' +');
}

/** Matches the value of a variable, which ends where the text `next` starts. */
function valueBefore(name: string, next: string): string {
  if (next === '') return '.*';
  if (next[0] === '"') return IN_QUOTES;
  if (next[0] !== ' ') return '.*?';
  // A list such as "10.0.0.1, 10.0.0.2" has spaces in it, and so do these two variables.
  return `${name === 'time_local' ? '\\S+ ' : name === 'request' ? '\\S+ \\S+ ' : ''}.*?(?<!,)`;
}

/** The layout that nginx's `log_format` describes, given as its text or as the whole directive. */
export function logFormat(given: string): Columns {
  const pieces = DIRECTIVE.test(given) ? given.match(/'[^']*'/g)?.map((piece) => piece.slice(1, -1)) : null;
  const format = (pieces?.join('') ?? given).trim().replaceAll('\\t', '\t').replaceAll('\\"', '"');
  const [start, ...rest] = format.split(VARIABLES);
  const names: string[] = [];
  let source = `^ *${literal(start)}`;
  for (let at = 0; at < rest.length; at += 2) {
    const name = rest[at].slice(1).replace(/[{}]/g, '');
    const next = literal(rest[at + 1]);
    // A lookahead is never tried again, so a line that does not match fails in linear time.
    source += `(?=(${valueBefore(name, rest[at + 1])})${next})\\${names.push(name)}(?:${next})`;
  }
  const pattern = new RegExp(source);
  const layout = columns('log', names, (text) => {
    const cells = pattern.exec(text)?.slice(1);
    if (!cells) throw new Unreadable(`it does not have the layout ${format}`);
    return cells;
  });
  return { ...layout, allNames: names };
}
