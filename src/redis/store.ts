import { randomBytes } from 'node:crypto';
import { outOfRange } from '../core/checks.js';
import {
  type Adjustment,
  type Attempt,
  type Claim,
  PEEK,
  TURN_GRACE_MS,
  type Verdict,
} from '../core/gate.js';
import { allAllowed, undoAll } from '../waiting/all-or-none.js';
import type { FallibleStore, RedisGate } from './gate.js';
import { ALLOWED, NEVER } from './generated/script.js';
import { type Link, SEVERAL_SLOTS } from './link.js';
import type { Part, Verb } from './protocol.js';
import type { Reading } from './reading.js';
import { microseconds } from './scale.js';
import { RedisVerdict, type Undo } from './verdict.js';

type Outcome = Verdict[] | Error;

export function partOf({ key, scale }: RedisGate, cost: number, need = 0): Part {
  return {
    key,
    scale,
    cost: scale.steps(cost),
    need: need > cost ? scale.steps(need) : undefined,
    most: undefined,
  };
}

/** The store that is Redis itself: every operation is a call of the script. */
export class RedisStore implements FallibleStore {
  readonly link: Link;
  /** Names this instance as the owner of a turn. */
  readonly #owner = randomBytes(6).readUIntBE(0, 6);

  constructor(link: Link) {
    this.link = link;
  }

  decide(gates: readonly RedisGate[], costs: readonly number[], attempt: Attempt): Promise<Outcome> {
    const needs = attempt.claim?.needs;
    return this.#decideParts(
      gates.map((gate, index) => partOf(gate, costs[index], needs?.[index])),
      attempt,
    );
  }

  async adjust(gate: RedisGate, verb: Adjustment, amount: number): Promise<Error | undefined> {
    const isSpan = verb === 'pause' || verb === 'block';
    const fields = isSpan ? `,"span":${microseconds(amount)}` : '';
    const outcome = await this.ask(verb, partOf(gate, isSpan ? 0 : amount), fields);
    if (outcome instanceof Error) return outcome;
    if (outcome[0].status !== NEVER) return undefined;
    throw outOfRange('cost', 'small enough for the bucket to hold the debt', amount);
  }

  holdTurn(gate: RedisGate, waitedMs: number, forMs: number): void {
    const claim = this.#describeClaim({ waitedMs, lateMs: 0, needs: undefined });
    this.tell('turn', partOf(gate, 0), `${claim},"span":${microseconds(forMs && forMs + TURN_GRACE_MS)}`);
  }

  ask(verb: Verb, part: Part, fields = '', attempt = PEEK): Promise<Reading[] | Error> {
    return new Promise((settle) => this.link.submit({ verb, parts: [part], attempt, fields, settle }));
  }

  /** For a call that nobody waits for. */
  tell(verb: Verb, part: Part, fields = ''): void {
    this.link.submit({ verb, parts: [part], attempt: PEEK, fields, settle: undefined });
  }

  /** It goes under the limit that is in force, or it would bring an old rate back. */
  readonly undo: Undo = ({ key, scale: takenUnder, cost }, reading, late) => {
    let scale = takenUnder;
    while (scale.successor !== undefined) scale = scale.successor;
    const stepsEach = scale.stepsPerToken / takenUnder.stepsPerToken;
    const take = `,"take":{${takenUnder.describeTake(reading, stepsEach)},"late":${late}}`;
    return this.ask('undo', { key, scale, cost: Math.floor(cost * stepsEach) }, take);
  };

  /** Whole ms are exact enough, and let the waiters of one round be described together. */
  #describeClaim({ waitedMs, lateMs }: Claim): string {
    const [waited, late] = [Math.floor(waitedMs) * 1000, Math.floor(lateMs * 10) * 100];
    return `,"claim":{"owner":${this.#owner},"waited":${waited},"late":${late}}`;
  }

  #decideParts(parts: readonly Part[], attempt: Attempt): Promise<Outcome> {
    const fields = attempt.claim === undefined ? '' : this.#describeClaim(attempt.claim);
    return new Promise((resolve) => {
      const settle = (outcome: Reading[] | Error): void => {
        if (outcome instanceof Error) {
          resolve(outcome === SEVERAL_SLOTS ? this.#decideAcrossSlots(parts, attempt) : outcome);
          return;
        }
        const undo =
          attempt.takes && outcome.every(({ status }) => status === ALLOWED) ? this.undo : undefined;
        resolve(outcome.map((reading, index) => new RedisVerdict(parts[index], reading, undo)));
      };
      this.link.submit({ verb: 'decide', parts, attempt, fields, settle });
    });
  }

  /** One script cannot touch several slots of a cluster. Looking before taking leaves an undo only to a race. */
  async #decideAcrossSlots(parts: readonly Part[], attempt: Attempt): Promise<Outcome> {
    const looks = await this.#askEachSlot(parts, { ...attempt, takes: false });
    const failure = looks.find((look) => look instanceof Error);
    if (failure !== undefined || !attempt.takes || !allAllowed(looks as Verdict[])) {
      return failure ?? (looks as Verdict[]);
    }
    const takes = await this.#askEachSlot(parts, attempt);
    const verdicts = takes.filter((take): take is Verdict => !(take instanceof Error));
    if (verdicts.length === takes.length && allAllowed(verdicts)) return verdicts;
    await undoAll(verdicts);
    const afterUndo = verdicts.map((verdict, index) =>
      verdict.allowed ? (looks[index] as Verdict) : verdict,
    );
    return takes.find((take) => take instanceof Error) ?? afterUndo;
  }

  /** Gives each part's verdict, or the failure of its slot. */
  async #askEachSlot(parts: readonly Part[], attempt: Attempt): Promise<(Verdict | Error)[]> {
    const shards = parts.map(({ key }) => this.link.shardOf(key));
    const answers = new Array<Verdict | Error>(parts.length);
    const askSlot = async (shard: number): Promise<void> => {
      const positions = [...parts.keys()].filter((index) => shards[index] === shard);
      const outcome = await this.#decideParts(
        positions.map((position) => parts[position]),
        attempt,
      );
      for (const [index, position] of positions.entries()) {
        answers[position] = outcome instanceof Error ? outcome : outcome[index];
      }
    };
    await Promise.all([...new Set(shards)].map(askSlot));
    return answers;
  }
}
