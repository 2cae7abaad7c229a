// The `store` option. A store sets a limiter up, and hands it over as another thread would: by a handle.
// So this layer need not know about files, and the store may come from another copy of the package.
import { wrongType } from '../core/checks.js';
import type { Store } from '../core/types.js';
import type { Handle } from './handle.js';
import type { Kind, Settings } from './options.js';

export const OPEN: unique symbol = Symbol.for('atomic-bucket.open');
/** A limiter's property of this name is the path of its file, if it has one. */
export const FILE: unique symbol = Symbol.for('atomic-bucket.file');

/** The limiter that a constructor asks of a store. */
export interface StoreRequest {
  readonly kind: Kind;
  readonly settings: Settings;
  /** For a table, if the caller gave it. */
  readonly maxKeys: number | undefined;
}

export interface OpenableStore extends Store {
  [OPEN](request: StoreRequest): Handle<Kind>;
}

export function openStore(store: Store, request: StoreRequest): Handle<Kind> {
  const openable = store as OpenableStore | null;
  if (typeof openable?.[OPEN] !== 'function') {
    throw wrongType('store', "the result of sharedFile(path), from 'atomic-bucket/file'", store);
  }
  return openable[OPEN](request);
}
