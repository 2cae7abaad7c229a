import type { Adjustment, Attempt, Gate, Host, RemoteStore, Verdict } from '../core/gate.js';
import type { Rule } from '../core/limit.js';
import type { Scale } from './scale.js';

/** What the gates of one limiter share. */
export interface RedisHost extends Host {
  readonly store: GateStore;
  /** The table's limit. */
  readonly scale: Scale;
}

/** A store that always answers, from Redis or else by the outage policy. */
export interface GateStore extends RemoteStore {
  adjust(gate: RedisGate, verb: Adjustment, amount: number): Promise<boolean>;
  holdTurn(gate: RedisGate, waitedMs: number, forMs: number): void;
}

/** A store that depends on Redis. When that fails, it resolves with the error. */
export interface FallibleStore {
  decide(gates: readonly RedisGate[], costs: readonly number[], attempt: Attempt): Promise<Verdict[] | Error>;
  adjust(gate: RedisGate, verb: Adjustment, amount: number): Promise<Error | undefined>;
  holdTurn(gate: RedisGate, waitedMs: number, forMs: number): void;
}

/** A limit of a key's own. Equal limits are one object, so that their calls can be described together. */
export interface OwnLimit {
  readonly id: string;
  readonly scale: Scale;
}

/** One limit on one key in Redis. */
export class RedisGate implements Gate {
  readonly host: RedisHost;
  readonly key: string;
  readonly limitId: string;
  readonly #ownScale: Scale | undefined;

  constructor(host: RedisHost, key: string, own: OwnLimit | undefined) {
    this.host = host;
    this.key = key;
    this.limitId = own?.id ?? '';
    this.#ownScale = own?.scale;
  }

  get scale(): Scale {
    return this.#ownScale ?? this.host.scale;
  }

  /** Tells the gates of one host apart. The usual one is the key itself, so that it costs nothing to make. */
  get id(): string {
    return this.limitId === '' ? this.idOfTableGate : `\0${this.limitId.length} ${this.limitId}${this.key}`;
  }

  get idOfTableGate(): string {
    return this.key.charCodeAt(0) === 0 ? `\0${this.key}` : this.key;
  }

  rule(): Rule {
    return this.scale.rule;
  }

  async decide(cost: number, attempt: Attempt): Promise<Verdict> {
    return (await this.host.store.decide([this], [cost], attempt))[0];
  }

  adjust(verb: Adjustment, amount: number): Promise<boolean> {
    return this.host.store.adjust(this, verb, amount);
  }

  holdTurn(waitedMs: number, forMs: number): void {
    this.host.store.holdTurn(this, waitedMs, forMs);
  }
}
