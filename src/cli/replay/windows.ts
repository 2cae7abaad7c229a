import type { Limit } from '../../core/types.js';
import { ownCopy } from '../own-copy.js';
import { MILLISECOND } from '../time-units.js';
import type { Admit } from './algorithms.js';
import { Recent } from './recent.js';

/** So many tokens in each `length` of time. */
export interface Window {
  tokens: number;
  length: number;
}

/** Forgives the rounding in a sum of fractional costs. */
const ROUNDING = 1e-12;

/** `rate` tokens in each `per`. A fractional rate is rounded up and its window stretched to match. */
export function windowFor({ rate, per }: Limit): Window {
  const tokens = Math.ceil(rate);
  return { tokens, length: Math.max(1, Math.round((per * MILLISECOND * tokens) / rate)) };
}

/** Adds `cost` to what a key has spent, if that stays within `tokens`. */
function spend(spent: Map<string, number>, key: string, cost: number, tokens: number): boolean {
  const total = (spent.get(key) ?? 0) + cost;
  if (total > tokens * (1 + ROUNDING)) return false;
  spent.set(key, total);
  return true;
}

/** Counts start again at `edge`, and at each whole window from it. */
export function fixedWindow({ tokens, length }: Window, edge: number): Admit {
  const spent = new Map<string, number>();
  let current = NaN;
  return (time, key, cost) => {
    const window = Math.floor((time - edge) / length);
    if (window !== current) spent.clear();
    current = window;
    return spend(spent, ownCopy(key), cost, tokens);
  };
}

/** The exact kind, which remembers each request that it admitted for one window. */
export function slidingWindow({ tokens, length }: Window): Admit {
  const spent = new Map<string, number>();
  const recent = new Recent(length, (key, cost) => {
    const left = (spent.get(key) ?? 0) - cost;
    if (left > tokens * ROUNDING) spent.set(key, left);
    else spent.delete(key);
  });
  return (time, slice, cost) => {
    const key = ownCopy(slice);
    recent.advance(time);
    if (!spend(spent, key, cost, tokens)) return false;
    recent.add(time, cost, key);
    return true;
  };
}
