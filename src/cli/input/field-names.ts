import { quote } from '../output/text.js';

/** Where logs usually keep the time, the least likely to mean something else first. */
export const TIME_NAMES = [
  'timestamp',
  'time_iso8601',
  'time_local',
  'datetime',
  'ts',
  'time',
  'msec',
  'created_at',
  'start_time',
  'date',
];

/** Where logs usually keep the cost. */
export const COST_NAME = 'cost';

const MOST_LISTED = 20;

function essence(name: string): string {
  return name.toLowerCase().replace(/[\s_@-]/g, '');
}

/** The place in `names` of the first of `wanted` that is there, or -1. Case, spaces, `_`, `-` and `@` may differ. */
export function findName(names: readonly string[], wanted: readonly string[]): number {
  const essences = names.map(essence);
  for (const name of wanted) {
    const place = names.includes(name) ? names.indexOf(name) : essences.indexOf(essence(name));
    if (place >= 0) return place;
  }
  return -1;
}

/** Says that a field is missing, and which there are. With no `name`, it is the time's. */
export function noSuchField(name: string | undefined, names: readonly string[]): string {
  const missing = name === undefined ? 'time field (name it with --time)' : `field ${quote(name)}`;
  const listed = names.slice(0, MOST_LISTED).map((each) => quote(each));
  return `there is no ${missing} among ${listed.join(', ') || 'no fields'}${names.length > MOST_LISTED ? '…' : ''}`;
}
