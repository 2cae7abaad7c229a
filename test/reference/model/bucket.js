import { ceilDivide, clamp, max, min } from './units.js';

/** The textbook token bucket. `spent` is how far it is short of full, and is above the capacity in debt. */
export class Bucket {
  spent = 0n;
  /** What a lower capacity has cut off from `spent`. */
  cutOff = 0n;

  constructor(rule, { now }) {
    this.rule = rule;
    this.now = now;
    this.refillsFrom = now;
  }

  get isPaused() {
    return this.refillsFrom > this.now;
  }

  copy() {
    return Object.assign(new Bucket(this.rule, this), this);
  }

  /** Refills at the rate that it has had, and then takes on `rule` as a key's own limit does. */
  catchUp(rule, { now }) {
    this.now = now;
    if (!this.isPaused) {
      this.giveBack((now - this.refillsFrom) * this.rule.perNs);
      this.refillsFrom = now;
    }
    const most = rule.capacity + max(this.spent - this.rule.capacity, 0n);
    const owed = this.spent + this.cutOff;
    this.spent = this.isPaused ? most : min(rule.capacity > this.rule.capacity ? owed : this.spent, most);
    this.cutOff = max(owed - this.spent, 0n);
    this.rule = rule;
  }

  /** Unlike new amounts for an own limit, `reconfigure` keeps the tokens held. */
  reconfigure(rule) {
    this.spent = max(rule.capacity - (this.rule.capacity - this.spent), 0n);
    this.rule = rule;
  }

  /** Returns what `undo` needs. */
  take(amount) {
    this.spent += amount;
    return { amount, at: this.now, spentAfter: this.spent };
  }

  /** A take that is to be used only at `due`. Tokens that would overflow before then do not pay for it. */
  book(amount, due) {
    this.spent = max(this.spent, (due - this.refillsFrom) * this.rule.perNs);
    return this.take(amount);
  }

  giveBack(amount) {
    this.spent = max(this.spent - amount, this.isPaused ? this.rule.capacity : 0n);
    if (this.spent === 0n) this.cutOff = 0n;
  }

  undo({ amount, at, spentAfter }, isLate) {
    const refilled = (this.now - at) * this.rule.perNs;
    const expected = spentAfter - refilled;
    const isLastTake = expected > this.rule.capacity ? this.spent <= expected : this.spent === expected;
    if (isLate || isLastTake) this.giveBack(clamp(spentAfter - refilled, 0n, amount));
    else if (this.spent <= this.rule.capacity) this.giveBack(clamp(amount - refilled, 0n, amount));
  }

  pause(until) {
    this.spent = max(this.spent, this.rule.capacity);
    this.refillsFrom = max(this.refillsFrom, until);
  }

  endPause() {
    this.refillsFrom = this.now;
    this.giveBack(this.spent);
  }

  /** The time until no more than `most` is spent. */
  timeUntil(most) {
    if (this.spent <= most) return 0n;
    return this.refillsFrom - this.now + ceilDivide(this.spent - most, this.rule.perNs);
  }
}
