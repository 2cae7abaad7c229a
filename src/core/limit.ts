// Checking a limit as a caller writes it, and turning it into a `Rule`.
import { canonicalTimeZone, MONTH_MS } from './calendar.js';
import { badNumber, checkBlock, checkOptions, outOfRange, show, wrongType } from './checks.js';
import type { Limit, LimitOptions, LimitUpdate } from './types.js';

/** A pacer is not among the forms that a caller writes: only the `Pacer` class has it. */
export type Form = 'bucket' | 'fixed' | 'rolling' | 'pacer';

/** A checked limit, with all its defaults filled in. */
export interface Rule extends Limit {
  readonly form: Form;
  /** Set if the windows follow a calendar: for a month, and for a day in a zone other than UTC. */
  readonly calendar: { readonly unit: 'day' | 'month'; readonly timeZone: string } | undefined;
  /** 0 if a refusal starts no block. */
  readonly blockMs: number;
  readonly name: string | undefined;
}

export const LIMIT_OPTIONS = [
  'capacity',
  'rate',
  'per',
  'quota',
  'rolling',
  'timeZone',
  'blockMs',
  'name',
] as const;

export const MAX_CAPACITY = 1e12;
export const MAX_PER_SECOND = 1e10;
/** Lets a value that is at a bound in decimal pass, though its binary form is a hair beyond. */
export const ROUNDING_SLACK = 1 + 1e-14;

const DAY_MS = 86_400_000;
const PERIODS = new Map<unknown, number>([
  ['second', 1000],
  ['minute', 60_000],
  ['hour', 3_600_000],
  ['day', DAY_MS],
]);
const MIN_PER_SECOND = 1 / (366 * 86_400);
const LONGEST_WINDOW_MS = 1e12;

type Fields = { [Field in (typeof LIMIT_OPTIONS)[number]]?: unknown };

export function perSecond({ rate, per }: Pick<Limit, 'rate' | 'per'>): number {
  return (rate * 1000) / per;
}

export function isQuota({ form }: Rule): boolean {
  return form === 'fixed' || form === 'rolling';
}

function badPeriod(per: unknown, expected: string): Error {
  return (typeof per === 'string' || typeof per === 'number' ? outOfRange : wrongType)('per', expected, per);
}

function parseBucket(fields: Fields, blockMs: number, name: string | undefined): Rule {
  const { capacity, rate, per: period = 1000 } = fields;
  const quotaOnly =
    fields.rolling !== undefined ? 'rolling' : fields.timeZone !== undefined ? 'timeZone' : undefined;
  if (quotaOnly !== undefined || period === 'month') {
    throw new TypeError(`${quotaOnly ?? "per: 'month'"} needs quota in place of capacity and rate`);
  }
  if (!(typeof capacity === 'number' && capacity > 0 && capacity <= MAX_CAPACITY)) {
    throw badNumber('capacity', 'above 0 and at most 1e12', capacity);
  }
  const per = typeof period === 'number' && period >= 1e-6 && period <= 1e15 ? period : PERIODS.get(period);
  if (per === undefined) {
    throw badPeriod(period, "'second', 'minute', 'hour', 'day', or milliseconds from 1e-6 to 1e15");
  }
  const speed = typeof rate === 'number' ? perSecond({ rate, per }) : NaN;
  if (!(speed >= MIN_PER_SECOND / ROUNDING_SLACK && speed <= MAX_PER_SECOND * ROUNDING_SLACK)) {
    throw badNumber('rate', `from 1 a year to 1e10 a second, with per at ${per} ms`, rate);
  }
  return { form: 'bucket', capacity, rate: rate as number, per, calendar: undefined, blockMs, name };
}

function parseWindow(period: unknown): number {
  if (period === 'month') return MONTH_MS;
  if (period === undefined) throw new TypeError("quota needs per, the length of its window, such as 'day'");
  const isLength = typeof period === 'number' && Number.isInteger(period);
  const per = isLength && period >= 1 && period <= LONGEST_WINDOW_MS ? period : PERIODS.get(period);
  if (per !== undefined) return per;
  throw badPeriod(period, "'second', 'minute', 'hour', 'day', 'month', or whole milliseconds from 1 to 1e12");
}

