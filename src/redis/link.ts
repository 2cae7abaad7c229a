import { detached } from '../core/clock.js';
import { Batch } from './batch.js';
import type { Connection } from './client.js';
import { isCrossSlot } from './faults.js';
import { FlowWindow } from './flow-window.js';
import { WROTE } from './generated/script.js';
import { Health } from './health.js';
import { Names } from './names.js';
import type { Settings } from './options.js';
import type { Call, Part } from './protocol.js';
import type { Reply } from './reading.js';
import { Reporter } from './reporter.js';
import { Sender } from './sender.js';

/** The most calls in one script run, so that none holds the server for long. */
const BATCH_CALLS = 64;
/** With fewer calls than this, two script runs would cost more than they gain. */
const LEAST_CALLS_TO_HALVE = 12;
/** The calls that an idle server is given at once, to work on while the rest are gathered and written. */
const HEAD_START = 2 * BATCH_CALLS;
/**
 * How many timeouts calls wait for the first connection. An attempt that is going well may need four round
 * trips: TCP, TLS, the login and a check that the server is ready.
 */
const TIMEOUTS_TO_CONNECT = { connecting: 4, retrying: 1, closed: 0 };
const CONNECTING_POLL_MS = 2;

/** The outcome of a call whose keys have turned out to be in different slots of a cluster. It was not run. */
export const SEVERAL_SLOTS: Error = new Error('The keys of one call are in several slots');

/** Gathers the calls of one turn of the event loop into batches, and sends them in order. */
export class Link {
  /** Told each time that a shard has run a batch. */
  onAnswer: ((shard: number) => void) | undefined = undefined;
  readonly #connection: Connection;
  readonly #timeoutMs: number;
  readonly #names: Names;
  readonly #reporter: Reporter;
  readonly #health: Health;
  readonly #sender: Sender;
  readonly #window = new FlowWindow();
  /** Whether a script run may touch only one hash slot. */
  #bySlot: boolean;
  /** The batch that is taking calls, for each shard. */
  readonly #open: (Batch | undefined)[] = [];
  #queue: Batch[] = [];
  #nextBatchSize = BATCH_CALLS;
  #inFlight = 0;
  #flushPlanned = false;
  /** How long calls have waited for the client's first connection; `undefined` once they wait no more. */
  #startingMs: number | undefined;
  /** Set while calls have been waiting to be sent for longer than the timeout. New calls are turned away with it. */
  #overload: Error | undefined;
  readonly #turnedAway: Call[] = [];

