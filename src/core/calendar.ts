// Where fixed windows begin and end. Times are milliseconds since 1970.
import { outOfRange, wrongType } from './checks.js';

const DAY_MS = 86_400_000;
/** The average month of the Gregorian calendar. */
export const MONTH_MS = 30.436875 * DAY_MS;
/** No time zone is further than this from UTC. */
const WIDEST_OFFSET_MS = 16 * 3_600_000;

/** The part of a rule that places its windows. */
interface Schedule {
  readonly per: number;
  readonly calendar: { readonly unit: 'day' | 'month'; readonly timeZone: string } | undefined;
}

/** From `start` up to, but not including, `end`. */
export interface Window {
  readonly start: number;
  readonly end: number;
}

/** One time zone's days and months. Asking `Intl` takes microseconds, so recent answers are kept. */
class Zone {
  readonly name: string;
  readonly #format: Intl.DateTimeFormat;
  readonly #midnights = new Map<number, number>();

  constructor(timeZone: string) {
    this.#format = new Intl.DateTimeFormat('en-US', { timeZone });
    this.name = this.#format.resolvedOptions().timeZone;
  }

  /** The first instant of a local date, which is given as its midnight in UTC. */
  startOf(date: number): number {
    let start = this.#midnights.get(date);
    if (start === undefined) {
      if (this.#midnights.size === 1000) this.#midnights.clear();
      start = this.#search(date);
      this.#midnights.set(date, start);
    }
    return start;
  }

  /** Searching needs no special case for the zones whose clocks skip or repeat midnight. */
  #search(date: number): number {
    let [before, from] = [date - WIDEST_OFFSET_MS, date + WIDEST_OFFSET_MS];
    while (from - before > 1000) {
      const middle = before + Math.floor((from - before) / 2000) * 1000;
      const [month, day, year] = this.#format.format(middle).split('/').map(Number);
      if (Date.UTC(year, month - 1, day) >= date) from = middle;
      else before = middle;
    }
    return from;
  }
}

/** By lower-case name, since `Intl` takes any case and the names of zones are finite. */
const zones = new Map<string, Zone>();

function zoneNamed(name: string): Zone {
  let zone = zones.get(name.toLowerCase());
  if (zone === undefined) {
    zone = new Zone(name);
    zones.set(name.toLowerCase(), zone);
  }
  return zone;
}

/** Checks the `timeZone` option, and gives the zone's usual spelling. */
export function canonicalTimeZone(timeZone: unknown): string {
  const expected = "an IANA time zone, such as 'Europe/Paris'";
  if (typeof timeZone !== 'string') throw wrongType('timeZone', expected, timeZone);
  if (timeZone === 'UTC') return timeZone;
  try {
    return zoneNamed(timeZone).name;
  } catch {
    throw outOfRange('timeZone', expected, timeZone);
  }
}

/** The window that holds the time `ms`, or with `ahead` the one that many windows later. */
export function windowAt({ per, calendar }: Schedule, ms: number, ahead = 0): Window {
  if (calendar === undefined) {
    const start = (Math.floor(ms / per) + ahead) * per;
    return { start, end: start + per };
  }
  const { unit, timeZone } = calendar;
  const zone = timeZone === 'UTC' ? undefined : zoneNamed(timeZone);
  // Windows are numbered from the start of 1970.
  const startOf = (window: number): number => {
    const date = unit === 'day' ? window * DAY_MS : Date.UTC(1970, window);
    // A debt may last past the years that dates can hold. Average windows serve there.
    if (!(Math.abs(date) < 2e14)) return window * per;
    return zone === undefined ? date : zone.startOf(date);
  };
  let window = Math.floor(ms / per);
  while (startOf(window) > ms) window--;
  while (startOf(window + 1) <= ms) window++;
  return { start: startOf(window + ahead), end: startOf(window + ahead + 1) };
}
