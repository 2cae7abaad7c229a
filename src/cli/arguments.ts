import { UsageError } from './errors.js';
import { quote } from './output/text.js';

/** The value of a flag that must be a number above 0. */
export function positiveNumber(flag: string, text: string | undefined): number {
  if (text === undefined) throw new UsageError(`--${flag} is required`);
  const value = Number(text);
  if (value > 0 && value < Infinity) return value;
  throw new UsageError(`--${flag} must be a number above 0; got ${quote(text)}`);
}

/** The value of a flag that counts something. */
export function wholeNumber(flag: string, text: string, most: number): number {
  const value = Number(text);
  if (Number.isInteger(value) && value >= 1 && value <= most) return value;
  throw new UsageError(`--${flag} must be a whole number from 1 to ${most}; got ${quote(text)}`);
}

/** The value of a flag that takes one of a few words. */
export function oneOf<Word extends string>(flag: string, text: string, words: readonly Word[]): Word {
  if (words.includes(text as Word)) return text as Word;
  throw new UsageError(`--${flag} must be one of ${words.join(', ')}; got ${quote(text)}`);
}
