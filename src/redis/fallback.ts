import { show } from '../core/checks.js';
import type { Adjustment, Attempt, Gate, Verdict } from '../core/gate.js';
import type { Rule } from '../core/limit.js';
import { allAllowed } from '../waiting/all-or-none.js';
import type { FallibleStore, GateStore, RedisGate } from './gate.js';
import { Ledger } from './ledger.js';
import type { Settings } from './options.js';
import { Shares } from './shares.js';
import type { RedisStore } from './store.js';

/** Nothing says when Redis will be back, so a denied caller is told to ask again soon. */
const DENY_RETRY_MS = 1000;

function nothingToUndo(): void {}

/** The answer of `'allow'` or `'deny'`, which is the same for every call that could ever fit. */
function fixedVerdict(allows: boolean, { capacity }: Rule, cost: number): Verdict {
  const reason = cost > capacity ? 'never' : allows || cost === 0 ? undefined : 'unavailable';
  const waitMs = reason === 'never' ? Infinity : reason === undefined ? 0 : DENY_RETRY_MS;
  const resetAfterMs = allows ? 0 : DENY_RETRY_MS;
  return {
    allowed: reason === undefined,
    remaining: allows ? Math.floor(capacity) : 0,
    retryAfterMs: waitMs,
    resetAfterMs,
    degraded: true,
    reason,
    waitMs,
    turnMs: 0,
    moreAfterMs: resetAfterMs,
    undo: nothingToUndo,
  };
}

/** A share's verdict, marked as the policy's. `onUndo` is told if its take is undone. */
function degradedVerdict(verdict: Verdict, onUndo: ((tokens: number) => void) | undefined): Verdict {
  const { allowed, remaining, retryAfterMs, resetAfterMs, reason, waitMs, turnMs, moreAfterMs } = verdict;
  let tell = onUndo;
  const undo = (late?: boolean, tokens = Infinity): unknown => {
    tell?.(tokens);
    tell = undefined;
    return verdict.undo(late, tokens);
  };
  return {
    allowed,
    remaining,
    retryAfterMs,
    resetAfterMs,
    degraded: true,
    reason,
    waitMs,
    turnMs,
    moreAfterMs,
    undo,
  };
}

/** The outermost store: where the one behind it fails, the `whenUnavailable` policy answers. */
export class Fallback implements GateStore {
  /** The takes that were rejected under the policy `'throw'`. */
  rejected = 0;
  readonly #store: FallibleStore;
  readonly #settings: Settings;
  readonly #local: { readonly shares: Shares; readonly ledger: Ledger } | undefined;

  /** `store` is `redis` itself, or leases in front of it. */
  constructor(store: FallibleStore, redis: RedisStore, settings: Settings) {
    const { policy, rule } = settings;
    this.#store = store;
    this.#settings = settings;
    if (typeof policy === 'string') return;
    const shares = new Shares(rule, policy.instances);
    this.#local = { shares, ledger: new Ledger(redis, shares) };
  }

  reconfigure(rule: Rule): void {
    this.#local?.shares.reconfigure(rule);
  }

  decide(gates: readonly Gate[], costs: readonly number[], attempt: Attempt): Promise<Verdict[]> {
    const ours = gates as readonly RedisGate[];
    return this.#store
      .decide(ours, costs, attempt)
      .then((outcome) =>
        Array.isArray(outcome) ? outcome : this.decideWithoutRedis(ours, costs, attempt, outcome),
      );
  }

  decideWithoutRedis(
    gates: readonly RedisGate[],
    costs: readonly number[],
    attempt: Attempt,
    cause: Error,
  ): Verdict[] {
    const { policy } = this.#settings;
    if (policy === 'throw') {
      if (attempt.takes) this.rejected++;
      throw this.#unavailable(cause);
    }
    if (this.#local === undefined) {
      return gates.map((gate, index) => fixedVerdict(policy === 'allow', gate.rule(), costs[index]));
    }
    const { shares, ledger } = this.#local;
    const verdicts = shares.decide(gates, costs, attempt);
    const hasTaken = attempt.takes && allAllowed(verdicts);
    return verdicts.map((verdict, index) => {
      if (!hasTaken) return degradedVerdict(verdict, undefined);
      ledger.record(gates[index], costs[index]);
      return degradedVerdict(verdict, (tokens) =>
        ledger.record(gates[index], -Math.min(costs[index], tokens)),
      );
    });
  }

  async adjust(gate: RedisGate, verb: Adjustment, amount: number): Promise<boolean> {
    const local = this.#local;
    const movesTokens = verb === 'refund' || verb === 'penalize';
    // The other verbs always reach the share too, so that they hold if an outage comes later.
    if (!movesTokens) local?.shares.note(gate, verb, amount);
    if (verb === 'reset' || verb === 'refill') local?.ledger.record(gate, -Infinity);
    const failure = await this.#store.adjust(gate, verb, amount);
    if (failure === undefined) return true;
    if (this.#settings.policy === 'throw') throw this.#unavailable(failure);
    if (movesTokens) local?.shares.adjust(gate, verb, amount);
    if (verb === 'refund') local?.ledger.record(gate, -amount);
    return false;
  }

  holdTurn(gate: RedisGate, waitedMs: number, forMs: number): void {
    this.#store.holdTurn(gate, waitedMs, forMs);
    this.#local?.shares.gateFor(gate).holdTurn(waitedMs, forMs);
  }

  #unavailable(cause: Error): Error {
    const error = new Error(`Limiter ${show(this.#settings.name)} cannot use Redis: ${cause.message}`, {
      cause,
    });
    return Object.assign(error, { code: 'ERR_REDIS_UNAVAILABLE' });
  }
}
