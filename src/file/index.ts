import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { outOfRange, wrongType } from '../core/checks.js';
import type { Store } from '../core/types.js';
import { OPEN, type OpenableStore } from '../memory/store.js';
import { openOnce } from './opened.js';

export type { Store };

/**
 * A `store` that keeps a limiter in a file. Every process that names the same file shares that limiter,
 * and its state outlives them all. The file is made, with its folder, when a limiter first uses it.
 *
 * It needs the `koffi` package, and Linux or macOS.
 *
 * @example
 * const perUser = new KeyedTokenBucket({ capacity: 20, rate: 5, store: sharedFile('/var/lib/app/api.limits') });
 */
export function sharedFile(path: string | URL): Store {
  const given = path instanceof URL ? fileURLToPath(path) : path;
  if (typeof given !== 'string') throw wrongType('path', 'a string or a file URL', path);
  if (given === '' || given.endsWith('/') || given.includes('\0')) {
    throw outOfRange('path', 'the path of a file', path);
  }
  const store: OpenableStore = { path: resolve(given), [OPEN]: (request) => openOnce(store, request) };
  return Object.freeze(store);
}
