import { PEEK, type Verdict } from '../core/gate.js';
import { isQuota } from '../core/limit.js';
import { replyCode } from './faults.js';
import type { RedisGate } from './gate.js';
import type { Shares } from './shares.js';
import { partOf, type RedisStore } from './store.js';

/** Further keys go unrecorded, so that a flood of keys in a long outage cannot fill this process. */
const MOST_ENTRIES = 100_000;

interface Entry {
  gate: RedisGate;
  tokens: number;
  largestCost: number;
  /** When the first of them was admitted. */
  readonly since: number;
}

/**
 * What the shares have admitted and Redis does not know of. Redis goes on refilling during an outage, so unless
 * it is charged afterwards, a link that keeps dropping would let each key spend that refill a second time.
 */
export class Ledger {
  readonly #redis: RedisStore;
  readonly #shares: Shares;
  /** For each shard, its entries by gate. */
  readonly #shards = new Map<number, Map<string, Entry>>();
  #size = 0;

  constructor(redis: RedisStore, shares: Shares) {
    this.#redis = redis;
    this.#shares = shares;
    redis.link.onAnswer = (shard) => this.#size > 0 && this.#settle(shard);
  }

  /** Tokens below 0 were given back. */
  record(gate: RedisGate, tokens: number, since = performance.now()): void {
    const shard = this.#redis.link.shardOf(gate.key);
    const entry = this.#shards.get(shard)?.get(gate.id);
    if (entry !== undefined) {
      entry.gate = gate;
      entry.largestCost = Math.max(entry.largestCost, tokens);
      entry.tokens = Math.max(entry.tokens + tokens, 0);
    } else if (tokens > 0 && this.#size < MOST_ENTRIES) {
      this.#shards.set(
        shard,
        (this.#shards.get(shard) ?? new Map()).set(gate.id, { gate, tokens, largestCost: tokens, since }),
      );
      this.#size++;
    }
  }

  #settle(shard: number): void {
    const entries = this.#shards.get(shard);
    if (entries === undefined) return;
    this.#shards.delete(shard);
    this.#size -= entries.size;
    const now = performance.now();
    for (const entry of entries.values()) this.#charge(entry, this.#stillCounting(entry, now));
  }

  async #charge({ gate, since }: Entry, tokens: number): Promise<void> {
    if (tokens <= 0) return;
    const part = partOf(gate, tokens);
    const outcome = await this.#redis.ask('charge', part);
    if (outcome instanceof Error) {
      // A lost link is worth another try. A server that refuses would refuse again.
      if (replyCode(outcome) === undefined) this.record(gate, tokens, since);
      return;
    }
    // If all the instances' charges may leave the bucket in debt, the share waits while that is paid off.
    // Otherwise the next outage could spend the refill that is paying it.
    const mayBeInDebt = part.scale.free(outcome[0]) < (this.#shares.instances - 1) * part.cost;
    if (mayBeInDebt && !isQuota(gate.rule())) this.#shares.note(gate, 'penalize', tokens);
  }

  /** The tokens of an entry that the limit has not made up for by now. */
  #stillCounting({ gate, tokens, largestCost, since }: Entry, now: number): number {
    const share = this.#shares.gateFor(gate);
    const { capacity, rate, per } = share.rule();
    const { remaining, resetAfterMs } = share.decide(0, PEEK) as Verdict;
    if (isQuota(gate.rule())) {
      // A share that is used up may also owe the rest of a cost that was larger than it.
      const spent = remaining > 0 ? Math.ceil(capacity) - remaining : Math.max(capacity, largestCost);
      return resetAfterMs === 0 ? 0 : Math.min(tokens, spent);
    }
    // Redis has kept at most a capacity of its refill. The rest overflowed, which pays for as many tokens.
    const overflowed = Math.max(((now - since) * rate) / per - capacity, 0);
    const lacking = (resetAfterMs * rate) / per;
    return Math.min(tokens, Math.max(tokens - overflowed, lacking));
  }
}
