// One listener serves all the waits on a signal: Node warns above ten, and removes each by a search.
import { together } from './agenda.js';

type Listener = (reason: unknown) => void;

interface Watch {
  readonly listeners: Set<Listener>;
  readonly onAbort: () => void;
}

const watches = new WeakMap<AbortSignal, Watch>();

/** Calls `listener` when the signal is aborted, until the function that it returns is called. */
export function watchSignal(signal: AbortSignal, listener: Listener): () => void {
  let watch = watches.get(signal);
  if (watch === undefined) {
    const listeners = new Set<Listener>();
    const tellAll = (): void => {
      for (const each of listeners) each(signal.reason);
    };
    // No waiter on the signal may be released because another one on it has just left.
    watch = { listeners, onAbort: () => together(tellAll) };
    watches.set(signal, watch);
    signal.addEventListener('abort', watch.onAbort);
  }
  const { listeners, onAbort } = watch;
  listeners.add(listener);
  return () => {
    listeners.delete(listener);
    if (listeners.size > 0) return;
    watches.delete(signal);
    signal.removeEventListener('abort', onAbort);
  };
}
