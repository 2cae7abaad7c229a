// Noticing `rateLimit` being called inside a handler, where each request gets new buckets and none is limited.
import type { Key } from '../../core/types.js';
import { warn } from './errors.js';

/** The place has had its warning, or has shown that it keeps what it makes. */
const SETTLED = Symbol('settled');

/** For each stack that has made a middleware and used it at once, the last key that it was used for. */
const lastKeys = new Map<string | undefined, Key | undefined | typeof SETTLED>();

function noteUseAtOnce(stack: string | undefined, key: Key | undefined): void {
  const lastKey = lastKeys.get(stack);
  if (lastKey === SETTLED) return;
  lastKeys.set(stack, lastKey === key ? SETTLED : key);
  if (lastKey !== key) return;
  warn(
    'rateLimit() is called inside a request handler, so each request gets full buckets and none is limited. ' +
      'Call it once, when the app starts.',
    stack?.slice(stack.indexOf('\n') + 1),
  );
}

/**
 * Call this while a middleware is made, and its result with the key of each request. A middleware that is made
 * at start-up sees its first request in a later tick. One that is made on first use and then kept, as for a
 * tenant, is fine too. So it warns only when one place in the code makes a second for the same key, and none
 * that it made has seen two requests.
 */
export function remadeWatcher(): (key: Key | undefined) => void {
  let madeAt: Error | undefined = new Error();
  let wasUsed = false;
  Promise.resolve().then(() => {
    if (!wasUsed) madeAt = undefined;
  });
  return (key) => {
    if (madeAt === undefined) return;
    if (wasUsed) {
      lastKeys.set(madeAt.stack, SETTLED);
      madeAt = undefined;
    } else {
      wasUsed = true;
      noteUseAtOnce(madeAt.stack, key);
    }
  };
}
