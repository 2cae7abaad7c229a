import { Transform, type TransformCallback } from 'node:stream';
import { wrongType } from '../core/checks.js';
import { CHARGE, type Charge, type Chargeable, isChargeable } from '../core/gate.js';
import { isQuota, type Rule } from '../core/limit.js';
import { RateLimitError } from '../core/rate-limit-error.js';
import { isRemote } from '../waiting/all-or-none.js';
import { acquire } from '../waiting/wait.js';

/** What `throttle` takes: a bucket, a quota, a `Pacer`, a key's bucket in memory or in Redis, or an `allOf`. */
export type ByteLimiter = Chargeable;

/** A piece is the bytes of one wait. It is this much of the rate, so that streams alternate evenly. */
const PIECE_MS = 4;
/** A store answers a round trip later, so a stream asks it for this many pieces at once. */
const REMOTE_PIECES = 16;
const MOST_PIECES = 256;

function clamp(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}

function idealPiece(rule: Rule): number {
  // A quota may be spent at any speed. A hundredth of it leaves little over at the end of a window.
  if (isQuota(rule)) return Math.min(rule.capacity / 100, 2 ** 16);
  return clamp((rule.rate * PIECE_MS) / rule.per, 2 ** 10, 2 ** 20);
}

/**
 * The bytes to ask for in one wait, and in all. Streams share a limit in proportion to what they have asked
 * for. So a stream under a slow limit and a fast one asks for small pieces, but for as much as the fast one's.
 */
function sizesFor({ gates, costs }: Charge): { piece: number; window: number } {
  let [least, most] = [Infinity, 1];
  for (const [position, gate] of gates.entries()) {
    const rule = gate.rule();
    least = Math.min(least, Math.min(idealPiece(rule), rule.capacity) / costs[position]);
    most = Math.max(most, idealPiece(rule) / costs[position]);
  }
  const piece = Math.max(1, Math.floor(least));
  return {
    piece,
    window: Math.min(Math.floor(most) * (isRemote(gates) ? REMOTE_PIECES : 1), piece * MOST_PIECES),
  };
}

class Throttle extends Transform {
  readonly #limiter: Chargeable;
  readonly #oneByte: Charge;
  readonly #ended = new AbortController();
  readonly #options = { signal: this.#ended.signal };
  /** The bytes accepted and not yet passed on, and how many of them it has asked the limiter for. */
  readonly #chunks: Buffer[] = [];
  #held = 0;
  #asked = 0;
  /** Set once the limiter's queue has been full. It then asks for one piece at a time, to leave room for others. */
  #isCrowded = false;
  #cancelRetry: (() => void) | undefined;
  #readerIsFull = false;
  #resume: TransformCallback | undefined;
  #isFlushing = false;

  constructor(limiter: Chargeable) {
    super();
    this.#limiter = limiter;
    this.#oneByte = limiter[CHARGE](1);
  }

  override _transform(chunk: Buffer, _encoding: BufferEncoding, callback: TransformCallback): void {
    if (chunk.length > 0) this.#chunks.push(chunk);
    this.#held += chunk.length;
    this.#resume = callback;
    this.#pump();
  }

  override _flush(callback: TransformCallback): void {
    this.#isFlushing = true;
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
    this.#cancelRetry?.();
    callback(error);
  }

  #pump(): void {
    if (this.destroyed) return;
    const { piece, window } = sizesFor(this.#oneByte);
    while (!this.#readerIsFull && this.#cancelRetry === undefined && this.#held > this.#asked) {
      const bytes = Math.min(this.#held - this.#asked, piece);
      if (this.#asked > 0 && (bytes < piece || this.#isCrowded || this.#asked + bytes > window)) break;
      this.#ask(bytes);
    }
    // It takes in the next piece while it waits, so that small chunks get as large a share as large ones.
    const wantsMore = this.#isFlushing
      ? this.#held === 0
      : !this.#readerIsFull && this.#held < window + piece;
    const resume = this.#resume;
    if (resume === undefined || !wantsMore) return;
    this.#resume = undefined;
    resume();
  }

  #ask(bytes: number): void {
    this.#asked += bytes;
    acquire(this.#limiter[CHARGE](bytes), this.#options).then(
      () => this.#pass(bytes),
      (error) => this.#refused(bytes, error),
    );
  }

  /** A piece that outgrew a lowered capacity, or found the queue full, is asked for again. */
  #refused(bytes: number, error: Error): void {
    this.#asked -= bytes;
    if (this.destroyed) return;
    const code = error instanceof RateLimitError ? error.code : undefined;
    if (code === 'ERR_LIMIT_COST' && bytes > sizesFor(this.#oneByte).piece) this.#pump();
    else if (code !== 'ERR_LIMIT_QUEUE_FULL') this.destroy(error);
    else {
      this.#isCrowded = true;
      if (this.#asked > 0) return;
      this.#cancelRetry = this.#oneByte.gates[0].host.clock.sleep(PIECE_MS, () => {
        this.#cancelRetry = undefined;
        this.#pump();
      });
    }
  }

  #pass(bytes: number): void {
    if (this.destroyed) return;
    this.#held -= bytes;
    this.#asked -= bytes;
    // A push can call back into this stream, so the chunks are cut first.
    const parts: Buffer[] = [];
    for (let left = bytes; left > 0; left -= parts[parts.length - 1].length) {
      const chunk = this.#chunks[0];
      if (chunk.length > left) this.#chunks[0] = chunk.subarray(left);
      else this.#chunks.shift();
      parts.push(chunk.subarray(0, left));
    }
    for (const part of parts) this.#readerIsFull = !this.push(part);
    this.#pump();
  }
}

/**
 * A stream that passes one byte for each token. It splits chunks that are larger than the limiter's
 * capacity, keeps backpressure, and shares the limiter evenly with other streams.
 */
export function throttle(limiter: ByteLimiter): Transform {
  if (isChargeable(limiter)) return new Throttle(limiter);
  throw wrongType('limiter', "a bucket, a Pacer, an allOf, or a table's forKey(key)", limiter);
}
