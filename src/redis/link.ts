import { Batch, type Call } from './batch.js';
import { type Connection, replyCode } from './client.js';
import { Health } from './health.js';
import { Names } from './names.js';
import type { Level, Scale } from './scale.js';
import type { Reply, Verb } from './script.js';
import { Sender } from './sender.js';

/** The most calls in one script run, so that none holds the server for long. */
const BATCH_SIZE = 64;
/** The most calls sent and not answered. The rest of a burst waits here, or it would time itself out. */
const WINDOW = 4096;
const HEAD_START = 2 * BATCH_SIZE;

export interface LinkOptions {
  connection: Connection;
  name: string;
  timeoutMs: number;
  onError: ((error: Error) => unknown) | undefined;
}

/** Gathers the calls of one event-loop turn into batches, and sends them in order. */
export class Link {
  readonly #names: Names;
  readonly #health: Health;
  readonly #sender: Sender;
  /** Whether a script run may touch only one hash slot. */
  #bySlot: boolean;
  /** The batch that is taking calls, for each shard. */
  readonly #open: (Batch | undefined)[] = [];
  #queue: Batch[] = [];
  #inFlight = 0;
  #flushPlanned = false;
  /** Whether the last thing that happened was a reply. */
  #isAnswering = false;

  constructor({ connection, name, timeoutMs, onError }: LinkOptions) {
    this.#names = new Names(name);
    this.#bySlot = connection.isCluster;
    // A deadline long past makes the script reply and do nothing.
    this.#health = new Health(connection, name, onError, async (shard) =>
      connection.run(false, [this.#names.receipt(shard, '')], ['0', '[0]']),
    );
    this.#sender = new Sender(connection, this.#names, timeoutMs, {
      done: (batch, outcome) => this.#done(batch, outcome),
      heard: (shard) => this.#health.heard(shard),
    });
  }

  submit(call: Call): void {
    const ending = Names.ending(call.key);
    const shard = this.#names.shard(ending);
    const group = this.#bySlot ? shard : 0;
    let batch = this.#open[group];
    if (batch === undefined || batch.calls.length === BATCH_SIZE) {
      batch = new Batch(group, !this.#bySlot);
      this.#open[group] = batch;
      this.#queue.push(batch);
      this.#planFlush();
    }
    batch.keys.push(this.#names.bucket(shard, ending));
    batch.calls.push(call);
  }

  ask(key: string, verb: Verb, scale: Scale, cost: number, bound = 0): Promise<Level | Error> {
    return new Promise((settle) => this.submit({ key, verb, scale, cost, bound, settle }));
  }

  #planFlush(): void {
    if (this.#flushPlanned) return;
    this.#flushPlanned = true;
    // An idle server is given work at once, to do while the rest is gathered and written.
    // In an outage that would let a loop of calls starve the reconnect.
    if (this.#inFlight === 0 && this.#isAnswering) process.nextTick(this.#flush, HEAD_START);
    else setImmediate(this.#flush, WINDOW);
  }

  readonly #flush = (mostInFlight: number): void => {
    this.#flushPlanned = false;
    this.#isAnswering = false;
    const queue = this.#queue;
    this.#queue = [];
    const now = performance.now();
    let next = 0;
    for (; next < queue.length && this.#inFlight < mostInFlight; next++) {
      const batch = queue[next];
      if (this.#open[batch.shard] === batch) this.#open[batch.shard] = undefined;
      const obstacle = this.#health.obstacle(batch.shard, now);
      if (obstacle === undefined) {
        this.#inFlight += batch.calls.length;
        this.#sender.send(batch, now);
      } else {
        batch.fail(obstacle);
      }
    }
    if (next === queue.length) return;
    this.#queue = queue.slice(next).concat(this.#queue);
    if (this.#inFlight < WINDOW) this.#planFlush();
  };

  #done(batch: Batch, outcome: Reply | Error): void {
    this.#inFlight -= batch.calls.length;
    this.#isAnswering = Array.isArray(outcome);
    if (this.#queue.length > 0) this.#planFlush();
    if (Array.isArray(outcome)) {
      batch.answer(outcome, this.#onUnreadable);
    } else if (batch.mixed && replyCode(outcome) === 'CROSSSLOT') {
      // A cluster behind one address, as some hosted services are. It ran nothing.
      if (!this.#bySlot) this.#open[0] = undefined;
      this.#bySlot = true;
      for (const call of batch.calls) this.submit(call);
    } else {
      this.#health.failed(batch.shard, outcome);
      batch.fail(outcome);
    }
  }

  readonly #onUnreadable = (error: Error): void => this.#health.report(error, 'unreadable');
}
