import { UsageError } from '../errors.js';
import { COST_NAME, noSuchField } from './field-names.js';
import { Unreadable } from './problems.js';
import { TimeStamps } from './time-stamps.js';
import type { Field, Layout, ReadOptions, Request } from './types.js';
import { readAddress, readCost, readKey } from './values.js';

const ADDRESS_NAME = /client|remote|forwarded|(^|\.)addr|ip($|.?addr)/i;

/** Reads requests from the lines of one log. */
export interface Format {
  name: string;
  /** The fields in use, as the log spells them. */
  fields: { time?: string; key?: string; cost?: string };
  /** The number of lines that `--where` has left out. */
  leftOut: number;
  /** Returns nothing for a line that is no request. Throws `Unreadable` or `Ambiguous`. */
  read(text: string, line: number): Request | undefined;
}

export function formatOf<Row>(layout: Layout<Row>, options: ReadOptions): Format {
  const { key, cost, proxies = 1 } = options;
  const fields: Format['fields'] = {};

  function required(name: string | undefined, part?: keyof typeof fields): Field<Row> {
    let found = false;
    const read = layout.field(name, (spelling) => {
      found = true;
      if (part) fields[part] = spelling;
    });
    if (!found && layout.allNames) throw new UsageError(`In this log, ${noSuchField(name, layout.allNames)}`);
    return (row) => {
      const value = read(row);
      if (value === undefined) throw new Unreadable(noSuchField(name, layout.namesIn(row)));
      return value;
    };
  }

  function keyReader(name: string): (row: Row) => string {
    const read = required(name, 'key');
    if (!ADDRESS_NAME.test(name)) return (row) => readKey(read(row));
    if (!/forwarded(.?for)?$/i.test(name)) return (row) => readAddress(read(row));
    const peer = layout.field('client');
    return (row) => {
      // A client can forge every entry but the last ones, which the server's own proxies added.
      const hops = String(read(row)).match(/[^\s,+]{2,}/g);
      return readAddress(hops?.at(-proxies) ?? hops?.[0] ?? peer(row) ?? '-');
    };
  }

  const stamps = new TimeStamps(options.timeFormat);
  const timeOf = required(options.time, 'time');
  const keyOf = key === undefined ? () => '' : keyReader(key);
  let costOf: Field<Row> = () => cost;
  if (typeof cost === 'string') costOf = required(cost, 'cost');
  if (cost === undefined) costOf = layout.field(COST_NAME, (name) => Object.assign(fields, { cost: name }));
  const conditions = Array.from(options.where ?? [], ([name, values]) => {
    const read = layout.sparse ? layout.field(name) : required(name);
    return (row: Row) => values.includes(String(read(row)).trim());
  });

  return {
    name: layout.name,
    fields,
    leftOut: 0,
    read(text, line) {
      const row = layout.parse(text);
      if (row === undefined) return;
      if (!conditions.every((holds) => holds(row))) return void this.leftOut++;
      const time = stamps.read(timeOf(row));
      const request = { time, key: keyOf(row), cost: readCost(costOf(row), layout), line };
      layout.check?.(row);
      return request;
    },
  };
}
