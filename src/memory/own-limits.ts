// The limits that keys bring to `forKey`. A caller may write one anew for each call, so recent ones are kept parsed.
import { OWN_BUCKET } from '../../assembly/contract.js';
import { checkOptions } from '../core/checks.js';
import { identityOf, isQuota, LIMIT_OPTIONS, parseLimit, type Rule } from '../core/limit.js';
import type { LimitOptions } from '../core/types.js';
import { findKey } from '../kernel/keys.js';
import type { Target } from '../kernel/target.js';
import { Windows } from '../kernel/windows.js';
import { kernelForm } from './amounts.js';

/** Enough for the plans of a product, and few enough to search one by one. */
const MOST_KEPT = 16;
/** Past this many, the cache of identities starts again, so names made up on the fly cannot fill it. */
const MOST_IDENTITIES = 1000;

/** What all the limits that differ only in their amounts have in common. */
interface Identity {
  readonly id: string;
  readonly fingerprint: bigint;
  readonly windows: Windows | undefined;
}

/** A key's own limit, as the kernel takes it. */
export interface OwnLimit extends Identity {
  readonly rule: Rule;
  readonly form: number;
  readonly ratePerMs: number;
  /** A copy of what the caller wrote, and how many fields that had. */
  readonly written: LimitOptions;
  readonly fields: number;
}

function countFields(options: object): number {
  let fields = 0;
  for (const _ in options) fields++;
  return fields;
}

function isWrittenAlike(one: LimitOptions, other: LimitOptions): boolean {
  return (
    one.capacity === other.capacity &&
    one.quota === other.quota &&
    one.rate === other.rate &&
    one.per === other.per &&
    one.name === other.name &&
    one.rolling === other.rolling &&
    one.timeZone === other.timeZone &&
    one.blockMs === other.blockMs
  );
}

/** The own limits of one table. */
export class OwnLimits {
  readonly #hasher: Target;
  readonly #kept: OwnLimit[] = [];
  readonly #identities = new Map<string, Identity>();
  #nextToReplace = 0;

  constructor(hasher: Target) {
    this.#hasher = hasher;
  }

  parse(options: LimitOptions): OwnLimit {
    const kept = this.#kept;
    if (typeof options === 'object' && options !== null) {
      for (let index = 0; index < kept.length; index++) {
        // With the same values in the known fields, a misspelt option shows as one field too many.
        const own = kept[index];
        if (isWrittenAlike(options, own.written) && countFields(options) === own.fields) return own;
      }
    }
    return this.#parseAnew(options);
  }

  #parseAnew(options: LimitOptions): OwnLimit {
    checkOptions('limit', options, LIMIT_OPTIONS);
    const { capacity, quota, rate, per, name, rolling, timeZone, blockMs } = options;
    const written = { capacity, quota, rate, per, name, rolling, timeZone, blockMs } as LimitOptions;
    const rule = parseLimit(written);
    const { id, fingerprint, windows } = this.#identify(rule);
    const form = isQuota(rule) ? kernelForm(rule) : OWN_BUCKET;
    const own = {
      id,
      fingerprint,
      windows,
      rule,
      form,
      ratePerMs: rule.rate / rule.per,
      written,
      fields: countFields(options),
    };
    this.#kept[this.#nextToReplace] = own;
    this.#nextToReplace = (this.#nextToReplace + 1) % MOST_KEPT;
    return own;
  }

  #identify(rule: Rule): Identity {
    const id = identityOf(rule);
    let identity = this.#identities.get(id);
    if (identity === undefined) {
      const windows = rule.form === 'fixed' ? new Windows(rule) : undefined;
      const { kernel } = this.#hasher;
      findKey(this.#hasher, id);
      const fingerprint = (BigInt(kernel.fingerprintHigh()) << 32n) | BigInt(kernel.fingerprintLow() >>> 0);
      identity = { id, fingerprint, windows };
      if (this.#identities.size === MOST_IDENTITIES) this.#identities.clear();
      this.#identities.set(id, identity);
    }
    return identity;
  }
}
