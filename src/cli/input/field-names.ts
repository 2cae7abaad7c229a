import { quote } from '../output/text.js';

/** Where logs usually keep the time, the least likely to mean something else first. */
const TIME_NAMES = 'timestamp time_iso8601 time_local datetime ts time msec created_at start_time date'.split(
  ' ',
);

/** Where logs usually keep the cost. */
export const COST_NAME = 'cost';

/** What nginx and W3C logs call the usual fields. Any name of a row finds the others. */
const SYNONYMS = [
  ['client', 'remoteaddr', 'cip'],
  ['forwarded', 'httpxforwardedfor', 'xforwardedfor'],
  ['user', 'remoteuser', 'csusername'],
  ['method', 'requestmethod', 'csmethod'],
  ['path', 'uri', 'csuristem'],
  ['status', 'scstatus'],
  ['bytes', 'bodybytessent', 'scbytes'],
  ['referer', 'httpreferer', 'cs(referer)'],
  ['agent', 'httpuseragent', 'cs(useragent)'],
];

const MOST_LISTED = 20;

function essence(name: string): string {
  return name.toLowerCase().replace(/[\s_@$-]/g, '');
}

/** The place in `names` of a field, or of the time if none is `wanted`; else -1. Case and punctuation may differ. */
export function findName(names: readonly string[], wanted?: string): number {
  const essences = names.map(essence);
  const synonyms = SYNONYMS.find((row) => row.includes(essence(wanted ?? ''))) ?? [];
  for (const name of wanted === undefined ? TIME_NAMES : [wanted, ...synonyms]) {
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
