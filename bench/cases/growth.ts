import { caseInput, caseResult } from '../lib/isolate.js';
import { addressOf } from '../lib/keys.js';
import { IS_ADMISSION, STORES, type Store } from './key-stores.js';

const { store, keys } = caseInput<{ store: Store; keys: number }>();
const take = STORES[store](keys);
const isAdmission = IS_ADMISSION[store];
let slowest = 0;
for (let index = 0; index < keys; index++) {
  const key = addressOf(index);
  const start = performance.now();
  const admitted = isAdmission ? isAdmission((await take(key)) as object) : take(key) === true;
  slowest = Math.max(slowest, performance.now() - start);
  if (!admitted) throw new Error('A new key was denied');
}
caseResult(slowest);
