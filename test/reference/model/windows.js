import { clamp, MS, max, min, nanoseconds } from './units.js';

const DAY = nanoseconds(86_400_000);
const QUARTER_HOUR = DAY / 96n;
const SLICES = 50n;

const formats = new Map();
const calendarEnds = new Map();

/** Walks forward, in ever smaller strides, for as long as the local date or month reads the same. */
function findCalendarEnd({ period, timeZone }, from) {
  if (!formats.has(timeZone)) formats.set(timeZone, new Intl.DateTimeFormat('sv', { timeZone }));
  const label = (time) =>
    formats
      .get(timeZone)
      .format(Number(time / MS))
      .slice(0, period === 'month' ? 7 : 10);
  const present = label(from);
  let last = from;
  for (const stride of [4n * DAY, DAY / 3n, DAY / 24n, QUARTER_HOUR]) {
    while (label(last + stride) === present) last += stride;
  }
  return last + QUARTER_HOUR;
}

/** The end of the fixed window that holds the time `wall`. */
export function windowEnd(rule, wall) {
  const { period, timeZone } = rule;
  if (period !== 'month' && timeZone === 'UTC') return wall - (wall % period) + period;
  const from = wall - (wall % QUARTER_HOUR);
  const question = [period, timeZone, from].join();
  if (!calendarEnds.has(question)) calendarEnds.set(question, findCalendarEnd(rule, from));
  return calendarEnds.get(question);
}

/** A fixed window. `carry` is the part of `spent` that penalties could not fit, and that the next window starts with. */
export class FixedWindow {
  spent = 0n;
  carry = 0n;
  end = 0n;

  copy() {
    return Object.assign(new FixedWindow(), this);
  }

  catchUp(rule, { wall }) {
    this.rule = rule;
    this.wall = wall;
    if (rule.capacity === 0n) this.carry = 0n;
    const presentEnd = windowEnd(rule, wall);
    while (this.end < presentEnd && this.spent > 0n) this.#startNextWindow();
    // If the clock has stepped back by one window, the later one stands.
    const stands = this.spent > 0n && this.end === windowEnd(rule, presentEnd);
    this.hasSteppedFarBack = !stands && this.spent > 0n && this.end > presentEnd;
    if (!stands) this.end = presentEnd;
    this.#addCarry(0n);
  }

  #startNextWindow() {
    this.end = windowEnd(this.rule, this.end);
    this.spent = this.carry;
    this.#addCarry(0n);
  }

  /** A quota of 0 could never pay off a carry, so it has none. */
  #addCarry(amount) {
    const overflow = this.rule.capacity === 0n ? 0n : max(this.spent - this.rule.capacity, 0n);
    this.carry = clamp(this.carry + amount, 0n, overflow);
  }

  take(amount) {
    this.spent += amount;
    this.#addCarry(amount);
    return { amount, end: this.end };
  }

  giveBack(amount) {
    this.spent = max(this.spent - amount, 0n);
    this.#addCarry(-amount);
  }

  undo({ amount, end }) {
    if (end === this.end) this.giveBack(amount);
  }

  timeUntil(most) {
    const future = this.copy();
    let start = this.wall;
    for (; future.spent > most; future.#startNextWindow()) start = future.end;
    return start - this.wall;
  }
}

/** A rolling window: the amounts that are out, oldest first, each with the time at which it returns. */
export class RollingWindow {
  entries = [];

  get spent() {
    return this.entries.reduce((total, { amount }) => total + amount, 0n);
  }

  copy() {
    return Object.assign(new RollingWindow(), this, { entries: this.entries.map((entry) => ({ ...entry })) });
  }

  catchUp(rule, { now }) {
    this.rule = rule;
    this.now = now;
    this.entries = this.entries.filter(({ returns, amount }) => returns > now && amount > 0n);
  }

  /** Takes in one slice of the window return together, a whole window after the last of them. */
  take(amount) {
    const slice = this.now / (this.rule.period / SLICES);
    const earlier = this.entries.at(-1)?.slice === slice ? this.entries.pop().amount : 0n;
    this.entries.push({ slice, returns: this.now + this.rule.period, amount: earlier + amount });
    return { amount, slice };
  }

  giveBack(amount, entries = this.entries) {
    let left = amount;
    for (const entry of entries) {
      const share = min(left, entry.amount);
      entry.amount -= share;
      left -= share;
    }
  }

  undo({ amount, slice }) {
    this.giveBack(
      amount,
      this.entries.filter((entry) => entry.slice === slice),
    );
  }

  timeUntil(most) {
    let { spent, now: time } = this;
    for (const { returns, amount } of this.entries) {
      if (spent > most) [spent, time] = [spent - amount, returns];
    }
    return time - this.now;
  }
}