function parseQuota(fields: Fields, blockMs: number, name: string | undefined): Rule {
  const { quota, per: period, rolling = false, timeZone } = fields;
  if (fields.capacity !== undefined || fields.rate !== undefined) {
    const extra = fields.rate === undefined ? 'capacity' : 'rate';
    throw new TypeError(`quota cannot be set beside ${extra}: give quota and per, or capacity and rate`);
  }
  if (!(typeof quota === 'number' && quota >= 0 && quota <= MAX_CAPACITY)) {
    throw badNumber('quota', 'from 0 to 1e12', quota);
  }
  if (typeof rolling !== 'boolean') throw wrongType('rolling', 'true or false', rolling);
  const per = parseWindow(period);
  const unit = period === 'month' ? 'month' : per === DAY_MS ? 'day' : undefined;
  if (rolling && unit === 'month') {
    throw new RangeError(
      "A rolling window cannot be a 'month', since months differ in length. Give per in ms",
    );
  }
  if (timeZone !== undefined && (rolling || unit === undefined)) {
    throw new TypeError("timeZone is only for a fixed window whose per is 'day' or 'month'");
  }
  const zone = timeZone === undefined ? 'UTC' : canonicalTimeZone(timeZone);
  const calendar: Rule['calendar'] =
    unit && (unit === 'month' || zone !== 'UTC') ? { unit, timeZone: zone } : undefined;
  return { form: rolling ? 'rolling' : 'fixed', capacity: quota, rate: quota, per, calendar, blockMs, name };
}

/** Checks the fields of a limit. Other keys of `options` are the caller's to check. */
export function parseLimit(options: LimitOptions): Rule {
  const { blockMs = 0, name } = options;
  if (name !== undefined && typeof name !== 'string') throw wrongType('name', 'a string', name);
  if (name === '') throw outOfRange('name', 'at least one character', name);
  const parse = options.quota === undefined ? parseBucket : parseQuota;
  return parse(options, checkBlock('blockMs', blockMs), name);
}

/** A rule as a caller would write it, so that `parseLimit` gives the rule again. */
export function optionsOf({ form, capacity, rate, per, calendar, blockMs, name }: Rule): LimitOptions {
  if (form === 'pacer') return { capacity: 1, rate, per, name };
  if (form === 'bucket') return { capacity, rate, per, blockMs, name };
  const period = calendar?.unit ?? per;
  return {
    quota: capacity,
    per: period,
    rolling: form === 'rolling',
    timeZone: calendar?.timeZone,
    blockMs,
    name,
  };
}

/** Tells a key's own limits apart: by name, form, period and time zone, and not by amounts. It is stored. */
export function identityOf({ form, per, calendar, name }: Rule): string {
  return `${form} ${calendar === undefined ? per : `${calendar.unit}@${calendar.timeZone}`} ${name ?? ''}`;
}

export function sameAmounts(one: Rule, other: Rule): boolean {
  return (
    one.capacity === other.capacity &&
    one.rate === other.rate &&
    one.per === other.per &&
    one.blockMs === other.blockMs
  );
}

/** The rule that a `reconfigure` call asks for. A whole limit may be given, if it has the same form. */
export function changeLimit(before: Rule, change: LimitUpdate): Rule {
  checkOptions('the limit', change, LIMIT_OPTIONS);
  const given: Fields = Object.fromEntries(Object.entries(change).filter(([, value]) => value !== undefined));
  if (isQuota(before) ? 'capacity' in given || 'rate' in given : 'quota' in given) {
    throw new TypeError(
      `reconfigure cannot change the form of a limit, and this one is ${describeLimit(before)}`,
    );
  }
  const after = parseLimit({ ...optionsOf(before), ...given } as LimitOptions);
  if (before.form === 'pacer') return { ...before, rate: after.rate, per: after.per };
  if (after.name !== before.name) throw new TypeError('reconfigure cannot change the name of a limit');
  if (isQuota(before) && identityOf(after) !== identityOf(before)) {
    throw new RangeError(
      `reconfigure cannot change a quota's per, timeZone or form, and this one is ${describeLimit(before)}`,
    );
  }
  return after;
}

/** A limit in words, for `toString`, warnings and errors. */
export function describeLimit({ form, capacity, rate, per, calendar, blockMs }: Rule): string {
  const block = blockMs === 0 ? '' : `, blockMs: ${blockMs}`;
  if (form === 'pacer') return `rate: ${rate} per ${per} ms`;
  if (form === 'bucket') return `capacity: ${capacity}, rate: ${rate} per ${per} ms${block}`;
  const window = calendar === undefined ? `${per} ms` : `${calendar.unit} in ${show(calendar.timeZone)}`;
  return `quota: ${capacity} per ${window}${form === 'rolling' ? ', rolling' : ''}${block}`;
}
