// Each form of limit, as the script is told of it and as its readings are understood.
import { type Window, windowAt } from '../core/calendar.js';
import { identityOf, type Rule } from '../core/limit.js';
import { stepsPerToken } from '../core/steps.js';
import { FRACTION_UNITS, TABLE_BUCKET_ID } from './generated/script.js';
import { entryId } from './names.js';
import type { Reading } from './reading.js';
import { type Moment, microseconds, Scale } from './scale.js';

/** Quotas and own limits count in millionths of a token, unless that is more steps than a double holds exactly. */
function fineSteps({ capacity }: Rule): number {
  let steps = 1e6;
  while (capacity * steps > 1e15) steps /= 10;
  return steps;
}

export abstract class BucketScale extends Scale {
  free({ amount }: Reading): number {
    return amount;
  }

  usUntilFits({ amount, detail, third: frozenUs }: Reading, steps: number): number {
    if (steps <= amount) return 0;
    return Math.max(frozenUs + (steps - amount - detail / FRACTION_UNITS) / this.slope, 0);
  }

  usUntilFull(reading: Reading): number {
    return this.usUntilFits(reading, this.capacity);
  }

  describeTake({ amount, detail, nowUs }: Reading, stepsEach: number): string {
    return `"at":${nowUs},"spent":${(this.capacity - amount - detail / FRACTION_UNITS) * stepsEach}`;
  }
}

export class TableBucketScale extends BucketScale {
  /** When this instance took the limit up. */
  readonly #since = performance.now();
  readonly #amounts: string;
  readonly #block: string;

  constructor(rule: Rule) {
    super(rule, stepsPerToken(rule), 'table-bucket', TABLE_BUCKET_ID);
    this.#amounts = `${this.exponent},${this.capacity},${this.slope}`;
    this.#block = microseconds(rule.blockMs);
  }

  describe(moment: Moment): string {
    return `${this.fields},"slope":${this.slope},"age":${this.#ageUs(moment)}`;
  }

  /** The limit's numbers in a group of plain takes. */
  describePlainly(moment: Moment): string {
    return `${this.#amounts},${this.#ageUs(moment)},${this.#block}`;
  }

  #ageUs({ localMs }: Moment): number {
    return Math.ceil((localMs - this.#since) * 1000);
  }
}

class OwnBucketScale extends BucketScale {
  readonly #text: string;

  /** The script needs the `table`'s limit to tell under which limit 0.1 wrote a value. */
  constructor(rule: Rule, id: number, table: Scale) {
    super(rule, fineSteps(rule), 'own-bucket', id);
    const { exponent, capacity, slope } = table;
    const tableLimit = table instanceof TableBucketScale && { exponent, capacity, slope };
    this.#text = `${this.fields},"slope":${this.slope},"table":${JSON.stringify(tableLimit)}`;
  }

  describe(): string {
    return this.#text;
  }
}

abstract class QuotaScale extends Scale {
  constructor(rule: Rule, id: number) {
    super(rule, fineSteps(rule), `${rule.form}-window`, id);
  }

  describe(_: Moment): string {
    return `${this.fields},"per":${microseconds(this.rule.per)}`;
  }

  free({ amount: spent }: Reading): number {
    return this.capacity - spent;
  }

  /** A take is known by the time at which its tokens are due back. */
  describeTake({ detail, nowUs }: Reading): string {
    return `"at":${nowUs + detail}`;
  }
}

class FixedScale extends QuotaScale {
  #calendar: { readonly present: Window; readonly edges: string } | undefined;

  override describe(moment: Moment): string {
    const text = super.describe(moment);
    return this.rule.calendar === undefined
      ? text
      : `${text},"edges":[${this.#edgesAround(moment.serverMs)}]`;
  }

  usUntilFits(reading: Reading, steps: number): number {
    const { amount: spent, third: carry } = reading;
    if (spent + steps <= this.capacity) return 0;
    return this.#usUntilWindow(reading, Math.max(Math.ceil((carry + steps) / this.capacity), 1));
  }

  usUntilFull(reading: Reading): number {
    const { amount: spent, third: carry } = reading;
    if (carry > 0) return this.#usUntilWindow(reading, Math.ceil(carry / this.capacity) + 1);
    return spent === 0 ? 0 : reading.detail;
  }

  /** The time until the window begins that is `ahead` of the reading's. */
  #usUntilWindow({ detail, nowUs }: Reading, ahead: number): number {
    if (ahead === 1) return detail;
    const endMs = (nowUs + detail) / 1000;
    return detail + (windowAt(this.rule, endMs, ahead - 1).start - endMs) * 1000;
  }

  /** Enough edges for the script to find its own window, if its clock is within a window of `ms`. */
  #edgesAround(ms: number): string {
    const known = this.#calendar;
    if (known !== undefined && ms >= known.present.start && ms < known.present.end) return known.edges;
    const edges = [-1, 0, 1, 2, 3].map((ahead) => windowAt(this.rule, ms, ahead).start * 1000).join();
    this.#calendar = { present: windowAt(this.rule, ms), edges };
    return edges;
  }
}

/** Only the script has a rolling window's log, so it works out the times. */
class RollingScale extends QuotaScale {
  usUntilFits({ third }: Reading): number {
    return third;
  }

  usUntilFull({ detail }: Reading): number {
    return detail;
  }

  override usUntilMore({ fourth }: Reading): number {
    return fourth;
  }
}

function quotaScale(rule: Rule, id: number): Scale {
  return rule.form === 'fixed' ? new FixedScale(rule, id) : new RollingScale(rule, id);
}

export function tableScale(rule: Rule): Scale {
  if (rule.form === 'bucket') return new TableBucketScale(rule);
  return quotaScale(rule, entryId(`table ${identityOf({ ...rule, name: undefined })}`));
}

export function ownScale(rule: Rule, table: Scale): Scale {
  const id = entryId(identityOf(rule));
  return rule.form === 'bucket' ? new OwnBucketScale(rule, id, table) : quotaScale(rule, id);
}