  constructor(settings: Settings) {
    const { connection, name, timeoutMs } = settings;
    this.#connection = connection;
    this.#timeoutMs = timeoutMs;
    this.#names = new Names(name);
    this.#bySlot = connection.isCluster;
    this.#startingMs = connection.isReady() ? undefined : 0;
    this.#reporter = new Reporter(settings);
    this.#health = new Health(connection, this.#reporter, (shard) => this.#sender.probe(shard));
    this.#sender = new Sender(connection, this.#names, timeoutMs, {
      done: (batch, outcome) => this.#done(batch, outcome),
      heard: (shard, sentAt, now) => {
        this.#window.noteRoundTrip(now - sentAt, now);
        this.#health.heard(shard);
      },
    });
  }

  get isUp(): boolean {
    return this.#health.isUp;
  }

  /** Keys with the same number can share a script run. */
  shardOf(key: string): number {
    return this.#bySlot ? this.#names.shard(Names.ending(key)) : 0;
  }

  submit(call: Call): void {
    const shard = this.shardOf(call.parts[0].key);
    if (this.#bySlot && call.parts.length > 1 && !this.#areAllIn(shard, call.parts))
      call.settle?.(SEVERAL_SLOTS);
    else if (this.#overload !== undefined && call.verb === 'decide') this.#turnAway(call, this.#overload);
    else this.#batchFor(shard).add(call, this.#names);
  }

  /** The answer waits for the event loop to turn, or a loop of calls would never let the backlog clear. */
  #turnAway(call: Call, overload: Error): void {
    if (this.#turnedAway.push(call) > 1) return;
    const answer = (): void => {
      for (const each of this.#turnedAway.splice(0)) each.settle?.(overload);
    };
    detached(() => setImmediate(answer));
  }

  #areAllIn(shard: number, parts: readonly Part[]): boolean {
    return parts.every(({ key }) => key === parts[0].key || this.shardOf(key) === shard);
  }

  #batchFor(shard: number): Batch {
    let batch = this.#open[shard];
    if (batch === undefined || batch.isFull) {
      batch = new Batch(shard, !this.#bySlot, this.#nextBatchSize);
      this.#nextBatchSize = BATCH_CALLS;
      this.#open[shard] = batch;
      this.#queue.push(batch);
      this.#planFlush();
    }
    return batch;
  }

  #planFlush(): void {
    if (this.#flushPlanned) return;
    this.#flushPlanned = true;
    detached(() => setImmediate(this.#flush, Infinity));
  }

  readonly #flush = (mostInFlight: number): void => {
    if (this.#startingMs !== undefined && this.#waitsForConnection(this.#startingMs)) return;
    this.#startingMs = undefined;
    this.#flushPlanned = false;
    this.#nextBatchSize = BATCH_CALLS;
    const most = Math.min(mostInFlight, this.#window.size);
    if (this.#queue.length <= 1) this.#sendQueue(most);
    else this.#connection.together(() => this.#sendQueue(most));
  };

  /** Holds calls back while the client makes its first connection, since some clients would reject them. */
  #waitsForConnection(waitedMs: number): boolean {
    if (this.#connection.isReady()) return false;
    if (waitedMs >= this.#timeoutMs * TIMEOUTS_TO_CONNECT[this.#connection.progress()]) return false;
    const asleepAt = performance.now();
    setTimeout(() => {
      // The time for which the event loop was blocked says nothing about Redis.
      this.#startingMs = waitedMs + Math.min(performance.now() - asleepAt, 10 * CONNECTING_POLL_MS);
      this.#flush(Infinity);
    }, CONNECTING_POLL_MS);
    return true;
  }

  #sendQueue(mostInFlight: number): void {
    const queue = this.#queue;
    this.#queue = [];
    const now = performance.now();
    let next = 0;
    for (; next < queue.length && this.#inFlight < mostInFlight; next++) {
      const batch = queue[next];
      if (this.#open[batch.shard] === batch) this.#open[batch.shard] = undefined;
      if (!batch.isAwaited && !this.#connection.isReady()) continue;
      const obstacle = this.#health.obstacle(batch.shard, now);
      if (obstacle === undefined) {
        batch.wasAlone = this.#inFlight === 0 && queue.length === 1;
        this.#inFlight += batch.calls.length;
        this.#sender.send(batch, now);
      } else {
        batch.fail(obstacle);
      }
    }
    if (next === queue.length) this.#overload = undefined;
    else this.#holdBack(queue.slice(next), this.#sender.unblockedTime(now));
  }

  /** A burst waits here whatever its size. Calls that keep coming faster than Redis answers are turned away. */
  #holdBack(batches: Batch[], now: number): void {
    for (let index = batches.length - 1; index >= 0 && batches[index].heldSince === undefined; index--) {
      batches[index].heldSince = now;
    }
    this.#queue = batches.concat(this.#queue);
    if (now - (batches[0].heldSince as number) <= this.#timeoutMs) this.#overload = undefined;
    else if (this.#overload === undefined) {
      this.#overload = new Error(
        `Calls come faster than Redis answers, and have waited over ${this.#timeoutMs} ms`,
      );
      this.#reporter.failed(this.#overload, 'overload');
    }
    if (this.#inFlight < this.#window.size) this.#planFlush();
  }

  /** Callers in a loop come straight back after a reply, and a server that has nothing to do gets their calls at once. */
  #expectCallersBack({ mixed, calls, wasAlone }: Batch): void {
    // As one batch they would keep this process and Redis waiting for each other. As two they keep both busy.
    if (mixed && wasAlone && calls.length >= LEAST_CALLS_TO_HALVE)
      this.#nextBatchSize = Math.ceil(calls.length / 2);
    this.#flushPlanned = true;
    process.nextTick(this.#flush, this.#bySlot ? Infinity : HEAD_START);
  }

  #done(batch: Batch, outcome: Reply | Error): void {
    this.#inFlight -= batch.calls.length;
    // After a failure, flushing before the event loop turns would let a loop of calls starve the reconnect.
    if (this.#inFlight === 0 && Array.isArray(outcome)) this.#expectCallersBack(batch);
    else if (this.#queue.length > 0) this.#planFlush();
    if (Array.isArray(outcome)) {
      this.#health.succeeded(batch.shard, Number(outcome[1]) === WROTE);
      this.onAnswer?.(batch.shard);
      batch.answer(outcome, this.#onUnreadable);
    } else if (batch.mixed && isCrossSlot(outcome)) {
      // A cluster behind one address, as some hosted services are. It ran nothing.
      if (!this.#bySlot) this.#open[0] = undefined;
      this.#bySlot = true;
      for (const call of batch.calls) this.submit(call);
    } else {
      if (batch.isAwaited) this.#health.failed(batch.shard, outcome);
      batch.fail(outcome);
    }
  }

  readonly #onUnreadable = (error: Error): void => this.#reporter.failed(error, 'unreadable');
}
