// The queues on this thread that need another look. They get it only once a change is complete.

interface Servable {
  serve(): void;
}

interface Agenda {
  readonly awake: Set<Servable>;
  isServing: boolean;
  serials: number;
}

// An `allOf` may join limiters of the ESM and CJS builds, so the two builds share one agenda.
const SHARED = Symbol.for('atomic-bucket.agenda.2');
const registry = globalThis as { [SHARED]?: Agenda };
registry[SHARED] ??= { awake: new Set(), isServing: false, serials: 0 };
const agenda = registry[SHARED];

/** A number that is higher than any given before on this thread. */
export function nextSerial(): number {
  return agenda.serials++;
}

/** Has a queue served: at once, or when the present `together` ends. */
export function wake(queue: Servable): void {
  agenda.awake.add(queue);
  if (!agenda.isServing) serveAll();
}

/** Runs `work`, and then serves the queues that it woke, so that nobody goes while a change is half made. */
export function together<Result>(work: () => Result): Result {
  if (agenda.isServing) return work();
  agenda.isServing = true;
  try {
    return work();
  } finally {
    serveAll();
  }
}

function serveAll(): void {
  agenda.isServing = true;
  try {
    // Serving one queue may wake others, and the loop reaches those too.
    for (const queue of agenda.awake) {
      agenda.awake.delete(queue);
      queue.serve();
    }
  } finally {
    agenda.isServing = false;
  }
}
