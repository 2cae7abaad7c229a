import { LAYOUT_VERSION } from '../../assembly/contract.js';
import { show, wrongType } from '../core/checks.js';
import { type Clock, clockOrigin } from '../core/clock.js';
import { attachClock } from '../core/manual-clock.js';

/** What `share()` gives and `attach` takes. Send it by `workerData` or `postMessage`; its contents are private. */
export interface Handle<Kind extends string> {
  /** The class that made it, whose `attach` takes it. */
  readonly atomicBucket: Kind;
}

interface Contents<Kind extends string, State> extends Handle<Kind> {
  readonly layout: number;
  readonly clock: SharedArrayBuffer | string;
  readonly origin: number;
  /** Only a structured clone within one process keeps this shared. */
  readonly witness: SharedArrayBuffer;
  readonly state: State;
}

const witness = new SharedArrayBuffer(0);

export function makeHandle<Kind extends string, State>(kind: Kind, clock: Clock, state: State): Handle<Kind> {
  const contents: Contents<Kind, State> = {
    atomicBucket: kind,
    layout: LAYOUT_VERSION,
    clock: clock.share(),
    origin: clockOrigin(),
    witness,
    state,
  };
  return contents;
}

export function openHandle<State>(kind: string, handle: unknown): { state: State; openClock: () => Clock } {
  const contents = handle as Contents<string, State> | null | undefined;
  if (typeof contents?.atomicBucket !== 'string')
    throw wrongType('handle', `the result of a ${kind}'s share()`, handle);
  if (contents.atomicBucket !== kind) {
    throw new TypeError(`handle is from a ${show(contents.atomicBucket)}, so ${kind}.attach cannot take it`);
  }
  if (contents.layout !== LAYOUT_VERSION) {
    throw new TypeError(
      `handle has memory layout ${show(contents.layout)}, and this atomic-bucket has ${LAYOUT_VERSION}: use one version in all threads`,
    );
  }
  if (Object.prototype.toString.call(contents.witness) !== '[object SharedArrayBuffer]') {
    throw new TypeError(
      'handle has lost its shared memory. A handle crosses threads, by workerData or postMessage, but not ' +
        'processes (pm2, node:cluster) or JSON. To share a limit between processes, use atomic-bucket/file',
    );
  }
  if (typeof contents.clock === 'string' && contents.origin !== clockOrigin()) {
    throw new Error(
      'Threads cannot share a limiter on this runtime: each has a clock of its own, so the limit would not hold. ' +
        'Use Node.js, or give each thread its own limiter with a share of the limit',
    );
  }
  return { state: contents.state, openClock: () => attachClock(contents.clock) };
}
