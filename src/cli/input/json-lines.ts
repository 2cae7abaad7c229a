import { Failure } from '../errors.js';
import { COST_NAME, findName, noSuchField, TIME_NAMES } from './field-names.js';
import { Unreadable } from './problems.js';
import { TimeStamps } from './time-stamps.js';
import type { Fields, Format, LoggedRequest } from './types.js';
import { readCost, readKey } from './values.js';

type JsonObject = Record<string, unknown>;

const START_OF_ARRAY = /^\[\s*(\{|$)/;

function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null;
}

/** The names that lead to a field. Dots in `wanted` step into objects, or are part of a name. */
function findPath(record: unknown, wanted: string): string[] | undefined {
  if (!isObject(record)) return undefined;
  const names = Object.keys(record);
  const parts = wanted.split('.');
  for (let taken = parts.length; taken > 0; taken--) {
    const name = names[findName(names, [parts.slice(0, taken).join('.')])];
    if (name === undefined) continue;
    const rest = taken === parts.length ? [] : findPath(record[name], parts.slice(taken).join('.'));
    if (rest) return [name, ...rest];
  }
}

function follow(record: unknown, path: readonly string[]): unknown {
  let value = record;
  for (const name of path) value = isObject(value) ? value[name] : undefined;
  return value;
}

/** Reads the field `wanted`, or the usual time field. It looks where it last found it before it searches. */
function fieldReader(
  wanted: string | undefined,
  onFound: (name: string) => void,
): (record: JsonObject) => unknown {
  let path: string[] | undefined;
  return (record) => {
    const value = path && follow(record, path);
    if (value !== undefined) return value;
    const names = Object.keys(record);
    const name = wanted ?? names[findName(names, TIME_NAMES)];
    const found = name === undefined ? undefined : findPath(record, name);
    if (found === undefined) throw new Unreadable(noSuchField(wanted, names));
    path = found;
    onFound(path.join('.'));
    return follow(record, path);
  };
}

function parseObject(text: string): JsonObject {
  try {
    if (text.startsWith('{')) return JSON.parse(text);
  } catch (error) {
    throw new Unreadable(`it is not one whole JSON object: ${(error as Error).message}`);
  }
  throw new Unreadable('it is not a JSON object');
}

/** One JSON object a line, if this line starts one. */
export function jsonLines(sample: string, wanted: Fields): Format | undefined {
  if (START_OF_ARRAY.test(sample.trim())) {
    throw new Failure("This is a JSON array. Give one object a line, as jq -c '.[]' does");
  }
  if (!sample.trim().startsWith('{')) return undefined;
  const stamps = new TimeStamps(wanted.timeFormat);
  const fields: Format['fields'] = {};
  const reader = (part: keyof typeof fields, name: string | undefined) =>
    fieldReader(name, (found) => {
      fields[part] = found;
    });
  const timeOf = reader('time', wanted.time);
  const keyOf = wanted.key === undefined ? undefined : reader('key', wanted.key);
  const namedCost = reader('cost', typeof wanted.cost === 'string' ? wanted.cost : COST_NAME);

  function costOf(record: JsonObject): number {
    if (typeof wanted.cost === 'number') return wanted.cost;
    const hasCost = wanted.cost !== undefined || 'cost' in record || 'Cost' in record || 'COST' in record;
    return hasCost ? readCost(namedCost(record)) : 1;
  }

  function read(text: string, line: number): LoggedRequest {
    const record = parseObject(text.trim());
    const time = stamps.read(timeOf(record));
    return { time, key: keyOf ? readKey(keyOf(record)) : '', cost: costOf(record), line };
  }
  return { name: 'JSON Lines', fields, read };
}
