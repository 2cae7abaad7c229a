// The reference model: what every limiter must answer, written from the manual with no thought for speed.
// A limiter without keys is a table with one key.
import { Bucket } from './bucket.js';
import { ceilDivide, FOREVER, max, nanoseconds, ruleOf, TOKEN, units, wholeMs } from './units.js';
import { FixedWindow, RollingWindow } from './windows.js';

const FORMS = { bucket: Bucket, fixed: FixedWindow, rolling: RollingWindow };
/** Stands for the table's limit among the identities of a key's own limits. */
const TABLE = 'table';

export class Table {
  #keys = new Map();

  /** `time` has the monotonic time `now` and the `wall` time. Costs round up to `1 / stepsPerToken`. */
  constructor(limit, time, stepsPerToken = 1e6) {
    this.limit = limit;
    this.rule = ruleOf(limit);
    this.time = time;
    this.step = TOKEN / BigInt(stepsPerToken);
  }

  /** A key under the table's limit, or under `limit`. */
  gate(key, limit) {
    if (!this.#keys.has(key)) this.#keys.set(key, { blockEnd: 0n, states: new Map() });
    return new Gate(this, this.#keys.get(key), limit && ruleOf(limit));
  }

  reconfigure(change) {
    const before = this.rule;
    this.limit = { ...this.limit, ...change };
    this.rule = ruleOf(this.limit);
    for (const { states } of this.#keys.values()) {
      const state = states.get(TABLE);
      if (!(state instanceof Bucket)) continue;
      state.catchUp(before, this.time);
      state.reconfigure(this.rule);
    }
  }

  clear() {
    for (const key of this.#keys.values()) Object.assign(key, { blockEnd: 0n, states: new Map() });
  }
}

/** One limit on one key. */
class Gate {
  constructor(table, key, ownRule) {
    this.table = table;
    this.key = key;
    this.ownRule = ownRule;
    this.id = ownRule?.identity ?? TABLE;
  }

  get rule() {
    return this.ownRule ?? this.table.rule;
  }

  get blockedNs() {
    return max(this.key.blockEnd - this.table.time.now, 0n);
  }

  get carries() {
    return this.key.states.get(this.id)?.carry > 0n;
  }

  /** The bucket or window as it stands now. It is a copy, so looking changes nothing. */
  look() {
    const { rule, table } = this;
    const state = this.key.states.get(this.id)?.copy() ?? new FORMS[rule.form](rule, table.time);
    state.catchUp(rule, table.time);
    return state;
  }

  #change(action) {
    const state = this.look();
    const result = action(state);
    this.key.states.set(this.id, state);
    return result;
  }

  /** Any call but a peek makes new amounts count from now, and moves a window to a clock that has stepped far back. */
  touch() {
    const state = this.look();
    if (state instanceof Bucket || state.hasSteppedFarBack) this.#change(() => {});
  }

  amountOf(cost) {
    return ceilDivide(units(cost), this.table.step) * this.table.step;
  }

  /** Why the cost would be refused, if it would, and the time until it would not. */
  judge(cost) {
    const { capacity, isPacer } = this.rule;
    if (cost === 0) return { waitNs: 0n };
    if (!isPacer && units(cost) > capacity) return { reason: 'never', waitNs: FOREVER };
    const waitNs = max(this.look().timeUntil(max(capacity - this.amountOf(cost), 0n)), this.blockedNs);
    return { reason: this.blockedNs > 0n ? 'blocked' : waitNs > 0n ? 'short' : undefined, waitNs };
  }

  describe() {
    const state = this.look();
    const remaining = Number(max(this.rule.capacity - state.spent, 0n) / TOKEN);
    return {
      remaining: this.rule.isPacer ? Infinity : remaining,
      resetAfterMs: wholeMs(state.timeUntil(0n)),
    };
  }

  /** Takes whether or not the tokens are there, and gives a way to undo that, once. */
  take(cost, how = (state, amount) => state.take(amount)) {
    let taken = cost > 0 && this.#change((state) => how(state, this.amountOf(cost)));
    return (isLate) => {
      if (taken) this.#change((state) => state.undo(taken, isLate));
      taken = undefined;
    };
  }

  reserve(cost, timeoutMs) {
    this.touch();
    const { waitNs } = this.judge(cost);
    const waitMs = wholeMs(waitNs);
    if (waitMs === Infinity || waitMs > timeoutMs) return { ok: false, waitMs, cancel() {} };
    const blockEnd = this.table.time.now + this.blockedNs;
    const undo = this.take(cost, (state, amount) => state.book(amount, blockEnd));
    return { ok: true, waitMs, cancel: () => undo(false) };
  }

  penalize(cost) {
    this.touch();
    this.take(cost);
  }

  refund(cost) {
    if (!this.rule.isPacer) this.#change((state) => state.giveBack(this.amountOf(cost)));
  }

  blockFor(ns) {
    this.key.blockEnd = max(this.key.blockEnd, this.table.time.now + ns);
  }

  block(ms) {
    this.blockFor(nanoseconds(ms));
  }

  pause(ms) {
    this.block(ms);
    if (this.rule.form === 'bucket') this.#change((state) => state.pause(state.now + nanoseconds(ms)));
  }

  refill() {
    this.#change((state) => state.giveBack(state.spent));
  }

  reset() {
    this.key.blockEnd = 0n;
    for (const state of this.key.states.values()) {
      if (!(state instanceof Bucket)) continue;
      state.catchUp(state.rule, this.table.time);
      if (state.isPaused) state.endPause();
    }
    this.refill();
  }
}

/** A `consume`, or without `takes` a `peek`, of one gate or of several together. */
export function decide(gates, costs, takes) {
  if (takes) for (const gate of gates) gate.touch();
  const reasons = gates.map((gate, index) => gate.judge(costs[index]).reason);
  const allowed = reasons.every((reason) => reason === undefined);
  const undos = takes && allowed ? gates.map((gate, index) => gate.take(costs[index])) : [];
  for (const [index, gate] of gates.entries()) {
    if (takes && reasons[index] === 'short') gate.blockFor(gate.rule.blockNs);
  }
  const limits = gates.map((gate, index) => ({
    name: gate.rule.name,
    allowed: reasons[index] === undefined,
    ...gate.describe(),
    retryAfterMs: reasons[index] === undefined ? 0 : wholeMs(gate.judge(costs[index]).waitNs),
  }));
  const decision = {
    allowed,
    remaining: Math.min(...limits.map(({ remaining }) => remaining)),
    retryAfterMs: Math.max(...limits.map(({ retryAfterMs }) => retryAfterMs)),
    resetAfterMs: Math.max(...limits.map(({ resetAfterMs }) => resetAfterMs)),
  };
  return { decision, limits, undos };
}
