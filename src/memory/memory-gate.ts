import {
  BLOCK,
  BLOCK_ON_REFUSAL,
  CLAIMS,
  DESCRIBES,
  END_LIFTED_PAUSE,
  GRANTED,
  NEEDS_TIME,
  NO_ROOM,
  NOT_PLAIN,
  OWN_BUCKET,
  PAUSE,
  PENALIZE,
  PLAIN_TAKE,
  PRECEDES_TAKE,
  REFILL,
  REFUND,
  RESET,
  RETRY,
  SHORT,
  TAKES,
  TOO_DEEP,
  UNBLOCK,
  UNTIMED,
} from '../../assembly/contract.js';
import { outOfRange } from '../core/checks.js';
import {
  type Adjustment,
  type Attempt,
  FITS,
  type Gate,
  PEEK,
  TURN_GRACE_MS,
  type Verdict,
} from '../core/gate.js';
import type { Rule } from '../core/limit.js';
import type { Key } from '../core/types.js';
import { findKey } from '../kernel/keys.js';
import type { Answer, Target } from '../kernel/target.js';
import type { Windows } from '../kernel/windows.js';
import type { Core } from './core.js';
import type { OwnLimit } from './own-limits.js';
import { MemoryVerdict } from './verdict.js';

const VERBS: Record<Adjustment, number> = {
  refund: REFUND,
  penalize: PENALIZE,
  pause: PAUSE,
  block: BLOCK,
  refill: REFILL,
  reset: RESET,
};

/** Decides on the word just found, reading only the clocks that its form needs. */
export function decideFound(
  { kernel, clock }: Core,
  windows: Windows | undefined,
  cost: number,
  flags: number,
): Answer {
  if (windows !== undefined) {
    windows.use(kernel, clock.wall());
    const answer = kernel.decide(cost, flags | UNTIMED, 0n);
    if (answer !== NEEDS_TIME) return answer;
  }
  return kernel.decide(cost, flags, clock.read());
}

function tooDeep(cost: number): RangeError {
  return outOfRange('cost', 'small enough that this limiter can hold the debt', cost);
}

/**
 * One bucket in shared memory: a single limiter's, or a key's under one limit. Each verb finds the bucket's
 * word, then reads the clock, and does both again if another thread got in first.
 */
export class MemoryGate implements Gate {
  readonly host: Core;
  readonly key: Key;
  /** The halves of the key's fingerprint, so that it is hashed once. A single limiter has none. */
  readonly low: number;
  readonly high: number;
  readonly own: OwnLimit | undefined;

  constructor(core: Core, key: Key = '', low = 0, high = 0, own: OwnLimit | undefined = undefined) {
    this.host = core;
    this.key = key;
    this.low = low;
    this.high = high;
    this.own = own;
  }

  static forKey(core: Core, key: Key, own: OwnLimit | undefined): MemoryGate {
    const { kernel } = core;
    findKey(core.hasher as Target, key);
    return new MemoryGate(core, key, kernel.fingerprintLow(), kernel.fingerprintHigh(), own);
  }

  /** The same key under another limit: one of its own, or the table's. */
  under(own: OwnLimit | undefined): MemoryGate {
    return new MemoryGate(this.host, this.key, this.low, this.high, own);
  }

  get limitId(): string {
    return this.own === undefined ? '' : this.own.id;
  }

  private get windows(): Windows | undefined {
    return this.own === undefined ? this.host.windows : this.own.windows;
  }

  rule(): Rule {
    return this.own === undefined ? this.host.rule() : this.own.rule;
  }

  /**
   * A take that makes no verdict, and is counted. Answers `NOT_PLAIN`, having taken and counted nothing, if a
   * block or a waiter may have a say.
   */
  takePlainly(cost: number, flags: number): Answer {
    if (this.own !== undefined && this.own.rule.blockMs > 0) return NOT_PLAIN;
    let answer: Answer;
    do {
      this.find();
      answer = decideFound(this.host, this.windows, cost, flags | PLAIN_TAKE);
    } while (answer === RETRY);
    return answer;
  }

