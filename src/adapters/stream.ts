import { Transform, type TransformCallback } from 'node:stream';
import { RateLimitError } from 'atomic-bucket';
import { wrongType } from '../core/checks.js';
import { perSecond } from '../core/limit.js';
import type { Limit, WaitOptions } from '../core/types.js';

/** What `throttle` needs of a limiter: a bucket, a key's bucket in memory or in Redis, an `allOf` or a `Pacer`. */
export interface ByteLimiter extends Omit<Limit, 'capacity'> {
  /** The most bytes that one turn may take. A pacer has none. */
  readonly capacity?: number;
  /** Waits for `cost` bytes. */
  acquire(cost: number, options: WaitOptions): Promise<void>;
}

/** A turn is this much of the limiter's time: short, so that streams with any chunk size alternate evenly. */
const TURN_SECONDS = 0.004;
const LEAST_TURN_BYTES = 1024;
const MOST_TURN_BYTES = 2 ** 20;
/** Turns booked at once. Timers fire late, and a small bucket would overflow between single turns. */
const TURNS_AHEAD = 3;
const MOST_BOOKINGS = 1024;
/** How soon a stream that was turned away from a full queue asks again. */
const RETRY_MS = 4;

class Throttle extends Transform {
  readonly #limiter: ByteLimiter;
  readonly #ended = new AbortController();
  readonly #options = { signal: this.#ended.signal };
  /** Bytes accepted and not yet passed on, and how many of them are booked. */
  readonly #chunks: Buffer[] = [];
  #held = 0;
  #booked = 0;
  #bookings = 0;
  /** Whether the last turn had to be waited for. Only then does booking ahead gain anything. */
  #limited = false;
  /** Falls to 1 once the limiter's queue has been full, to leave room in it for other streams. */
  #mostBookings = MOST_BOOKINGS;
  #retry: NodeJS.Timeout | undefined;
  #readerIsFull = false;
  #resume: TransformCallback | undefined;
  #flushing = false;

  constructor(limiter: ByteLimiter) {
    super();
    this.#limiter = limiter;
  }

  override _transform(chunk: Buffer, _encoding: BufferEncoding, callback: TransformCallback): void {
    if (chunk.length > 0) this.#chunks.push(chunk);
    this.#held += chunk.length;
    this.#resume = callback;
    this.#pump();
  }

  override _flush(callback: TransformCallback): void {
    this.#flushing = true;
    this.#resume = callback;
    this.#pump();
  }

  override _read(size: number): void {
    this.#readerIsFull = false;
    // In this order: Transform holds back a callback that the pump calls now, until its own `_read`.
    this.#pump();
    super._read(size);
  }

  override _destroy(error: Error | null, callback: (error: Error | null) => void): void {
    this.#ended.abort();
    clearTimeout(this.#retry);
    callback(error);
  }

  #pump(): void {
    if (this.destroyed) return;
    const { capacity = Infinity, rate, per } = this.#limiter;
    const turn = clamp(perSecond({ rate, per }) * TURN_SECONDS, LEAST_TURN_BYTES, MOST_TURN_BYTES);
    const most = Math.max(1, Math.floor(Math.min(turn, capacity)));
    const ahead = this.#limited ? Math.min(turn * TURNS_AHEAD, most * this.#mostBookings) : 1;
    while (!this.#readerIsFull && this.#booked < ahead && this.#held > this.#booked) {
      const bytes = Math.min(this.#held - this.#booked, most);
      if (bytes < most && this.#bookings > 0) break;
      this.#book(bytes);
    }
    const resume = this.#resume;
    if (resume === undefined || (this.#flushing ? this.#held > 0 : this.#readerIsFull || this.#held >= ahead))
      return;
    this.#resume = undefined;
    resume();
  }

  #book(bytes: number): void {
    this.#booked += bytes;
    this.#bookings++;
    let waited = false;
    this.#limiter.acquire(bytes, this.#options).then(
      () => this.#pass(bytes, waited),
      (error) => this.#refused(bytes, error),
    );
    // A turn that is granted at once has passed before this runs.
    Promise.resolve().then(() => {
      waited = true;
      if (this.#bookings > 0 && !this.#limited) {
        this.#limited = true;
        this.#pump();
      }
    });
  }

  /** A turn that outgrew a lowered capacity, or found the queue full, is booked again. */
  #refused(bytes: number, error: Error): void {
    this.#booked -= bytes;
    this.#bookings--;
    const outgrown = bytes > Math.max(1, this.#limiter.capacity ?? Infinity);
    if (!(error instanceof RateLimitError) || (error.retryAfterMs === Infinity && !outgrown))
      this.destroy(error);
    else if (!outgrown) this.#mostBookings = 1;
    if (this.#bookings > 0 || this.destroyed) return;
    if (outgrown) this.#pump();
    else {
      clearTimeout(this.#retry);
      this.#retry = setTimeout(() => this.#pump(), RETRY_MS);
    }
  }

  #pass(bytes: number, waited: boolean): void {
    if (this.destroyed) return;
    this.#limited = waited;
    this.#held -= bytes;
    this.#booked -= bytes;
    this.#bookings--;
    const pieces: Buffer[] = [];
    for (let left = bytes; left > 0; left -= pieces[pieces.length - 1].length) {
      const chunk = this.#chunks[0];
      if (chunk.length > left) this.#chunks[0] = chunk.subarray(left);
      else this.#chunks.shift();
      pieces.push(chunk.subarray(0, left));
    }
    for (const piece of pieces) this.#readerIsFull = !this.push(piece);
    this.#pump();
  }
}

function clamp(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}

/**
 * A stream that passes one byte for each token. It splits chunks that are larger than the limiter's
 * capacity, keeps backpressure, and shares the limiter evenly with other streams.
 */
export function throttle(limiter: ByteLimiter): Transform {
  if (typeof limiter?.acquire !== 'function' || 'forKey' in limiter) {
    throw wrongType('limiter', "a bucket, a Pacer, an allOf, or a table's forKey(key)", limiter);
  }
  return new Throttle(limiter);
}
