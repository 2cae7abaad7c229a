import { randomBytes } from 'node:crypto';
import type { Batch } from './batch.js';
import type { Connection } from './client.js';
import { explain, replyCode, senselessReply } from './faults.js';
import { LATE, REPEATED } from './generated/script.js';
import type { Names } from './names.js';
import type { Reply } from './reading.js';
import { Watchdog } from './watchdog.js';

/** How long past its timeout a batch that ran is remembered, in case this process was blocked meanwhile. */
const RECEIPT_GRACE_MS = 5000;

interface Flight {
  readonly batch: Batch;
  readonly serial: number;
  /** Names the receipt. No two batches in flight share one, so they may arrive in any order. */
  readonly lane: string | undefined;
  startedAt: number;
}

export interface SenderEvents {
  /** Once for each batch, when it has been answered or has timed out. */
  done(batch: Batch, outcome: Reply | Error): void;
  /** The script replied, in time or not. */
  heard(shard: number, sentAt: number, now: number): void;
}

function isReply(reply: unknown): reply is Reply {
  return Array.isArray(reply) && Number(reply[0]) >= 0 && Number(reply[1]) >= 0;
}

/**
 * Runs a batch at most once, and only while its callers wait. Clients queue commands while offline and some
 * send unanswered ones again after a reconnect, so the script is given what it needs to refuse both:
 * a deadline on its own clock, and a serial number to keep as a receipt.
 */
export class Sender {
  readonly #connection: Connection;
  readonly #names: Names;
  readonly #events: SenderEvents;
  readonly #timeoutMs: number;
  readonly #receiptLife: string;
  readonly #watchdog: Watchdog<Flight>;
  readonly #id = randomBytes(6).toString('base64url');
  readonly #freeLanes: string[] = [];
  #lanes = 0;
  #serial = 0;
  /** For each shard, its server's clock less ours. The first guess is that the two wall clocks agree. */
  readonly #offsetsMs: number[] = [];
  readonly #guessedOffsetMs = Date.now() - performance.now();

  constructor(connection: Connection, names: Names, timeoutMs: number, events: SenderEvents) {
    this.#connection = connection;
    this.#names = names;
    this.#events = events;
    this.#timeoutMs = timeoutMs;
    this.#receiptLife = `${Math.ceil(timeoutMs + RECEIPT_GRACE_MS)}`;
    this.#watchdog = new Watchdog(timeoutMs, (flight) => {
      this.#end(flight, new Error(`Redis did not answer within ${timeoutMs} ms`));
    });
  }

  unblockedTime(now: number): number {
    return this.#watchdog.unblockedTime(now);
  }

  send(batch: Batch, now: number): void {
    const lane = this.#connection.resends ? (this.#freeLanes.pop() ?? this.#id + this.#lanes++) : undefined;
    const flight = { batch, serial: ++this.#serial, lane, startedAt: now };
    this.#watchdog.watch(flight, now);
    this.#attempt(flight, false, now, this.#timeoutMs);
  }

  /** A run whose deadline is long past, so that the script replies and does nothing. */
  async probe(shard: number): Promise<unknown> {
    return this.#connection.run(false, [this.#names.anchor(shard)], ['[0,2,false]']);
  }

  #run({ batch, lane, serial }: Flight, byText: boolean, localMs: number, leftMs: number): Promise<unknown> {
    // twemproxy and Envoy send a script to the server of its first key, and look at no other key. Starting
    // every run with the same key keeps all of a limiter's keys on one server.
    const leading = batch.mixed ? [this.#names.anchor(0)] : [];
    if (lane !== undefined) leading.push(this.#names.receipt(batch.shard, lane));
    const serverMs = localMs + (this.#offsetsMs[batch.shard] ?? this.#guessedOffsetMs);
    const head = `${Math.ceil((serverMs + leftMs) * 1000)},${leading.length + 1},${lane !== undefined}`;
    const plan = `[${head}${batch.describe({ localMs, serverMs })}]`;
    const args = lane === undefined ? [plan] : [plan, `${serial}`, this.#receiptLife];
    return this.#connection.run(byText, leading.concat(batch.keys), args);
  }

  async #attempt(flight: Flight, byText: boolean, sentAt: number, leftMs: number): Promise<void> {
    const { batch } = flight;
    let reply: unknown;
    try {
      reply = await this.#run(flight, byText, sentAt, leftMs);
    } catch (cause) {
      const error = cause instanceof Error ? cause : new Error(String(cause));
      if (replyCode(error) === 'NOSCRIPT' && !byText) this.#startAgain(flight, true);
      else this.#end(flight, explain(error));
      return;
    }
    if (!isReply(reply)) return this.#end(flight, senselessReply(reply));
    const now = performance.now();
    const wasGuess = this.#offsetsMs[batch.shard] === undefined;
    // The reply's own travel time makes this too low, which errs towards an early deadline.
    this.#offsetsMs[batch.shard] = Number(reply[0]) / 1000 - now;
    this.#events.heard(batch.shard, sentAt, now);
    const status = Number(reply[1]);
    if (status === LATE && wasGuess) this.#startAgain(flight, false);
    else if (status === LATE) this.#retryLate(flight, sentAt, now);
    else if (status === REPEATED) this.#end(flight, new Error('The connection dropped before the reply'));
    else this.#end(flight, batch.isAnsweredBy(reply) ? reply : senselessReply(reply));
  }

  /** Redis has answered, but lacked the script or had another clock than was guessed. That costs the batch no time. */
  #startAgain(flight: Flight, byText: boolean): void {
    if (!this.#watchdog.forget(flight)) return;
    const now = performance.now();
    flight.startedAt = now;
    this.#watchdog.watch(flight, now);
    this.#attempt(flight, byText, now, this.#timeoutMs);
  }

  /** If an earlier copy of the batch did run, its receipt stops this one. */
  #retryLate(flight: Flight, sentAt: number, now: number): void {
    const leftMs = this.#watchdog.leftMs(flight, now);
    if (leftMs === undefined) return;
    if (leftMs <= 0 || now - flight.startedAt > RECEIPT_GRACE_MS + this.#timeoutMs) {
      this.#end(flight, new Error('The command reached Redis after its deadline'));
      return;
    }
    // If a blocked event loop held the last attempt back, it may hold this one back as long.
    this.#attempt(flight, false, now, leftMs + (now - sentAt > this.#timeoutMs ? now - sentAt : 0));
  }

  #end(flight: Flight, outcome: Reply | Error): void {
    if (!this.#watchdog.forget(flight)) return;
    // A failed batch may still be in the client's queue, so its receipt must stay as it is.
    if (Array.isArray(outcome) && flight.lane !== undefined) this.#freeLanes.push(flight.lane);
    this.#events.done(flight.batch, outcome);
  }
}
