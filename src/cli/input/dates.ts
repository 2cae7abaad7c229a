import { quote } from '../output/text.js';
import { MILLISECOND } from '../time-units.js';
import { Ambiguous } from './problems.js';

/** Whether the day or the month comes first in a date such as 01/02/2024. */
export type DateOrder = 'dmy' | 'mdy';

const MONTHS = 'january february march april may june july august september october november december'.split(
  ' ',
);
const WEEKDAY = /^\s*(mon|tue|wed|thu|fri|sat|sun)[a-z]*/;

/** Midnight UTC on a date, if it is in the calendar. */
function midnight(year: string, month: string, day: string): number | undefined {
  const index = month.length < 3 ? Number(month) - 1 : MONTHS.findIndex((name) => name.startsWith(month));
  const date = new Date(Date.UTC(Number(year.padStart(4, '20')), index, Number(day)));
  const exists =
    /^(\d\d){1,2}$/.test(year) && date.getUTCMonth() === index && date.getUTCDate() === Number(day);
  return exists ? date.getTime() * MILLISECOND : undefined;
}

/** Reads the dates of one log. The first that can only be read one way settles the order of day and month. */
export class Dates {
  constructor(private order?: DateOrder) {}

  /** The start of the day in UTC, or nothing if the text is no date. */
  read(text: string): number | undefined {
    const words = text
      .toLowerCase()
      .replace(WEEKDAY, '')
      .match(/[^\s/.,@-]+/g);
    if (words?.length !== 3) return undefined;
    const [first, second, third] = words;
    if (/^\d{4}$/.test(first)) return midnight(first, second, third);
    const dmy = midnight(third, second, first);
    const mdy = midnight(third, first, second);
    if (/[a-z]/.test(first + second)) return dmy ?? mdy;
    // In 24-03-15 the year may as well be first.
    if (third.length === 2 && text.includes('-')) return undefined;
    if (this.order === undefined && dmy !== mdy) {
      // Those who write dates with dots put the day first.
      if (dmy !== undefined && mdy !== undefined && !text.includes('.')) {
        throw new Ambiguous(
          `the date ${quote(text.trim())} may have the day or the month first. Add --time-format dmy or --time-format mdy`,
        );
      }
      this.order = dmy === undefined ? 'mdy' : 'dmy';
    }
    return this.order === 'mdy' ? mdy : dmy;
  }
}
