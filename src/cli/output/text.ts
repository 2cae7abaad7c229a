/** Control codes, line breaks, and the marks that hide text or turn its direction. */
const UNPRINTABLE = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}\u200b\ufeff]/gu;

/** Text that a terminal shows and does not obey. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (code) => `\\u${code.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Printable text, cut to about `most` characters. */
export function excerpt(text: string, most: number): string {
  const shown = [...printable(text.slice(0, 2 * most + 1))];
  return shown.length > most ? `${shown.slice(0, most - 1).join('')}…` : shown.join('');
}

/** A value from the user or the log, as a message shows it. */
export function quote(value: unknown): string {
  if (typeof value === 'string') return `"${excerpt(value, 60)}"`;
  return typeof value === 'object' && value !== null ? '{…}' : String(value);
}

/** JSON that is as safe on a terminal as it is in a file. */
export function toJson(value: unknown): string {
  return JSON.stringify(value, null, 2).split('\n').map(printable).join('\n');
}

/** A number with separators, and with at least three digits of a fraction below 1. */
export function count(value: number): string {
  return value.toLocaleString(
    'en-US',
    value < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 },
  );
}

/** A number and its noun. */
export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? '' : 's'}`;
}

/** A share that is never rounded to none or all. */
export function percent(part: number, whole: number): string {
  const share = (100 * part) / whole;
  if (share > 0 && share < 0.1) return '<0.1%';
  return share < 100 && share > 99.9 ? '>99.9%' : `${share.toFixed(1)}%`;
}

/** Indented rows. `alignment` has an `l` or `r` for each column. */
export function table(rows: readonly (readonly string[])[], alignment: string): string {
  const widths = Array.from(alignment, (_, column) =>
    Math.max(...rows.map((row) => row[column]?.length ?? 0)),
  );
  const pad = (cell: string, column: number): string =>
    alignment[column] === 'r' ? cell.padStart(widths[column]) : cell.padEnd(widths[column]);
  return rows.map((row) => `  ${row.map(pad).join('  ')}`.trimEnd()).join('\n');
}
