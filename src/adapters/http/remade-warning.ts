// Noticing `rateLimit` being called inside a handler, where each request gets new buckets and none is limited.
import type { Key } from '../../core/types.js';
import { warn } from './errors.js';

const WARNED = Symbol('warned');

/** For each stack that has made a middleware and used it at once, the last key that it was used for. */
const lastKeys = new Map<string | undefined, Key | undefined | typeof WARNED>();

/**
 * Call this while a middleware is made, and its result with the key of each request. A middleware that is made
 * at start-up sees its first request in a later tick. One that is made on first use and then kept, as for a
 * tenant, is fine too. So it warns only when one place in the code makes a second for the same key.
 */
export function remadeWatcher(): (key: Key | undefined) => void {
  let madeAt: Error | undefined = new Error();
  Promise.resolve().then(() => {
    madeAt = undefined;
  });
  return (key) => {
    if (madeAt === undefined) return;
    const { stack } = madeAt;
    madeAt = undefined;
    const lastKey = lastKeys.get(stack);
    if (lastKey === WARNED) return;
    lastKeys.set(stack, lastKey === key ? WARNED : key);
    if (lastKey !== key) return;
    warn(
      'rateLimit() is called inside a request handler, so each request gets full buckets and none is limited. ' +
        'Call it once, when the app starts.',
      stack?.slice(stack.indexOf('\n') + 1),
    );
  };
}
