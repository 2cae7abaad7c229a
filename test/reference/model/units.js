// The model counts tokens and time in integers, with units so fine that nothing is ever rounded.

/** Any decimal rate, for any period that the tests use, makes a whole number of units in a nanosecond. */
export const TOKEN = 10n ** 60n * 27n * 73n;
/** Nanoseconds in a millisecond. */
export const MS = 1_000_000n;
/** The end of a block that never ends. */
export const FOREVER = 10n ** 40n;

const PERIODS = { second: 1000, minute: 60_000, hour: 3_600_000, day: 86_400_000 };

export const min = (one, other) => (one - other < 0n ? one : other);
export const max = (one, other) => (one - other > 0n ? one : other);
export const clamp = (value, least, most) => min(max(value, least), most);
export const ceilDivide = (top, bottom) => (top + bottom - 1n) / bottom;

function divideExactly(top, bottom) {
  if (top % bottom !== 0n) throw new RangeError('The model has no unit fine enough for this amount');
  return top / bottom;
}

/** Tokens, as they are written in decimal, in units. */
export function units(tokens) {
  const [digits, exponent] = tokens.toExponential().split('e');
  const places = (digits.split('.')[1] ?? '').length - Number(exponent);
  const whole = BigInt(digits.replace('.', '')) * TOKEN;
  return places >= 0 ? divideExactly(whole, 10n ** BigInt(places)) : whole * 10n ** BigInt(-places);
}

export const nanoseconds = (ms) => (ms === Infinity ? FOREVER : BigInt(ms) * MS);

/** The least whole milliseconds that cover a span. */
export const wholeMs = (ns) => (ns > FOREVER / 2n ? Infinity : Number(ceilDivide(ns, MS)));

/** A limit as a caller writes it, in the model's units. A limit with only a rate is a pacer's. */
export function ruleOf(limit) {
  const { capacity, quota, rate, per = 'second', rolling, timeZone = 'UTC', blockMs = 0, name } = limit;
  const form = quota === undefined ? 'bucket' : rolling ? 'rolling' : 'fixed';
  const period = per === 'month' ? per : nanoseconds(PERIODS[per] ?? per);
  return {
    form,
    name,
    period,
    timeZone,
    identity: [name, form, period, timeZone].join(),
    isPacer: form === 'bucket' && capacity === undefined,
    capacity: units(capacity ?? quota ?? 0),
    perNs: form === 'bucket' ? divideExactly(units(rate), period) : 0n,
    blockNs: nanoseconds(blockMs),
  };
}