  decide(cost: number, { takes, blocks, claim, isBrief, precedesTake }: Attempt): Verdict {
    const { host, windows } = this;
    const intent = takes ? TAKES : blocks || precedesTake ? PRECEDES_TAKE : 0;
    const flags = (isBrief ? 0 : DESCRIBES) | intent | (claim === undefined ? 0 : CLAIMS);
    let answer: Answer;
    let time = 0n;
    do {
      this.find();
      if (claim !== undefined) host.kernel.useClaim(claim.waitedMs, claim.lateMs);
      if (windows !== undefined) answer = decideFound(host, windows, cost, flags);
      else {
        time = host.clock.read();
        answer = host.kernel.decide(cost, flags, time);
      }
    } while (answer === RETRY);
    if (answer === TOO_DEEP) throw tooDeep(cost);
    if (isBrief && !takes && answer === GRANTED) return FITS;
    const verdict = new MemoryVerdict(this, answer, takes ? cost : 0, time);
    if (!(answer === SHORT && blocks && this.blockOnRefusal())) return verdict;
    // This refusal reports the block that it has started.
    const blocked = this.decide(cost, PEEK);
    return blocked.allowed ? verdict : blocked;
  }

  /** Books tokens ahead, unless they are further off than `timeoutMs`. */
  book(cost: number, timeoutMs: number): MemoryVerdict {
    let bookedAt = 0n;
    const answer = this.run((time) => {
      bookedAt = time;
      return this.host.kernel.book(cost, timeoutMs, time);
    });
    if (answer === TOO_DEEP) throw tooDeep(cost);
    return new MemoryVerdict(this, answer, cost, bookedAt);
  }

  adjust(verb: Adjustment, amount: number): boolean {
    // A pacer has no tokens to give back.
    if (verb === 'refund' && this.rule().form === 'pacer') return true;
    // A block belongs to the key, and is kept with the key's bucket for the table's limit.
    const isOwn = this.own !== undefined;
    if (isOwn && (verb === 'block' || verb === 'pause')) this.under(undefined).adjust('block', amount);
    if (verb === 'pause' && this.own?.form === OWN_BUCKET)
      this.host.kernel.notePausedLimit(this.own.fingerprint);
    const answer = isOwn && verb === 'block' ? GRANTED : this.apply(VERBS[verb], amount);
    if (isOwn && verb === 'reset') this.under(undefined).apply(UNBLOCK, 0);
    if (verb === 'reset' && this.host.hasher !== undefined) this.endLiftedPauses();
    if (answer === TOO_DEEP) throw tooDeep(amount);
    if (answer !== NO_ROOM) return true;
    throw new RangeError(`The table has no room left to ${verb} this key. Raise maxKeys`);
  }

  undo(cost: number, takenAt: bigint, ticket: number, isLate: boolean): void {
    this.run((time) => this.host.kernel.undo(cost, takenAt, ticket, isLate, time));
  }

  holdTurn(waitedMs: number, forMs: number): void {
    const { kernel } = this.host;
    this.run((time) => {
      kernel.useClaim(waitedMs, 0);
      return kernel.holdTurn(forMs === 0 ? 0 : forMs + TURN_GRACE_MS, time);
    });
  }

  /** Starts the limit's `blockMs`, and says whether the key is now blocked. */
  private blockOnRefusal(): boolean {
    const { blockMs } = this.rule();
    return blockMs > 0 && this.under(undefined).apply(BLOCK_ON_REFUSAL, blockMs) === GRANTED;
  }

  /** Fills the key's own buckets that were paused, once a reset has lifted the key's block. */
  private endLiftedPauses(): void {
    const { kernel, address, cell, clock } = this.host;
    for (let index = 0; kernel.pausedLimit(index) !== 0n; index++) {
      do kernel.findOwn(address, cell, this.low, this.high, kernel.pausedLimit(index), OWN_BUCKET, 1, 1, 1);
      while (kernel.adjust(END_LIFTED_PAUSE, 0, clock.read()) === RETRY);
    }
  }

  private apply(verb: number, amount: number): Answer {
    return this.run((time) => this.host.kernel.adjust(verb, amount, time));
  }

  private run(verb: (time: bigint) => Answer): Answer {
    const { kernel, clock } = this.host;
    for (;;) {
      this.find();
      this.windows?.use(kernel, clock.wall());
      const answer = verb(clock.read());
      if (answer !== RETRY) return answer;
    }
  }

  private find(): void {
    const { low, high, own } = this;
    const { kernel, address, cell, hasher } = this.host;
    if (hasher === undefined) kernel.findSingle(address, cell);
    else if (own === undefined) kernel.findHashed(address, cell, low, high);
    else {
      const { capacity, per } = own.rule;
      kernel.findOwn(address, cell, low, high, own.fingerprint, own.form, capacity, own.ratePerMs, per);
    }
  }
}
