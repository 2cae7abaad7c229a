import { detached } from '../core/clock.js';

/** How often the event loop is checked while something is watched; a block is measured to within this. */
const LONGEST_TICK_MS = 50;

/**
 * Times out replies on one timer. It leaves out the time for which the event loop was blocked,
 * since a process that was too busy to write a command or read its reply has learnt nothing about Redis.
 */
export class Watchdog<Item> {
  readonly #timeoutMs: number;
  readonly #tickMs: number;
  readonly #onTimeout: (item: Item) => void;
  /** In order of deadline, on a clock that runs `#blockedMs` behind. */
  readonly #deadlines = new Map<Item, number>();
  #blockedMs = 0;
  #timer: NodeJS.Timeout | undefined;
  #tickAt = 0;

  /** An item stays watched until `forget`, so `onTimeout` must call that. */
  constructor(timeoutMs: number, onTimeout: (item: Item) => void) {
    this.#timeoutMs = timeoutMs;
    this.#tickMs = Math.min(timeoutMs / 4, LONGEST_TICK_MS);
    this.#onTimeout = onTimeout;
  }

  watch(item: Item, now: number): void {
    this.#discountBlock(now);
    this.#deadlines.set(item, now - this.#blockedMs + this.#timeoutMs);
    if (this.#timer === undefined) this.#sleep(now, this.#tickMs);
    else this.#timer.ref();
  }

  /** The time, on a clock that stands still while the event loop is blocked and something is watched. */
  unblockedTime(now: number): number {
    this.#discountBlock(now);
    return now - this.#blockedMs;
  }

  /** How long the item has left, or `undefined` if it is not watched. */
  leftMs(item: Item, now: number): number | undefined {
    this.#discountBlock(now);
    const deadline = this.#deadlines.get(item);
    return deadline === undefined ? undefined : deadline - now + this.#blockedMs;
  }

  /** Whether the item was still watched. */
  forget(item: Item): boolean {
    const watched = this.#deadlines.delete(item);
    if (this.#deadlines.size === 0) this.#timer?.unref();
    return watched;
  }

  /** A tick that is only a little late is ordinary load, and excusing that would stretch every timeout. */
  #discountBlock(now: number): void {
    if (this.#timer === undefined || now <= this.#tickAt + this.#tickMs / 2) return;
    this.#blockedMs += now - this.#tickAt;
    this.#tickAt = now;
  }

  #sleep(now: number, ms: number): void {
    this.#tickAt = now + ms;
    // Timers run before sockets are read, so wait for the read: the reply may be there already.
    this.#timer = detached(() => setTimeout(() => setImmediate(() => this.#tick()), ms));
  }

  #tick(): void {
    const now = performance.now();
    this.#discountBlock(now);
    this.#timer = undefined;
    const expired: Item[] = [];
    for (const [item, deadline] of this.#deadlines) {
      const leftMs = deadline - now + this.#blockedMs;
      if (leftMs > 0) {
        this.#sleep(now, Math.min(leftMs, this.#tickMs));
        break;
      }
      expired.push(item);
    }
    for (const item of expired) this.#onTimeout(item);
  }
}
