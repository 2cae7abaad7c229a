import { show } from '../core/checks.js';
import { type Connection, replyCode } from './client.js';

const FIRST_PROBE_GAP_MS = 100;
/** Probes wait in the client while Redis is silent; spacing them out keeps their number small for days. */
const PROBE_GAP_GROWTH = 1.25;
/** With no call for this long after a probe was due, nothing says that the shard is still down. */
const STALE_MS = 5000;
const REPEAT_WARNING_MS = 60_000;

interface Stall {
  readonly error: Error;
  probeAt: number;
  gapMs: number;
}

/** Knows when Redis is not worth waiting for, and tells the user. Shards fail apart, as Cluster nodes do. */
export class Health {
  readonly #connection: Connection;
  readonly #name: string;
  readonly #onError: ((error: Error) => unknown) | undefined;
  readonly #probe: (shard: number) => Promise<unknown>;
  /** Shards that are silent though the client takes its connection for sound. */
  readonly #stalls = new Map<number, Stall>();
  /** Until the first connection or failure, a client that is not ready is only starting, and calls wait for it. */
  #starting = true;
  #offline: Error | undefined;
  #warnedOfOutage = false;
  readonly #warnedAt = new Map<string, number>();

  constructor(
    connection: Connection,
    name: string,
    onError: ((error: Error) => unknown) | undefined,
    probe: (shard: number) => Promise<unknown>,
  ) {
    this.#connection = connection;
    this.#name = name;
    this.#onError = onError;
    this.#probe = probe;
  }

  /** Why nothing should be sent to the shard now, if there is a reason. */
  obstacle(shard: number, now: number): Error | undefined {
    if (!this.#connection.isReady()) return this.#starting ? undefined : this.#goOffline();
    this.#starting = false;
    this.#offline = undefined;
    const stall = this.#stalls.get(shard);
    if (stall === undefined) return undefined;
    if (now > stall.probeAt + STALE_MS) {
      this.#stalls.delete(shard);
      return undefined;
    }
    if (now >= stall.probeAt) this.#sendProbe(shard, stall, now);
    return stall.error;
  }

  heard(shard: number): void {
    this.#starting = false;
    if (!this.#warnedOfOutage && this.#stalls.size === 0) return;
    this.#stalls.delete(shard);
    if (this.#stalls.size === 0) this.#warnedOfOutage = false;
  }

  failed(shard: number, error: Error): void {
    this.#starting = false;
    const code = replyCode(error);
    // An error from the server comes quickly, so there is no wait to spare later calls.
    if (code === undefined && this.#connection.isReady() && !this.#stalls.has(shard)) {
      const stall = { error, probeAt: 0, gapMs: FIRST_PROBE_GAP_MS };
      this.#stalls.set(shard, stall);
      this.#sendProbe(shard, stall, performance.now());
    }
    this.report(error, code);
  }

  /** A failure with a `kind` comes between good replies, so its warning is held back by time and not by outage. */
  report(error: Error, kind?: string): void {
    if (this.#onError !== undefined) {
      Promise.resolve(error)
        .then(this.#onError)
        .catch((thrown) => this.#warn(`its onError threw ${show(thrown?.message ?? thrown)}`));
      return;
    }
    if (kind === undefined) {
      if (this.#warnedOfOutage) return;
      this.#warnedOfOutage = true;
    } else {
      const now = performance.now();
      if (now < (this.#warnedAt.get(kind) ?? -Infinity) + REPEAT_WARNING_MS) return;
      this.#warnedAt.set(kind, now);
    }
    this.#warn(`whenUnavailable is answering in place of Redis: ${error.message}`);
  }

  #warn(text: string): void {
    process.emitWarning(`Limiter ${show(this.#name)}: ${text}`, { code: 'ATOMIC_BUCKET_REDIS' });
  }

  #goOffline(): Error {
    if (this.#offline === undefined) {
      this.#offline = new Error('The Redis client is not connected');
      // What was learnt of the old connection says nothing of the next.
      this.#stalls.clear();
      this.report(this.#offline);
    }
    return this.#offline;
  }

  #sendProbe(shard: number, stall: Stall, now: number): void {
    stall.probeAt = now + stall.gapMs;
    stall.gapMs *= PROBE_GAP_GROWTH;
    this.#probe(shard).then(
      () => this.heard(shard),
      (error: Error) => {
        if (replyCode(error) !== undefined) return this.heard(shard);
        // A rejected probe has left the client's queue, so the next need not hold back.
        stall.gapMs = FIRST_PROBE_GAP_MS;
        stall.probeAt = Math.min(stall.probeAt, performance.now() + FIRST_PROBE_GAP_MS);
      },
    );
  }
}
