import type { Connection } from './client.js';
import { replyCode } from './faults.js';
import type { Reporter } from './reporter.js';

const FIRST_PROBE_GAP_MS = 100;
/** Probes wait in the client while Redis is silent; spacing them out keeps their number small for days. */
const PROBE_GAP_GROWTH = 1.25;
/** With no call for this long after a probe was due, nothing says that the shard is still down. */
const STALE_MS = 5000;
/** With these errors Redis still answers reads, so only a write shows that it has recovered. */
const REFUSES_WRITES = new Set(['OOM', 'READONLY', 'MISCONF', 'NOREPLICAS']);

/** A shard that is silent, though the client takes its connection for sound. */
interface Stall {
  readonly error: Error;
  probeAt: number;
  gapMs: number;
}

/** Knows whether Redis is answering, and when it is not worth waiting for. Shards fail apart, as Cluster nodes do. */
export class Health {
  readonly #connection: Connection;
  readonly #reporter: Reporter;
  readonly #probe: (shard: number) => Promise<unknown>;
  readonly #stalls = new Map<number, Stall>();
  /** The shards whose last run got an error from the server, each with its code and time. */
  readonly #refusals = new Map<number, { code: string; at: number }>();
  #offline: Error | undefined;
  /** Whether a failure has been reported, and no recovery since. */
  #isDown = false;

  constructor(connection: Connection, reporter: Reporter, probe: (shard: number) => Promise<unknown>) {
    this.#connection = connection;
    this.#reporter = reporter;
    this.#probe = probe;
  }

  get isUp(): boolean {
    return this.#connection.isReady() && this.#stalls.size === 0 && this.#refusals.size === 0;
  }

  /** Why nothing should be sent to the shard now, if there is a reason. */
  obstacle(shard: number, now: number): Error | undefined {
    if (!this.#connection.isReady()) return this.#goOffline();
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

  /** The shard has replied, so it is not silent. */
  heard(shard: number): void {
    if (!this.#isDown) return;
    this.#stalls.delete(shard);
    if (!this.isUp) return;
    this.#isDown = false;
    this.#reporter.recovered();
  }

  /** The shard has run a batch. */
  succeeded(shard: number, hasWritten: boolean): void {
    if (!this.#isDown) return;
    const now = performance.now();
    // A shard that failed and has had no call since must not count as down for ever while the others answer.
    for (const [other, { probeAt }] of this.#stalls) if (now > probeAt + STALE_MS) this.#stalls.delete(other);
    for (const [other, { code, at }] of this.#refusals) {
      const isOver = other === shard ? hasWritten || !REFUSES_WRITES.has(code) : now > at + STALE_MS;
      if (isOver) this.#refusals.delete(other);
    }
    this.heard(shard);
  }

  failed(shard: number, error: Error): void {
    this.#isDown = true;
    const code = replyCode(error);
    // An error from the server comes quickly, so later calls lose nothing by trying.
    if (code !== undefined) this.#refusals.set(shard, { code, at: performance.now() });
    else if (this.#connection.isReady() && !this.#stalls.has(shard)) {
      const stall = { error, probeAt: 0, gapMs: FIRST_PROBE_GAP_MS };
      this.#stalls.set(shard, stall);
      this.#sendProbe(shard, stall, performance.now());
    }
    this.#reporter.failed(error, code);
  }

  #goOffline(): Error {
    if (this.#offline === undefined) {
      this.#offline = new Error('The Redis client is not connected');
      this.#isDown = true;
      // What was learnt of the old connection says nothing of the next.
      this.#stalls.clear();
      this.#refusals.clear();
      this.#reporter.failed(this.#offline);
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
