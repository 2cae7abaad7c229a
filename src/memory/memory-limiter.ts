import { DESCRIBES, GRANTED, NOT_PLAIN } from '../../assembly/contract.js';
import { checkAmount, checkWaitOptions } from '../core/checks.js';
import { INSPECT } from '../core/describe.js';
import { PEEK, TAKE, TAKE_BRIEFLY, type Verdict } from '../core/gate.js';
import { isQuota } from '../core/limit.js';
import type { Decision, Reservation, TimeoutOptions } from '../core/types.js';
import { GateLimiter } from '../waiting/gate-limiter.js';
import { adjust, decideOne, decisionOf } from '../waiting/verbs.js';
import { acquireSync, TIMEOUT_ONLY } from '../waiting/wait-sync.js';
import type { MemoryGate } from './memory-gate.js';
import { FILE } from './store.js';
import { plainDecision } from './verdict.js';

/** What buckets, keys and pacers in memory have in common. */
export abstract class MemoryLimiter extends GateLimiter<MemoryGate> {
  /** Takes `cost` tokens if all are there. A denial takes nothing. */
  tryAcquire(cost = 1): boolean {
    const answer = this.gate.takePlainly(checkAmount('cost', cost), 0);
    return answer === NOT_PLAIN
      ? (decideOne(this.gate, cost, TAKE_BRIEFLY) as Verdict).allowed
      : answer === GRANTED;
  }

  /** As `tryAcquire`, with detail. */
  consume(cost = 1): Decision {
    const answer = this.gate.takePlainly(checkAmount('cost', cost), DESCRIBES);
    return answer === NOT_PLAIN
      ? decisionOf(decideOne(this.gate, cost, TAKE) as Verdict)
      : plainDecision(answer);
  }

  /** What `consume` would answer, except that nothing is taken, counted or blocked. */
  peek(cost = 1): Decision {
    return decisionOf(decideOne(this.gate, checkAmount('cost', cost), PEEK) as Verdict);
  }

  /** Blocks the thread until its turn. Returns `false` if the wait would pass `timeoutMs`, or once it has. */
  acquireSync(cost = 1, options?: TimeoutOptions): boolean {
    return acquireSync(this.gate, checkAmount('cost', cost), options);
  }

  /** Books `cost` tokens ahead, and says how long to wait before using them. A quota cannot be booked. */
  reserve(cost = 1, options?: TimeoutOptions): Reservation {
    const { gate } = this;
    if (isQuota(gate.rule()))
      throw new TypeError('A quota has no reserve. Use acquire to wait for its tokens');
    const booking = gate.book(checkAmount('cost', cost), checkWaitOptions(options, TIMEOUT_ONLY));
    gate.host.count(booking.allowed);
    return {
      ok: booking.allowed,
      waitMs: Math.ceil(booking.waitMs),
      cancel(): void {
        booking.undo();
        gate.host.queues?.wake(gate.key);
      },
    };
  }

  /** Empties the bucket, and neither admits nor refills for `ms`. Of two pauses, the later end holds. */
  pause(ms: number): void {
    adjust(this.gate, 'pause', ms);
  }

  /** Refuses every cost above 0 for `ms`, which may be `Infinity`. The tokens go on refilling. */
  block(ms: number): void {
    adjust(this.gate, 'block', ms);
  }

  /** Fills the bucket, and lifts a block or a pause. */
  reset(): void {
    adjust(this.gate, 'reset', 0);
  }

  /** @internal */
  get [FILE](): string | undefined {
    return this.gate.host.place.region.backing?.path;
  }

  /** @internal */
  [INSPECT](): string {
    return this.toString();
  }
}
