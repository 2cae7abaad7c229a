import { type ParseArgsConfig, parseArgs } from 'node:util';
import { checkUsage, UsageError } from './errors.js';
import { quote } from './output/text.js';

/** The text of each flag that was given. A flag without a value has "true". */
export type Flags = Record<string, string | undefined>;

/** Parses a command line by the flags that its help lists, so that the two cannot differ. */
export function parseFlags(args: string[], help: string, allowPositionals = false) {
  const options: ParseArgsConfig['options'] = { help: { type: 'boolean', short: 'h' } };
  for (const [, flag, takesValue] of help.matchAll(/^ {2}--([\w-]+)( \S)?/gm)) {
    options[flag] = { type: takesValue ? 'string' : 'boolean', multiple: true };
  }
  const { values, positionals } = checkUsage(() => parseArgs({ args, options, allowPositionals }));
  const last = Object.entries(values).map(([flag, given]) => [flag, String([given].flat().at(-1))]);
  return {
    flags: Object.fromEntries(last) as Flags,
    repeated: values as Record<string, string[]>,
    positionals,
  };
}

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
