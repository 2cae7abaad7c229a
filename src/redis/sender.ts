import { randomBytes } from 'node:crypto';
import type { Batch } from './batch.js';
import { type Connection, replyCode } from './client.js';
import type { Names } from './names.js';
import { LATE, REPEATED, type Reply } from './script.js';
import { Watchdog } from './watchdog.js';

/** How long past its timeout a batch that ran is remembered, in case this process was blocked meanwhile. */
const RECEIPT_GRACE_MS = 5000;

interface Flight {
  readonly batch: Batch;
  readonly serial: number;
  /** Names the receipt. No two batches in flight share one, so they may arrive in any order. */
  readonly lane: string;
  readonly startedAt: number;
}

export interface SenderEvents {
  /** Once for each batch, within the timeout. */
  done(batch: Batch, outcome: Reply | Error): void;
  /** The script replied, in time or not. */
  heard(shard: number): void;
}

/**
 * Runs a batch at most once, and only while its callers wait. Clients queue commands while offline and
 * send unanswered ones again after a reconnect, so the script is given what it needs to refuse both:
 * a deadline on its own clock, and a serial number to keep as a receipt.
 */
export class Sender {
  readonly #connection: Connection;
  readonly #names: Names;
  readonly #events: SenderEvents;
  readonly #timeoutMs: number;
  readonly #receiptLifeMs: number;
  readonly #watchdog: Watchdog<Flight>;
  readonly #id = randomBytes(9).toString('base64url');
  readonly #freeLanes: string[] = [];
  #lanes = 0;
  #serial = 0;
  /** For each shard, its server's clock less ours. The first guess is that the two wall clocks agree. */
  readonly #offsetsUs: number[] = [];
  readonly #guessedOffsetUs = (Date.now() - performance.now()) * 1000;

  constructor(connection: Connection, names: Names, timeoutMs: number, events: SenderEvents) {
    this.#connection = connection;
    this.#names = names;
    this.#events = events;
    this.#timeoutMs = timeoutMs;
    this.#receiptLifeMs = Math.ceil(timeoutMs + RECEIPT_GRACE_MS);
    this.#watchdog = new Watchdog(timeoutMs, (flight) => {
      this.#end(flight, new Error(`Redis did not answer within ${timeoutMs} ms`));
    });
  }

  send(batch: Batch, now: number): void {
    const lane = this.#freeLanes.pop() ?? this.#id + this.#lanes++;
    const flight = { batch, serial: ++this.#serial, lane, startedAt: now };
    this.#watchdog.watch(flight, now);
    this.#attempt(flight, false, now, this.#timeoutMs);
  }

  async #attempt(flight: Flight, byText: boolean, now: number, leftMs: number): Promise<void> {
    const { batch } = flight;
    const deadlineUs = (now + leftMs) * 1000 + (this.#offsetsUs[batch.shard] ?? this.#guessedOffsetUs);
    const keys = [...batch.keys, this.#names.receipt(batch.shard, flight.lane)];
    const args = [`${flight.serial}`, batch.plan(deadlineUs, now), `${this.#receiptLifeMs}`];
    let reply: Reply;
    try {
      reply = (await this.#connection.run(byText, keys, args)) as Reply;
    } catch (cause) {
      const error = cause instanceof Error ? cause : new Error(String(cause));
      if (replyCode(error) === 'NOSCRIPT' && !byText) this.#retry(flight, true, now, error);
      else this.#end(flight, error);
      return;
    }
    // The reply's own travel time makes this too low, which errs towards an early deadline.
    this.#offsetsUs[batch.shard] = Number(reply[0]) - performance.now() * 1000;
    this.#events.heard(batch.shard);
    const status = Number(reply[1]);
    if (status === LATE) {
      this.#retry(flight, false, now, new Error('The command reached Redis after its deadline'));
    } else {
      this.#end(flight, status === REPEATED ? new Error('The connection dropped before the reply') : reply);
    }
  }

  /** For a batch that Redis declined to run. If an earlier copy did run, its receipt stops this one. */
  #retry(flight: Flight, byText: boolean, sentAt: number, error: Error): void {
    const now = performance.now();
    const leftMs = this.#watchdog.leftMs(flight, now);
    if (leftMs === undefined) return;
    // If a blocked event loop held the last attempt back, it may hold this one back as long.
    const allowedMs = leftMs + (now - sentAt > this.#timeoutMs ? now - sentAt : 0);
    if (leftMs <= 0 || now - flight.startedAt > RECEIPT_GRACE_MS + this.#timeoutMs) this.#end(flight, error);
    else this.#attempt(flight, byText, now, allowedMs);
  }

  #end(flight: Flight, outcome: Reply | Error): void {
    if (!this.#watchdog.forget(flight)) return;
    // A failed batch may still be in the client's queue, so its receipt must stay as it is.
    if (Array.isArray(outcome)) this.#freeLanes.push(flight.lane);
    this.#events.done(flight.batch, outcome);
  }
}
