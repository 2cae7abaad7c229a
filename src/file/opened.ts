// The files that this thread has open. Opening one again gives the same limiter, or an error if it is meant as another.
import { describeLimit } from '../core/limit.js';
import type { Store } from '../core/types.js';
import { scaleOf } from '../memory/amounts.js';
import type { Handle } from '../memory/handle.js';
import type { Kind } from '../memory/options.js';
import type { StoreRequest } from '../memory/store.js';
import { cannotOpen, Refusal } from './errors.js';
import { loadLibc } from './libc.js';
import { identityAt } from './locked-file.js';
import { openFile } from './open.js';
import { sameLimit } from './stored-rule.js';

interface Opened {
  readonly request: StoreRequest;
  readonly handle: Handle<Kind>;
}

/** A limiter keeps its memory alive, and nothing here does. So a file is let go when its limiters are collected. */
interface Registry {
  readonly memories: Map<string, WeakRef<WebAssembly.Memory>>;
  readonly opened: WeakMap<WebAssembly.Memory, Opened>;
}

/** It is global, because a bundler may put a copy of this package into each route. */
const REGISTRY = Symbol.for('atomic-bucket.files.1');

function registry(): Registry {
  const holder = globalThis as { [REGISTRY]?: Registry };
  holder[REGISTRY] ??= { memories: new Map(), opened: new WeakMap() };
  return holder[REGISTRY];
}

function describe({ kind, settings: { rule, warmupMs } }: StoreRequest): string {
  const name = rule.name === undefined ? '' : `, name: ${JSON.stringify(rule.name)}`;
  return `a ${kind} with { ${describeLimit(rule)}${warmupMs > 0 ? `, warmupMs: ${warmupMs}` : ''}${name} }`;
}

function isSameLimiter(
  { kind, settings: one }: StoreRequest,
  { kind: otherKind, settings: other }: StoreRequest,
): boolean {
  const isSameRule = sameLimit(one.rule, other.rule) && one.rule.name === other.rule.name;
  return kind === otherKind && isSameRule && one.warmupMs === other.warmupMs;
}

function findOrOpen(store: Store, request: StoreRequest): Handle<Kind> {
  if (typeof request.settings.clock.share() !== 'string') {
    throw new Refusal(
      'A ManualClock cannot drive a file, whose time all processes share. Leave out clock or store',
    );
  }
  loadLibc();
  const { memories, opened } = registry();
  const memory = memories.get(identityAt(store.path) ?? '')?.deref();
  const earlier = memory && opened.get(memory);
  if (earlier !== undefined) {
    if (isSameLimiter(earlier.request, request)) return earlier.handle;
    throw new Refusal(
      `This thread has it open as ${describe(earlier.request)}, so it cannot also be ${describe(request)}. ` +
        'Give each limiter a file of its own, or call reconfigure',
    );
  }
  const { core, mapped } = openFile(store, request);
  const handle = core.share(request.kind);
  for (const [key, reference] of memories) if (reference.deref() === undefined) memories.delete(key);
  memories.set(mapped.file.identity, new WeakRef(core.place.region.memory));
  opened.set(core.place.region.memory, { request, handle });
  return handle;
}

export function openOnce(store: Store, request: StoreRequest): Handle<Kind> {
  // A limit that no limiter can hold gets its usual error, before any file is touched.
  scaleOf(request.settings.rule);
  try {
    return findOrOpen(store, request);
  } catch (error) {
    throw cannotOpen(store.path, error);
  }
}
