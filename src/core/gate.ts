// The one interface between a limit and all that uses it: waiting, `allOf`, streams and HTTP.
import type { Clock } from './clock.js';
import type { Rule } from './limit.js';
import type { MaybeAsync } from './maybe-async.js';
import type { Costs, Decision, Key } from './types.js';

/** One limit on one key, whatever its form and wherever it is kept. In memory it answers at once. */
export interface Gate {
  readonly host: Host;
  /** The empty string for a limiter that has no keys. */
  readonly key: Key;
  /** The empty string for the host's limit, and `identityOf` the rule for a limit of the key's own. */
  readonly limitId: string;
  /** The limit in force. */
  rule(): Rule;
  /** Judges a cost, and takes it if `attempt.takes`. It counts nothing in `stats()`. */
  decide(cost: number, attempt: Attempt): MaybeAsync<Verdict>;
  /** Gives false if a remote store was away. The caller has checked `amount`, and wakes the waiters. */
  adjust(verb: Adjustment, amount: number): MaybeAsync<boolean>;
  /**
   * Gives this thread the turn for `forMs`, unless it belongs to a thread that has waited longer than
   * `waitedMs`. While a thread has the turn, a cost above 0 is refused to all but its own waiters and to
   * waiters that have waited longer. With `forMs` at 0, this thread gives up the turn if it has it.
   * It never throws, and nobody waits for it.
   */
  holdTurn(waitedMs: number, forMs: number): void;
}

/**
 * `refund` and `penalize` take tokens; `pause` and `block` take milliseconds. `refill` fills the bucket.
 * `reset` does too, and lifts the key's block and pause.
 */
export type Adjustment = 'refund' | 'penalize' | 'pause' | 'block' | 'refill' | 'reset';

/** What all the gates of one limiter have in common on one thread. */
export interface Host {
  readonly clock: Clock;
  /** The most waiters for one gate. */
  readonly maxQueue: number;
  /** Set if the gates answer by promise. */
  readonly store: RemoteStore | undefined;
  /** The waiters. It starts as `undefined`, and only the waiting layer sets it. */
  queues: Queues | undefined;
  /** Adds a call that has had its final answer to `stats()`. */
  count(allowed: boolean, degraded: boolean): void;
}

/** What a host may ask about its waiters. */
export interface Queues {
  /** The waiters for all gates. */
  readonly waiting: number;
  /** Whether no gate has waiters, or had any earlier in this turn of the event loop. */
  readonly isEmpty: boolean;
  /** Has the waiters for a key, or for every key, look again after a change. */
  wake(key?: Key): void;
}

/** A place outside this process where limits are kept. */
export interface RemoteStore {
  /**
   * As `Gate.decide`, for several gates of one host: all are charged or none. If any refuses, the verdicts
   * of the rest are those of a peek. Calls reach the store in the order in which they were made.
   */
  decide(gates: readonly Gate[], costs: readonly number[], attempt: Attempt): Promise<Verdict[]>;
}

/** How a cost is offered to a gate. */
export interface Attempt {
  /** Whether tokens that are there are taken. */
  readonly takes: boolean;
  /** Whether a refusal for the reason `'short'` starts the limit's `blockMs`, and reports that wait. */
  readonly blocks: boolean;
  /** Set if the call is a waiter's. */
  readonly claim: Claim | undefined;
  /** Set if only `allowed`, `reason` and `undo` will be used, so that the verdict's numbers may be anything. */
  readonly isBrief?: boolean;
  /** Set on the look at a gate of a call that is to take. Unlike a peek, it makes new amounts count from now. */
  readonly precedesTake?: boolean;
}

/** What a waiter brings that other calls lack. */
export interface Claim {
  /** How long its queue has waited. It passes the turn of a thread that has waited less. */
  readonly waitedMs: number;
  /**
   * How late it is. A token bucket or a pacer lets it take what has overflowed in that time, so that
   * coarse timers do not lower the rate. A quota ignores it.
   */
  readonly lateMs: number;
  /**
   * For a remote store, the tokens that each gate must hold, though only the cost is taken. Several waiters
   * share a round trip, and this keeps a small cost from passing a large one that was just refused.
   * A verdict's times are still those of the cost itself.
   */
  readonly needs: readonly number[] | undefined;
}

