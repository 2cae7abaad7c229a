// The words that scenarios are written in. Times are in ticks.
import * as contract from '../../../assembly/contract.ts';
import { SLOTS } from '../../../assembly/layout.ts';

export const bucket = (capacity, rate = 1) => ({ form: contract.LINE, capacity, rate, per: 1 });
export const ownBucket = (capacity) => ({ ...bucket(capacity), form: contract.OWN_BUCKET });
export const fixed = (quota, per) => ({ form: contract.FIXED, capacity: quota, rate: quota, per });
export const rolling = (quota, per) => ({ ...fixed(quota, per), form: contract.ROLLING });

// A gate says which bucket a call is for.
export const single = {};
export const key = (number, own) => ({ key: number, own });

const call = (verb, { key, own }, amount, more) => ({ verb, key, own, amount, ...more });

export const take = (gate, cost = 1) => call('take', gate, cost);
export const takeInBatch = (gate) => call('takeInBatch', gate, 1);
export const takeAsWaiter = (gate, waited) => call('takeAsWaiter', gate, 1, { waited });
export const peek = (gate, cost) => call('peek', gate, cost);
/** What an `allOf` does when a later member refuses, or with `isLate` what `refundWhen` does. */
export const takeAndUndo = (gate, cost, isLate = false) => [
  call('takeToUndo', gate, cost),
  call('undo', gate, cost, { isLate }),
];
export const refund = (gate, tokens) => call('adjust', gate, tokens, { how: contract.REFUND });
export const penalize = (gate, tokens) => call('adjust', gate, tokens, { how: contract.PENALIZE });
export const block = (gate, ticks) => call('adjust', gate, ticks, { how: contract.BLOCK });
export const pause = (gate, ticks) => call('adjust', gate, ticks, { how: contract.PAUSE });
export const reset = (gate) => call('adjust', gate, 0, { how: contract.RESET });
export const holdTurn = (gate, waited, ticks) => call('holdTurn', gate, ticks, { waited });
export const giveUpTurn = (gate) => holdTurn(gate, 0, 0);
export const clear = call('clear', {}, 0);
export const reconfigure = (limit) => call('reconfigure', {}, 0, { limit });
export const tick = call('tick', {}, 0);

/** Fills the rest of the first group, after `used` slots, with keys deep in debt. Half stay in the first split. */
export const fillGroup = (used, spend = (gate) => penalize(gate, 20)) =>
  Array.from({ length: SLOTS - used }, (_, index) => spend(key(32 + index)));

export const [one, two, three, four, five] = [1, 2, 3, 4, 5].map((number) => key(number));
export const [ownOne, ownTwo, ownThree, ownFour] = [1, 2, 3, 4].map((number) => key(number, ownBucket(3)));
export const rollingOne = key(1, rolling(2, 3));
export const fixedOne = key(1, fixed(3, 6));
