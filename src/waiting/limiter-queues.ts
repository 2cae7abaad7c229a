import { setImmediate } from 'node:timers';
import { detached } from '../core/clock.js';
import type { Gate, Queues } from '../core/gate.js';
import type { Key } from '../core/types.js';
import { together, wake } from './agenda.js';
import { serve } from './dispatch.js';
import { Queue, type QueueOwner } from './queue.js';

/** The queues of one limiter on this thread. A gate that nobody waits for has none. */
export class LimiterQueues implements Queues, QueueOwner {
  waiting = 0;
  roundTripMs = 0;
  /** Each key has a queue for each of its limits. */
  readonly #byKey = new Map<string, Queue[]>();
  #retiring: Set<Queue> | undefined;

  /** The gate's queue, which is made if need be. */
  static open(gate: Gate): Queue {
    gate.host.queues ??= new LimiterQueues();
    const queues = gate.host.queues as LimiterQueues;
    return queues.lookUp(gate.key, gate.limitId) ?? queues.add(gate);
  }

  /** The gate's queue, if it has one. */
  static find({ host, key, limitId }: Gate): Queue | undefined {
    return (host.queues as LimiterQueues | undefined)?.lookUp(key, limitId);
  }

  get isEmpty(): boolean {
    return this.#byKey.size === 0;
  }

  lookUp(key: Key, limitId: string): Queue | undefined {
    const queues = this.#byKey.get(typeof key === 'string' ? key : String(key));
    if (queues === undefined || queues[0].limitId === limitId) return queues?.[0];
    return queues.find((queue) => queue.limitId === limitId);
  }

  add(gate: Gate): Queue {
    const queue = new Queue(this, gate);
    this.#byKey.set(queue.key, [queue].concat(this.#byKey.get(queue.key) ?? []));
    return queue;
  }

  serve(queue: Queue): void {
    serve(queue);
    if (queue.first !== undefined || queue.round !== undefined) return;
    queue.stint.leaveTurn();
    if (queue.parties > 0) return;
    // The queue lasts to the end of this turn of the event loop, so that a caller in a loop never finds it gone.
    if (this.#retiring === undefined) detached(() => setImmediate(() => this.#dropUnused()));
    this.#retiring ??= new Set();
    this.#retiring.add(queue);
  }

  /** `isStop` is set for a pause or a block, which also voids the grants that are on their way from a store. */
  wake(key?: Key, isStop = false): void {
    const queues = key === undefined ? [...this.#byKey.values()].flat() : this.#byKey.get(String(key));
    if (queues === undefined) return;
    together(() => {
      for (const queue of queues) {
        queue.changes++;
        if (isStop) queue.stops++;
        wake(queue);
      }
    });
  }

  #dropUnused(): void {
    for (const queue of this.#retiring ?? []) {
      if (queue.parties > 0 || queue.round !== undefined) continue;
      const rest = this.#byKey.get(queue.key)?.filter((other) => other !== queue) ?? [];
      if (rest.length === 0) this.#byKey.delete(queue.key);
      else this.#byKey.set(queue.key, rest);
    }
    this.#retiring = undefined;
  }
}
