import fecha from 'fecha';
import { quote } from '../output/text.js';
import { MILLISECOND } from '../time-units.js';
import { Ambiguous } from './problems.js';

/** Whether the day or the month comes first in a date such as 01/02/2024. */
export type DateOrder = 'dmy' | 'mdy';

const CLEAR_PATTERNS = ['D MMM YYYY', 'YYYY M D', 'MMM D YYYY', 'D MMMM YYYY', 'MMMM D YYYY', 'D MMM YY'];
const WEEKDAY = /^(mon|tue|wed|thu|fri|sat|sun)[a-z]* /i;

/** Midnight UTC on the date, if it fits a pattern and is in the calendar. */
function midnight(words: string, patterns: readonly string[]): number | undefined {
  for (const pattern of patterns) {
    // The brackets make the pattern match the whole text. Only a local date is checked against the calendar.
    const date = fecha.parse(`<${words} 12>`, `<${pattern} HH>`);
    if (date) return Date.UTC(date.getFullYear(), date.getMonth(), date.getDate()) * MILLISECOND;
  }
}

/** Reads the dates of one log. The first that can only be read one way settles the order of day and month. */
export class Dates {
  #order: DateOrder | undefined;
  #lastText = '';
  #lastMidnight: number | undefined;

  constructor(order?: DateOrder) {
    this.#order = order;
  }

  /** The start of the day in UTC, or nothing if the text is no date. */
  read(text: string): number | undefined {
    if (text !== this.#lastText) {
      this.#lastMidnight = this.#parse(text);
      this.#lastText = text;
    }
    return this.#lastMidnight;
  }

  #parse(text: string): number | undefined {
    const words = text
      .replace(/[\s/.,@-]+/g, ' ')
      .trim()
      .replace(WEEKDAY, '');
    const clear = midnight(words, CLEAR_PATTERNS);
    if (clear !== undefined) return clear;

    // In 24-03-15 the year may as well be first.
    const years = text.includes('-') ? ['YYYY'] : ['YYYY', 'YY'];
    const [dmy, mdy] = ['D M', 'M D'].map((order) =>
      midnight(
        words,
        years.map((year) => `${order} ${year}`),
      ),
    );
    if (this.#order === undefined && dmy !== mdy) {
      // Those who write dates with dots put the day first.
      if (dmy !== undefined && mdy !== undefined && !text.includes('.')) {
        throw new Ambiguous(
          `the date ${quote(text.trim())} may have the day or the month first. Add --time-format dmy or --time-format mdy`,
        );
      }
      this.#order = dmy === undefined ? 'mdy' : 'dmy';
    }
    return this.#order === 'mdy' ? mdy : dmy;
  }
}
