// A rule as a header holds it, and whether a file can take another in its place.
import { identityOf, optionsOf, parseLimit, type Rule, sameAmounts } from '../core/limit.js';
import type { LimitOptions } from '../core/types.js';
import { amountsOf } from '../memory/amounts.js';
import type { Settings } from '../memory/options.js';
import type { Header, StoredLimit } from './header.js';

/** A name only labels a limit, so processes that give different names still share it. */
export function storedLimit(rule: Rule): StoredLimit {
  return { ...optionsOf(rule), name: undefined };
}

/** The rule that the last opener gave. */
export function givenRule({ kind, limit }: Header): Rule {
  const rule = parseLimit(limit as unknown as LimitOptions);
  return kind === 'Pacer' ? { ...rule, form: 'pacer', capacity: Infinity } : rule;
}

/** Whether two rules differ in no more than `reconfigure` can change. */
export function sameShape(one: Rule, other: Rule): boolean {
  if (one.form === 'bucket' || one.form === 'pacer') return one.form === other.form;
  return identityOf({ ...one, name: undefined }) === identityOf({ ...other, name: undefined });
}

export function sameLimit(one: Rule, other: Rule): boolean {
  return sameShape(one, other) && sameAmounts(one, other);
}

/** Whether the rule can be counted in the steps of a file, by the same test as `reconfigure` makes. */
export function fitsScale(rule: Rule, scale: number): boolean {
  try {
    amountsOf(parseableAgain(rule), scale);
    return true;
  } catch {
    return false;
  }
}

/** Throws if the amounts are none that a caller could have given, as those read from a damaged file may be. */
function parseableAgain(rule: Rule): Rule {
  parseLimit(optionsOf(rule));
  return rule;
}

export function canHold(header: Header, { rule, warmupMs }: Settings): boolean {
  return sameShape(givenRule(header), rule) && warmupMs === header.warmupMs && fitsScale(rule, header.scale);
}
