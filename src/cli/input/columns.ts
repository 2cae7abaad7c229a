import { findName } from './field-names.js';
import type { Layout } from './types.js';

const TIME_OF_DAY = /^\s*\d\d?:\d\d:/;
/** The method and the path of a request line, such as "GET /a?b HTTP/1.1". */
const REQUEST_PARTS = [/^(\S*)/, /^(?:\S+ (?:\w+:\/\/[^/ ]*)?)?([^ ?]*)/];

export type Columns = Layout<string[]>;

/** The layout of a log whose every line has the same columns. */
export function columns(name: string, names: string[], parse: Columns['parse']): Columns {
  const date = findName(names, 'date');
  const request = names.indexOf('request');
  const all = request < 0 ? names : [...names, 'method', 'path'];
  const field: Columns['field'] = (wanted, onFound) => {
    const at = findName(all, wanted);
    if (at < 0) return () => undefined;
    onFound?.(all[at]);
    if (at >= names.length) return (cells) => cells[request]?.match(REQUEST_PARTS[at - names.length])?.[1];
    if (date < 0 || !/time/i.test(names[at])) return (cells) => cells[at];
    return (cells) => (TIME_OF_DAY.test(cells[at]) ? `${cells[date]} ${cells[at]}` : cells[at]);
  };
  return { name, parse, field, namesIn: (cells) => names.filter((_, at) => cells[at] !== undefined) };
}
