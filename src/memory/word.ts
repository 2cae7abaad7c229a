import { DENIED, GRANTED, LAYOUT_VERSION, RETRY, TOO_DEEP } from '../../assembly/contract.js';
import { outOfRange } from '../core/checks.js';
import type { Decision } from '../core/types.js';
import type { Answer, SimpleVerb } from '../kernel/exports.js';
import { results } from '../kernel/modules.js';
import type { Core } from './core.js';

/** Where a limiter keeps its word. Registered, so that `allOf` takes limiters from the package's other build. */
export const WORD: unique symbol = Symbol.for(`atomic-bucket.word.${LAYOUT_VERSION}`);

/** The decision that the kernel reported with `answer`. */
export function decisionFor(answer: Answer): Decision {
  return {
    allowed: answer === GRANTED,
    remaining: results[0],
    retryAfterMs: results[1],
    resetAfterMs: results[2],
  };
}

/**
 * One bucket's word, and the kernel's verbs on it. Each finds the word, then reads the clock,
 * and does both again if another thread got in first.
 */
export abstract class Word {
  readonly core: Core;

  constructor(core: Core) {
    this.core = core;
  }

  abstract find(): void;

  /** Tells this word's waiters from those of the limiter's other words. */
  id(): string {
    return '';
  }

  /** `name` and `given` are the argument to blame for a debt that is too deep. */
  apply(verb: SimpleVerb, amount: number, name = 'cost', given = amount): Answer {
    const { kernel, clock } = this.core;
    for (;;) {
      this.find();
      const answer = kernel[verb](amount, clock.read());
      if (answer !== RETRY) return refuseDeepDebt(answer, name, given);
    }
  }

  /** Whether `cost` fits now. Takes nothing. */
  probe(cost: number, countDenial = false): Answer {
    const { kernel, clock } = this.core;
    for (;;) {
      this.find();
      const answer = kernel.probe(cost, clock.read());
      if (answer === DENIED && countDenial) kernel.countDenial();
      if (answer !== RETRY) return answer;
    }
  }

  book(cost: number, timeoutMs: number): Answer {
    const { kernel, clock } = this.core;
    for (;;) {
      this.find();
      const answer = kernel.book(cost, timeoutMs, clock.read());
      if (answer !== RETRY) return refuseDeepDebt(answer, 'cost', cost);
    }
  }

  /** The `book` or `probe` that has just given `answer`, as a decision. */
  describe(answer: Answer): Decision {
    this.core.kernel.describe(answer);
    return decisionFor(answer);
  }

  /** Undoes a booking that left the word at `end`, if it is still `expected`. Returns the steps that came back. */
  cancel(expected: bigint, cost: number, end = expected): bigint {
    const { kernel, clock, waits } = this.core;
    waits?.lineOf(this)?.wakeSoon();
    for (;;) {
      this.find();
      const answer = kernel.cancel(expected, end, cost, clock.read());
      if (answer !== RETRY) return answer === GRANTED ? expected - kernel.wordAfter() : 0n;
    }
  }

  /** The least whole units of `unitNs` until the ticket is due. */
  waitFor(ticket: bigint, unitNs: number): number {
    const { kernel, clock } = this.core;
    for (;;) {
      this.find();
      const units = kernel.waitFor(ticket, unitNs, clock.read());
      if (units >= 0) return units;
    }
  }
}

function refuseDeepDebt(answer: Answer, name: string, given: number): Answer {
  if (answer === TOO_DEEP) throw outOfRange(name, 'small enough that this limiter can hold the debt', given);
  return answer;
}
