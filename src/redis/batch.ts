import type { Attempt } from '../core/gate.js';
import { unreadableValue } from './faults.js';
import { BucketScale, TableBucketScale } from './forms.js';
import { UNREADABLE } from './generated/script.js';
import { Names } from './names.js';
import type { Call, Part } from './protocol.js';
import { FIRST_READING, type Reading, type Reply, readingAt } from './reading.js';
import type { Moment } from './scale.js';

/** A call may have many keys, and a script can hand only so many to one command. */
const MOST_KEYS = 1024;

/** Whether the script's short cut can serve the call. */
function isPlainTake({ verb, parts, attempt }: Call): boolean {
  const { scale, cost, most } = parts[0];
  if (!(verb === 'decide' && parts.length === 1 && scale instanceof TableBucketScale)) return false;
  const startsBlocks = attempt.blocks || scale.rule.blockMs === 0;
  const isTake = attempt.takes && attempt.claim === undefined && most === undefined;
  return isTake && startsBlocks && cost > 0 && cost <= scale.capacity;
}

/** The first of the parts that has the same user key as the one at `index`. */
function firstWithKey(parts: readonly Part[], index: number): number {
  let first = 0;
  while (first < index && parts[first].key !== parts[index].key) first++;
  return first;
}

/** Whether the call needs each key's token bucket beside its record. A reset may have to end its pause. */
function touchesBucket({ verb, parts }: Call): boolean {
  for (const { scale } of parts) if (scale instanceof BucketScale) return true;
  return verb === 'reset';
}

function sameAttempt(one: Attempt, other: Attempt): boolean {
  return one.takes === other.takes && one.blocks === other.blocks && !one.claim === !other.claim;
}

/** Whether the two differ only in their keys. */
function areAlike(one: Call, other: Call): boolean {
  const { parts } = one;
  if (one.verb !== other.verb || one.fields !== other.fields || parts.length !== other.parts.length)
    return false;
  for (let index = 0; index < parts.length; index++) {
    const mine = parts[index];
    const theirs = other.parts[index];
    if (mine.scale !== theirs.scale || mine.cost !== theirs.cost) return false;
    if (mine.need !== theirs.need || mine.most !== theirs.most) return false;
    if (firstWithKey(parts, index) !== firstWithKey(other.parts, index)) return false;
  }
  return sameAttempt(one.attempt, other.attempt);
}

function describeGroup(call: Call, count: number, moment: Moment): string {
  const { verb, parts, attempt, fields } = call;
  if (isPlainTake(call)) {
    return `${count},${parts[0].cost},${(parts[0].scale as TableBucketScale).describePlainly(moment)}`;
  }
  const keysEach = touchesBucket(call) ? 2 : 1;
  let width = 0;
  const gates = parts.map(({ scale, cost, need, most }, index) => {
    const first = firstWithKey(parts, index);
    const place = first < index ? `"same_key_as":${first + 1}` : `"key":${width}`;
    if (first === index) width += keysEach;
    const amounts = `"cost":${cost}${need ? `,"need":${need}` : ''}${most ? `,"most":${most}` : ''}`;
    return `{${place},${amounts},${scale.describe(moment)}}`;
  });
  const manner = `"takes":${attempt.takes},"blocks":${attempt.blocks}${fields}`;
  return `{"verb":"${verb}","count":${count},"width":${width},${manner},"gates":[${gates}]}`;
}

/** Calls that share one run of the script. */
export class Batch {
  readonly shard: number;
  /** Whether it takes keys of every shard, as a single server allows. It then counts as shard 0. */
  readonly mixed: boolean;
  readonly keys: string[] = [];
  readonly calls: Call[] = [];
  /** When it was first left waiting behind other batches. */
  heldSince: number | undefined = undefined;
  /** Whether it was sent when nothing else was in flight or waiting. */
  wasAlone = false;
  /** Whether a caller waits for any of its calls. If none does, a client that its owner has closed is no failure. */
  isAwaited = false;
  readonly #mostCalls: number;
  #readings = 0;

  constructor(shard: number, mixed: boolean, mostCalls: number) {
    this.shard = shard;
    this.mixed = mixed;
    this.#mostCalls = mostCalls;
  }

  get isFull(): boolean {
    return this.calls.length === this.#mostCalls || this.keys.length >= MOST_KEYS;
  }

  add(call: Call, names: Names): void {
    const { parts } = call;
    const hasBucket = touchesBucket(call);
    for (let index = 0; index < parts.length; index++) {
      if (firstWithKey(parts, index) < index) continue;
      const ending = Names.ending(parts[index].key);
      const shard = this.mixed ? names.shard(ending) : this.shard;
      this.keys.push(names.record(shard, ending));
      if (hasBucket) this.keys.push(names.bucket(shard, ending));
    }
    this.calls.push(call);
    this.isAwaited ||= call.settle !== undefined;
    this.#readings += parts.length;
  }

  /** The groups of the script's plan, each after a comma. Like calls in a row are described once. */
  describe(moment: Moment): string {
    const { calls } = this;
    let text = '';
    for (let start = 0, end = 1; start < calls.length; end++) {
      if (end < calls.length && areAlike(calls[start], calls[end])) continue;
      text += `,${describeGroup(calls[start], end - start, moment)}`;
      start = end;
    }
    return text;
  }

  isAnsweredBy(reply: Reply): boolean {
    return reply.length === FIRST_READING + 2 * this.#readings;
  }

  /** Hands each call its part of the script's reply. */
  answer(reply: Reply, onUnreadable: (error: Error) => void): void {
    const nowUs = Number(reply[0]);
    let at = FIRST_READING;
    for (const call of this.calls) {
      const readings = new Array<Reading>(call.parts.length);
      for (let index = 0; index < readings.length; index++, at += 2)
        readings[index] = readingAt(reply, at, nowUs);
      if (readings[0].status === UNREADABLE) {
        const error = unreadableValue(call.parts[0].key);
        onUnreadable(error);
        call.settle?.(error);
      } else {
        call.settle?.(readings);
      }
    }
    // A finished batch often stays reachable from the old generation until the next full collection.
    // Emptying it keeps its calls from being promoted too, which would double the cost of collecting.
    this.calls.length = 0;
    this.keys.length = 0;
  }

  fail(error: Error): void {
    for (const call of this.calls) call.settle?.(error);
  }
}
