import { DAY, HOUR, MILLISECOND, MINUTE, SECOND, YEAR } from '../time-units.js';
import { count, plural } from './text.js';

const UNITS = [
  ['day', DAY],
  ['hour', HOUR],
  ['minute', MINUTE],
  ['second', SECOND],
] as const;

/** Whether a time counts from the start of its log, as no log is from 1970. */
export function isElapsed(time: number): boolean {
  return time >= 0 && time < YEAR;
}

/** A time in ISO 8601. */
export function isoTime(time: number): string {
  return new Date(Math.floor(time / MILLISECOND)).toISOString();
}

/** A time to the second, in UTC. */
export function moment(time: number): string {
  return isElapsed(time)
    ? `${count(time / SECOND)} s`
    : isoTime(time).slice(0, -'.000Z'.length).replace('T', ' ');
}

/** A time on an axis that covers `span` in columns of `step`: only the parts that tell ticks apart. */
export function tickLabel(time: number, step: number, span: number): string {
  const text = moment(time);
  if (isElapsed(time)) return text;
  if (step >= DAY) return text.slice(0, 10);
  if (span > DAY) return text.slice(5, 16);
  if (step >= MINUTE) return text.slice(11, 16);
  return step >= SECOND ? text.slice(11) : isoTime(time).slice(11, 22);
}

/** A length of time in its largest whole unit, to follow "per": "minute", "5 seconds", "250 ms". */
export function period(length: number): string {
  const unit = UNITS.find(([, size]) => length % size === 0);
  if (unit === undefined) return `${count(length / MILLISECOND)} ms`;
  return length === unit[1] ? unit[0] : plural(length / unit[1], unit[0]);
}
