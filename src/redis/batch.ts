import { inspect } from 'node:util';
import type { Level, Scale } from './scale.js';
import { FRACTION_UNITS, type Reply, UNREADABLE, type Verb } from './script.js';

/** One thing to do to one bucket. */
export interface Call {
  readonly key: string;
  readonly verb: Verb;
  readonly scale: Scale;
  /** In steps. */
  readonly cost: number;
  readonly bound: number;
  /** Told the outcome, once. Must not throw. */
  settle(outcome: Level | Error): void;
}

/** Calls that share one run of the script. */
export class Batch {
  readonly shard: number;
  /** Whether it takes keys of every shard, as a single server allows. It then counts as shard 0. */
  readonly mixed: boolean;
  readonly keys: string[] = [];
  readonly calls: Call[] = [];

  constructor(shard: number, mixed: boolean) {
    this.shard = shard;
    this.mixed = mixed;
  }

  /** The script's plan. Like calls in a row, the usual case, are described once. */
  plan(deadlineUs: number, now: number): string {
    const { calls } = this;
    let text = `[${Math.ceil(deadlineUs)}`;
    for (let start = 0, end = 1; start < calls.length; end++) {
      const { verb, scale, cost, bound } = calls[start];
      const next = calls[end] as Call | undefined;
      if (next?.verb === verb && next.scale === scale && next.cost === cost && next.bound === bound) continue;
      text += `,${end - start},${verb},${cost},${bound},${scale.text},${Math.ceil((now - scale.since) * 1000)}`;
      start = end;
    }
    return `${text}]`;
  }

  /** Hands each call its part of the script's reply. */
  answer(reply: Reply, onUnreadable: (error: Error) => void): void {
    const nowUs = Number(reply[0]);
    let at = 1;
    for (const call of this.calls) {
      const granted = Number(reply[at]);
      if (granted === UNREADABLE) {
        const error = new Error(`The value at ${inspect(this.keys[(at - 1) / 3])} is not a version-1 bucket`);
        onUnreadable(error);
        call.settle(error);
      } else {
        const phase = reply[at + 2];
        const isFrozen = Array.isArray(phase);
        const fraction = Number(isFrozen ? phase[0] : phase) / FRACTION_UNITS;
        const frozenUs = isFrozen ? Number(phase[1]) : 0;
        call.settle({ granted, steps: Number(reply[at + 1]), fraction, frozenUs, nowUs });
      }
      at += 3;
    }
  }

  fail(error: Error): void {
    for (const call of this.calls) call.settle(error);
  }
}
