import { BATCH_KEYS, RUN_KEYS } from '../../assembly/contract.js';
import type { Clock } from '../core/clock.js';
import type { Key } from '../core/types.js';
import { isIntegerKey, writeText } from './keys.js';
import { batchIntegers } from './modules.js';
import type { Kernel, Target } from './target.js';

/** Whether every element is a key that the kernel takes as a number, without a look at any. */
export function holdsIntegerKeys(keys: unknown): keys is Uint32Array | Uint16Array {
  return keys instanceof Uint32Array || keys instanceof Uint16Array;
}

function stageEach(kernel: Kernel, keys: ArrayLike<Key>, first: number, count: number): void {
  for (let index = 0; index < count; index++) {
    const key = keys[first + index];
    if (isIntegerKey(key)) batchIntegers[index] = key;
    else {
      const written = writeText(kernel, `${key}`);
      kernel.stageText(index, written >> 1, written & 1);
      batchIntegers[index] = -1;
    }
  }
}

function hashKeys(kernel: Kernel, keys: ArrayLike<Key>, first: number, count: number): void {
  if (holdsIntegerKeys(keys)) batchIntegers.set(keys.subarray(first, first + count));
  else stageEach(kernel, keys, first, count);
  kernel.stageIntegers(count);
}

/** Decides checked keys in the kernel, a run at a time. `takeOne` decides those that a run leaves open. */
export function takeMany(
  { kernel, address, cell, clock }: Target & { readonly clock: Clock },
  keys: ArrayLike<Key>,
  cost: number,
  takeOne: (key: Key) => boolean,
): Uint8Array {
  const answers = new Uint8Array(keys.length);
  for (let first = 0; first < answers.length; first += RUN_KEYS) {
    const left = answers.length - first;
    const staged = first % BATCH_KEYS;
    if (staged === 0) hashKeys(kernel, keys, first, Math.min(left, BATCH_KEYS));
    const count = Math.min(left, RUN_KEYS);
    kernel.findLimit(address, cell);
    const admitted = kernel.takeRun(staged, count, cost, clock.read());
    let open = ~admitted & (-1 >>> (RUN_KEYS - count));
    if (open !== 0) open &= ~kernel.denyRun(clock.read());
    for (let bit = 0; bit < count; bit++) answers[first + bit] = (admitted >> bit) & 1;
    for (; open !== 0; open &= open - 1) {
      const index = first + 31 - Math.clz32(open & -open);
      answers[index] = Number(takeOne(keys[index]));
    }
  }
  return answers;
}
