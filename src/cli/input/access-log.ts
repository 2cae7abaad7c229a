import { isIP } from 'node:net';
import { UsageError } from '../errors.js';
import { findName, noSuchField } from './field-names.js';
import { Unreadable } from './problems.js';
import { TimeStamps } from './time-stamps.js';
import type { Fields, Format, LoggedRequest } from './types.js';
import { readCost } from './values.js';

/** Reads a field of a line whose time stands between the brackets at `open` and `close`. */
type FieldReader = (text: string, open: number, close: number) => string | undefined;

const LOOKS_LIKE_ONE = /^\s*[^\s"{][^"]{0,500} \[[^\]]{10,40}\] "/;
const USUAL_STAMP_LENGTH = '15/Mar/2024:10:00:00 +0000'.length;
const QUOTED = String.raw`"([^"\\]*(?:\\.[^"\\]*)*)"`;
const AFTER_TIME = new RegExp(String.raw`\] ${QUOTED} (\S+) (\S+)(?: ${QUOTED} ${QUOTED})?`, 'y');

function afterTime(group: number): FieldReader {
  return (text, _open, close) => {
    AFTER_TIME.lastIndex = close;
    return AFTER_TIME.exec(text)?.[group];
  };
}

const requestLine = afterTime(1);

function client(text: string, open: number): string {
  const end = text.indexOf(' ');
  if (text[end + 1] === '-') return text.slice(0, end);
  // A virtual host or a syslog prefix may stand before the address, and proxies' addresses after it.
  const words = text.slice(0, open).split(/[ ,]+/);
  return words.find((word) => isIP(word)) ?? words[0];
}

const FIELDS: Record<string, FieldReader> = {
  client,
  user: (text, open) => text.slice(0, open).replace(/^(.*? - |\S+ \S+ )/, ''),
  method: (...line) => requestLine(...line)?.split(' ', 1)[0],
  path: (...line) => requestLine(...line)?.replace(/^\S+ ([^ ?]*).*/, '$1'),
  status: afterTime(2),
  bytes: afterTime(3),
  referer: afterTime(4),
  agent: afterTime(5),
};

function fieldNamed(wanted: string): string {
  const names = Object.keys(FIELDS);
  const name = names[findName(names, [wanted])];
  if (name === undefined) throw new UsageError(`In an access log, ${noSuchField(wanted, names)}`);
  return name;
}

function required(name: string): (...line: Parameters<FieldReader>) => string {
  const read = FIELDS[name];
  return (text, open, close) => {
    const value = read(text, open, close);
    if (value === undefined) throw new Unreadable(`it has no ${name}`);
    return value;
  };
}

/** The common and combined log formats of nginx and Apache, if this line is in one. */
export function accessLog(sample: string, wanted: Fields): Format | undefined {
  if (!LOOKS_LIKE_ONE.test(sample)) return undefined;
  const stamps = new TimeStamps(wanted.timeFormat);
  const key = wanted.key === undefined ? undefined : fieldNamed(wanted.key);
  const cost = typeof wanted.cost === 'string' ? fieldNamed(wanted.cost) : undefined;
  const keyOf = key === undefined ? undefined : required(key);
  const costOf = cost === undefined ? undefined : required(cost);
  const fixedCost = typeof wanted.cost === 'number' ? wanted.cost : 1;

  function read(padded: string, line: number): LoggedRequest {
    const text = padded.trimStart();
    // A client chooses its user name, brackets and all, but a quote in it is escaped.
    const close = text.indexOf('] "');
    const usual = close - USUAL_STAMP_LENGTH - 1;
    const open = (text[usual] === '[' ? usual : text.lastIndexOf('[', close)) - 1;
    if (open < 0) throw new Unreadable('it is not in the common or combined log format');
    const time = stamps.read(text.slice(open + 2, close));
    const size = costOf?.(text, open, close);
    return {
      time,
      key: keyOf ? keyOf(text, open, close) : '',
      // Apache logs an empty reply's size as a dash.
      cost: size === undefined ? fixedCost : size === '-' ? 0 : readCost(size),
      line,
    };
  }
  return { name: 'access log', fields: { key, cost }, read };
}
