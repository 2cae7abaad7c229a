import { quote } from '../output/text.js';
import { DAY, HOUR, MILLISECOND, MINUTE, SECOND } from '../time-units.js';
import { Dates } from './dates.js';
import { Unreadable } from './problems.js';
import type { TimeFormat } from './types.js';
import { readNumber } from './values.js';

/** A Unix time since 1973 shows its unit by its size. */
const UNITS = [
  { name: 'ns', least: 1e17, length: 1e-3 },
  { name: 'us', least: 1e14, length: 1 },
  { name: 'ms', least: 1e11, length: MILLISECOND },
  { name: 's', least: 1e8, length: SECOND },
];
const END_OF_TIME = Date.UTC(2100, 0) * MILLISECOND;
const SERIAL_OF_1970 = 25_569;
/** How a spreadsheet saves a long number that it shows shortened. */
const SHORTENED_NUMBER = /^\d[.,]\d{1,5}E\+\d\d$/;

const MAX_STAMP_LENGTH = 100;
const STAMP =
  /^(?<head>(?<date>.+?\d)(?:T|:|[\s,@_]+)(?<hour>\d\d?):(?<minute>[0-5]\d):)(?<seconds>[0-6]\d(?:[.,]\d+)?)(?<tail>\s*(?<half>[ap]m)?\s*(?<zone>.*))$/i;
const ZONE = /^(?:Z|UTC|GMT)?(?:(?<sign>[+-])(?<hours>[01]?\d)(?::?(?<minutes>[0-5]\d))?(?: [\w ()]+)?)?$/i;
const ZERO = 48;

/** The seconds and their fraction in `text` from `start` to `end`, as microseconds; else `NaN`. */
function readSeconds(text: string, start: number, end: number): number {
  let micros = 0;
  let place = 10 * SECOND;
  for (let at = start; at < end; at++) {
    if (at === start + 2 && (text[at] === '.' || text[at] === ',')) continue;
    const digit = text.charCodeAt(at) - ZERO;
    if (digit < 0 || digit > 9 || at === start + 2) return NaN;
    if (place >= 1) micros += digit * place;
    place /= 10;
  }
  // Second 60 is a leap second.
  return (end - start === 2 || end - start > 3) && micros < 61 * SECOND ? micros : NaN;
}

function readOffset(zone: string): number {
  const parts = ZONE.exec(zone)?.groups;
  if (!parts) throw new Unreadable(`the time zone ${quote(zone)} is not Z, UTC or an offset such as +01:00`);
  const { sign, hours = 0, minutes = 0 } = parts;
  return (sign === '-' ? -1 : 1) * (Number(hours) * HOUR + Number(minutes) * MINUTE);
}

function notATime(value: unknown): Unreadable {
  return new Unreadable(`the time ${quote(value)} is not a date and time with seconds, or a Unix time`);
}

/** Reads the time stamps of one log, as microseconds since 1970. One with no zone is in UTC. */
export class TimeStamps {
  readonly #dates: Dates;
  // Most stamps differ from the last only in their seconds, so the text on each side of those is kept.
  #head = '';
  #tail = '';
  #minute = NaN;

  constructor(private readonly format?: TimeFormat) {
    this.#dates = new Dates(format === 'dmy' || format === 'mdy' ? format : undefined);
  }

  read(value: unknown): number {
    const time = this.#parse(value);
    if (time >= 0 && time < END_OF_TIME) return time;
    throw new Unreadable(`the time ${quote(value)} is not between 1970 and 2100`);
  }

  #parse(value: unknown): number {
    if (typeof value === 'number') return this.#fromNumber(value);
    if (typeof value !== 'string' || value.length > MAX_STAMP_LENGTH) throw notATime(value);
    // On a slice of a line, indexOf is much faster than startsWith.
    if (this.#head !== '' && value.indexOf(this.#head) === 0 && value.endsWith(this.#tail)) {
      const time = this.#minute + readSeconds(value, this.#head.length, value.length - this.#tail.length);
      if (!Number.isNaN(time)) return time;
    }
    const text = value.trim();
    if (text.includes(':')) return this.#fromText(text);
    if (SHORTENED_NUMBER.test(text)) throw new Unreadable(`the time ${quote(text)} has lost its last digits`);
    const number = readNumber(text);
    if (Number.isNaN(number)) throw notATime(text);
    return this.#fromNumber(number);
  }

  #fromNumber(value: number): number {
    if (!(value >= 0 && value < Infinity)) throw notATime(value);
    if (this.format === 'serial') {
      return Math.round(((value - SERIAL_OF_1970) * DAY) / MILLISECOND) * MILLISECOND;
    }
    const unit = UNITS.find(({ name }) => name === this.format) ?? UNITS.find(({ least }) => value >= least);
    if (unit) return Math.round(value * unit.length);
    throw new Unreadable(
      `the time ${value} is too small for a Unix time. If it counts from the start, add --time-format s or ms; ` +
        'if it is a spreadsheet date, add --time-format serial',
    );
  }

  #fromText(text: string): number {
    const parts = STAMP.exec(text)?.groups;
    if (!parts) throw notATime(text);
    const { head, date, minute, seconds, tail, half, zone } = parts;
    let hour = Number(parts.hour);
    const midnight = this.#dates.read(date);
    const micros = readSeconds(seconds, 0, seconds.length);
    if (midnight === undefined || hour > (half ? 12 : 23) || Number.isNaN(micros)) throw notATime(text);
    if (half) hour = (hour % 12) + (half.toLowerCase() === 'pm' ? 12 : 0);
    this.#minute = midnight + hour * HOUR + Number(minute) * MINUTE - readOffset(zone);
    this.#head = head;
    this.#tail = tail;
    return this.#minute + micros;
  }
}