/** Gives all attempts one shape, which keeps the gates' code fast. */
function attempt({ takes = false, blocks = false, isBrief = false, precedesTake = false }): Attempt {
  return { takes, blocks, claim: undefined, isBrief, precedesTake };
}

export const PEEK: Attempt = attempt({});
export const PEEK_BRIEFLY: Attempt = attempt({ isBrief: true });
export const PEEK_AND_BLOCK: Attempt = attempt({ blocks: true });
export const LOOK_BEFORE_TAKE: Attempt = attempt({ precedesTake: true });
/** A `consume`. */
export const TAKE: Attempt = attempt({ takes: true, blocks: true });
/** A `tryAcquire`. */
export const TAKE_BRIEFLY: Attempt = attempt({ takes: true, blocks: true, isBrief: true });
/** A take whose refusal starts no block. */
export const TAKE_GENTLY: Attempt = attempt({ takes: true });
export const TAKE_GENTLY_AND_BRIEFLY: Attempt = attempt({ takes: true, isBrief: true });

/**
 * Why a gate refused, in the order in which the reasons are tested.
 * - `never`: the cost is above the capacity.
 * - `unavailable`: the store is away, and its policy refuses.
 * - `blocked`: the key is blocked or paused.
 * - `turn`: waiters have the turn.
 * - `short`: the tokens are not there.
 */
export type Reason = 'never' | 'unavailable' | 'blocked' | 'turn' | 'short';

/** A gate's answer. If nothing was taken, `remaining` and `resetAfterMs` describe the bucket as it is. */
export interface Verdict extends Readonly<Decision> {
  /** `undefined` if allowed. */
  readonly reason: Reason | undefined;
  /** The time until the cost fits and no block stands, not rounded. It ignores the turn. */
  readonly waitMs: number;
  /** For the reason `'turn'`, the time until the thread that has it will look again. Otherwise 0. */
  readonly turnMs: number;
  /** The least whole ms after which `remaining` is higher; 0 if the bucket is full. */
  readonly moreAfterMs: number;
  /**
   * Takes back what this verdict took, once. That is not a refund: tokens that the limit has made up for
   * since the take do not come back twice. It does nothing if nothing was taken, and it wakes nobody.
   * `late` is set when a caller chooses to give its tokens back, perhaps long after the take. Without it the
   * library is mending a lost race, and must never give back so much that the bound could be passed.
   * With `tokens`, only that much of the take is undone, and the rest stands for good.
   */
  undo(late?: boolean, tokens?: number): MaybeAsync<unknown>;
}

/** A verdict that allows, and says nothing more. */
export const FITS: Verdict = {
  allowed: true,
  remaining: 0,
  retryAfterMs: 0,
  resetAfterMs: 0,
  reason: undefined,
  waitMs: 0,
  turnMs: 0,
  moreAfterMs: 0,
  undo() {},
};

/** How long a turn outlasts the time at which its holder should have looked again. */
export const TURN_GRACE_MS = 80;

/** The gates that one call is charged to, each with its cost. No gate is there twice. */
export interface Charge {
  readonly gates: readonly Gate[];
  readonly costs: readonly number[];
}

/** Registered, so that the ESM and CJS builds take each other's limiters. The number is the version of `Gate`. */
export const CHARGE: unique symbol = Symbol.for('atomic-bucket.charge.2');

/** A limiter with no keys: a single bucket, a pacer, a `forKey` bucket or an `allOf`. */
export interface Chargeable {
  /** Checks a cost, and says which gates it is charged to. */
  [CHARGE](cost: Costs): Charge;
}

export function isChargeable(value: unknown): value is Chargeable {
  return typeof (value as Partial<Chargeable> | null | undefined)?.[CHARGE] === 'function';
}
