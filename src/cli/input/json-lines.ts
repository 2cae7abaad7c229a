import { Failure } from '../errors.js';
import { COST_NAME, findName } from './field-names.js';
import { Unreadable } from './problems.js';
import { repeatCheck } from './repeats.js';
import type { Field, Layout, ReadOptions } from './types.js';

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
    const name = names[findName(names, parts.slice(0, taken).join('.'))];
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

/** The field `wanted`, or the usual time field. It looks where it last found it before it searches. */
function field(wanted?: string, onFound?: (name: string) => void): Field<JsonObject> {
  let path: string[] | undefined;
  return (record) => {
    const value = path && follow(record, path);
    if (value !== undefined) return value;
    // Most logs have no cost, and a search of every line for it would be slow.
    if (wanted === COST_NAME && !('cost' in record || 'Cost' in record || 'COST' in record)) return;
    const names = Object.keys(record);
    const name = wanted ?? names[findName(names)];
    const found = name === undefined ? undefined : findPath(record, name);
    if (found === undefined) return;
    path = found;
    onFound?.(path.join('.'));
    return follow(record, path);
  };
}

function parse(line: string): JsonObject {
  const text = line.trim();
  try {
    if (text.startsWith('{')) return JSON.parse(text);
  } catch (error) {
    throw new Unreadable(`it is not one whole JSON object: ${(error as Error).message}`);
  }
  throw new Unreadable('it is not a JSON object');
}

/** One JSON object a line, if this line starts one. */
export function jsonLines(sample: string, options: ReadOptions): Layout<JsonObject> | undefined {
  if (START_OF_ARRAY.test(sample.trim())) {
    throw new Failure("This is a JSON array. Give one object a line, as jq -c '.[]' does");
  }
  if (!sample.trim().startsWith('{')) return undefined;
  const check = options.where?.has('msg') ? undefined : repeatCheck();
  return { name: 'JSON Lines', parse, field, namesIn: Object.keys, sparse: true, check };
}
