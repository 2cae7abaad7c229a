// Plays a program on real limiters and on the model, and compares every answer.
import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { allOf } from 'atomic-bucket';
import { CHARGE, TAKE } from '../../src/core/gate.ts';
import { decide, Table } from './model/limiter.js';
import { nanoseconds } from './model/units.js';
import { programOf } from './programs.js';

const KEYS = ['a', 7];
const PLAN_NAMES = [undefined, 'second', 'third'];
const show = (value) =>
  JSON.stringify(value, (_, part) => (part === Infinity ? 'Infinity' : part)).replaceAll('"', '');
const choose = (choices, pick) => choices[pick % choices.length];

/**
 * What a step may be made on. A member is a limiter ('single', 'pacer' or 'table') or the number of an own limit.
 * Several own limits are a plan, and any other mixture is an `allOf`.
 */
export const SUBJECTS = {
  'a single limiter': [['single']],
  'a pacer': [['pacer']],
  'the keys of a table': [['table']],
  'own limits': [['table'], [0], [0], [1], [2]],
  plans: [['table'], [0], [0, 1], [1, 0], [2, 0, 1]],
  allOf: [['single', 'table'], ['table', 0], [1, 'pacer', 'single'], ['single'], [0]],
};

class Player {
  log = [];
  #real = {};
  #model = {};
  #planInForce = [0, 0, 0];
  #undoable = [];
  /** Counts the changes of amounts. */
  #era = 0;
  #hasPaused = false;
  #changedSincePause = new Set();
  #last = { remaining: 1, retryAfterMs: 0, resetAfterMs: 0 };

  constructor(program, subjects, world) {
    Object.assign(this, { program, subjects, world });
    this.time = {
      now: nanoseconds(world.monotonicStartMs ?? program.startMs),
      wall: nanoseconds(program.startMs),
    };
    for (const host of new Set(
      subjects.flat().map((member) => (typeof member === 'string' ? member : 'table')),
    )) {
      const [limit] = program.limits[host];
      this.log.push(`${host} = ${show(limit)} at ${new Date(program.startMs).toISOString()}`);
      this.#real[host] = world[host](limit);
      // On Redis, the limiter's name is also that of its limit.
      this.#model[host] = new Table({ ...limit, name: world.nameOf?.(host) }, this.time);
    }
  }

  #ownLimit(plan) {
    return { ...this.program.plans[plan][this.#planInForce[plan]], name: PLAN_NAMES[plan] };
  }

  #member(member, key) {
    const host = typeof member === 'string' ? member : 'table';
    const limit = host === member ? undefined : this.#ownLimit(member);
    const real = host === 'table' ? this.#real.table.forKey(key, limit) : this.#real[host];
    const label = host === 'table' ? `forKey(${show(key)}${limit ? `, ${show(limit)}` : ''})` : host;
    return { real, limit, label, gate: this.#model[host].gate(host === 'table' ? key : '', limit) };
  }

  /** The real limiter and the model's gates that a step is made on. */
  #subject({ subject, key, cost, otherCost, pick }) {
    const names = choose(this.subjects, subject);
    const members = names.map((member) => this.#member(member, key));
    const limits = members.map(({ limit }) => limit);
    const isJoint = members.length > 1;
    let [{ real }] = members;
    if (isJoint && limits.every(Boolean)) real = this.#real.table.forKey(key, limits);
    else if (isJoint) real = allOf(...members.map((member) => member.real));
    const amount = (wanted) => (wanted === 'remaining' ? Math.min(this.#last.remaining, 50) : wanted);
    const costs = members.map((_, index) => amount(index > 0 && pick % 2 ? otherCost : cost));
    // A table's own methods have paths of their own.
    const isByKey = names.join() === 'table' && pick % 3 > 0;
    const call = (verb, ...args) => {
      this.log.push(`${members.map(({ label }) => label).join(' + ')}.${verb}(${args.map(show).join(', ')})`);
      return isByKey ? this.#real.table[verb](key, ...args) : real[verb](...args);
    };
    const gates = members.map(({ gate }) => gate);
    return { real, call, gates, costs, isJoint, isByKey, cost: isJoint ? costs : costs[0] };
  }

  #expect(actual, expected) {
    if (isDeepStrictEqual(actual, expected)) return;
    throw new Error(`The limiter gave ${show(actual)}\nThe model gave   ${show(expected)}`);
  }

  async #decide(step, verb) {
    const { call, gates, costs, cost, isJoint } = this.#subject(step);
    const { decision, limits } = decide(gates, costs, verb === 'consume');
    this.#last = decision;
    this.#expect({ ...(await call(verb, cost)) }, isJoint ? { ...decision, limits } : decision);
  }

  consume(step) {
    return this.#decide(step, 'consume');
  }

  peek(step) {
    return this.#decide(step, 'peek');
  }

  async tryAcquire(step) {
    const { real, call, gates, costs, cost, isByKey } = this.#subject(step);
    if (real.tryAcquire === undefined) return this.consume(step);
    const { allowed } = decide(gates, costs, true).decision;
    if (!isByKey || step.pick % 2) return this.#expect(call('tryAcquire', cost), allowed);
    const again = decide(gates, costs, true).decision.allowed;
    this.log.push(`table.tryAcquireMany([${show(step.key)}, ${show(step.key)}], ${cost})`);
    this.#expect([...this.#real.table.tryAcquireMany([step.key, step.key], cost)], [+allowed, +again]);
  }

  async getAvailableTokens(step) {
    const { real, call, gates, costs } = this.#subject(step);
    if (real.getAvailableTokens === undefined) return;
    this.#expect(await call('getAvailableTokens'), decide(gates, costs, false).decision.remaining);
  }

  /** Half of all advances end at, or just before, a time that the last decision named. */
  advance({ ms, pick }) {
    const { retryAfterMs, resetAfterMs } = this.#last;
    const named = [retryAfterMs, retryAfterMs - 1, resetAfterMs, resetAfterMs - 1][pick % 8];
    const span = named > 0 && named < 40 * 86_400_000 ? named : ms;
    this.log.push(`advance(${span})`);
    this.time.now += nanoseconds(span);
    this.time.wall += nanoseconds(span);
    this.world.advance(span);
  }

  /** A store may forget a window that has ended, so each is written before the clock can step back into it. */
  async stepWallClock({ ms, pick }) {
    await this.#writeAll(new Set(this.subjects.flat()));
    const span = pick % 3 ? -ms : ms;
    this.log.push(`stepWallClock(${span})`);
    this.time.wall += nanoseconds(span);
    this.world.stepWallClock(span);
    // In memory a block writes the key's window for the table's limit, and on Redis it does not. Either may.
    await this.#writeAll(['table']);
  }

  async #adjustTokens(step, verb) {
    const { real, call, gates, costs, cost } = this.#subject(step);
    if (real[verb] === undefined) return;
    await call(verb, cost);
    for (const [index, gate] of gates.entries()) gate[verb](costs[index]);
  }

  refund(step) {
    return this.#adjustTokens(step, 'refund');
  }

  penalize(step) {
    return this.#adjustTokens(step, 'penalize');
  }

  async #adjust(step, verb, ...args) {
    const { call, gates } = this.#subject(step);
    await call(verb, ...args);
    for (const gate of gates) gate[verb](...args);
  }

  pause(step) {
    this.#hasPaused = true;
    return this.#adjust(step, 'pause', step.pick % 10 ? step.ms : 0);
  }

  block(step) {
    return this.#adjust(step, 'block', choose([step.ms, step.ms, step.ms, 0, Infinity], step.pick));
  }

  reset(step) {
    return this.#adjust(step, 'reset');
  }

  /** What the HTTP option `resetWhen` does. */
  async refill(step) {
    const { real, gates } = this.#subject(step);
    this.log.push(`refill ${show(choose(this.subjects, step.subject))} of ${show(step.key)}`);
    for (const gate of real[CHARGE](1).gates) await gate.adjust('refill', 0);
    for (const gate of gates) gate.refill();
  }

  clear({ pick }) {
    if (this.#real.table?.clear === undefined || pick % 2) return;
    this.log.push('table.clear()');
    this.#real.table.clear();
    this.#model.table.clear();
  }

  async #writeAll(members) {
    this.log.push(`penalize every key of ${show([...members])} by 0.1`);
    for (const member of members) {
      for (const key of member === 'single' || member === 'pacer' ? [''] : KEYS) {
        const { real, gate } = this.#member(member, key);
        await real[CHARGE](1).gates[0].adjust('penalize', 0.1);
        gate.penalize(0.1);
      }
    }
  }

  async reconfigure({ pick, subject }) {
    const host = choose(Object.keys(this.#real), subject);
    const { per, rolling, timeZone, ...change } = choose(this.program.limits[host], pick);
    const { limit, rule } = this.#model[host];
    // A full bucket may hold anything up to a raised capacity, so none is left full.
    const isRaised = change.capacity > limit.capacity;
    // A bucket that lies unused after a pause can follow one change of rate exactly, but not two.
    const isSecondChange = this.#changedSincePause.has(host);
    // A store learns of a new limit only from the calls that are made under it.
    const isStored = this.world.isRemote && host === 'table' && rule.form === 'bucket';
    // A carry is worked out again under the quota in force, whenever the window is written.
    const isWrittenTwice = isStored || rule.form === 'fixed';
    if (isRaised || isSecondChange || isWrittenTwice) await this.#writeAll([host]);
    if (this.#hasPaused) this.#changedSincePause.add(host);
    this.log.push(`${host}.reconfigure(${show(change)})`);
    this.#real[host].reconfigure(change);
    this.#model[host].reconfigure(change);
    if (isWrittenTwice) await this.#writeAll([host]);
    this.#era++;
  }

  async changePlan({ pick, subject }) {
    const plan = subject % 3;
    if (!this.subjects.flat().includes(plan)) return;
    const carries = KEYS.some((key) => this.#member(plan, key).gate.carries);
    this.#planInForce[plan] = pick % 3;
    // Unused windows pay off a carry at whichever quota is in force when it is next written.
    if (carries) await this.#writeAll([plan]);
    this.#era++;
  }

  reserve(step) {
    const { real, call, gates, cost } = this.#subject(step);
    if (real.reserve === undefined || gates[0].rule.form !== 'bucket') return;
    const timeoutMs = step.pick % 2 ? step.ms : Infinity;
    const actual = call('reserve', cost, { timeoutMs });
    const { ok, waitMs, cancel } = gates[0].reserve(cost, timeoutMs);
    this.#expect({ ok: actual.ok, waitMs: actual.waitMs }, { ok, waitMs });
    this.#keep(gates[0], () => actual.cancel(), cancel);
  }

  /** A take that can be undone, as an `allOf` and the HTTP option `refundWhen` make. */
  async take(step) {
    const { real, gates, costs, isJoint } = this.#subject(step);
    if (isJoint) return this.consume(step);
    this.log.push(`take ${costs[0]} from ${show(choose(this.subjects, step.subject))} of ${show(step.key)}`);
    const verdict = await real[CHARGE](1).gates[0].decide(costs[0], TAKE);
    const { decision, undos } = decide(gates, costs, true);
    const { allowed, remaining, retryAfterMs, resetAfterMs } = verdict;
    this.#expect({ allowed, remaining, retryAfterMs, resetAfterMs }, decision);
    if (allowed) this.#keep(gates[0], (isLate) => verdict.undo(isLate), undos[0]);
  }

  #keep(gate, real, model) {
    this.#undoable = [
      { gate, real, model, era: this.#era, line: this.log.length },
      ...this.#undoable.slice(0, 2),
    ];
  }

  async undo({ pick }) {
    const kept = choose(this.#undoable, pick);
    const isLate = pick % 7 < 3;
    if (kept === undefined) return;
    // The manual does not say at which rate a bucket has refilled since a take, if its amounts have changed.
    const isBucket = kept.gate.rule.form === 'bucket';
    if (isBucket && kept.era !== this.#era) return;
    // Only memory has reservations, for whose sake a lost race frees nothing in a bucket that is in debt.
    if (isBucket && this.world.isRemote && !isLate && kept.gate.look().spent > kept.gate.rule.capacity)
      return;
    this.log.push(`undo line ${kept.line}${isLate ? ', late' : ''}`);
    await kept.real(isLate);
    kept.model(isLate);
  }

  /** Looks at every bucket, so that a wrong change shows even if no later step would meet it. */
  async finish() {
    for (const subject of this.subjects.keys()) {
      for (const key of KEYS) {
        await this.peek({ subject, key, cost: 1, pick: 0 });
        this.log.pop();
      }
    }
  }
}

/** Gives the story of the first disagreement, if there is one. */
async function play(program, subjects, makeWorld) {
  const world = makeWorld(program.startMs);
  const player = new Player(program, subjects, world);
  try {
    for (const step of program.steps) await player[step.verb](step);
    await player.finish();
  } catch (error) {
    return `${player.log.map((line, index) => `${index + 1}. ${line}`).join('\n')}\n${error.message}`;
  } finally {
    world.close?.();
  }
}

/** Drops every step that the disagreement does not need. */
async function shortestStory(program, subjects, makeWorld) {
  let { steps } = program;
  for (let index = steps.length - 1; index >= 0; index--) {
    const fewer = steps.toSpliced(index, 1);
    if (await play({ ...program, steps: fewer }, subjects, makeWorld)) steps = fewer;
  }
  return play({ ...program, steps }, subjects, makeWorld);
}

/**
 * Throws unless `runs` programs agree with the model. `makeWorld(startMs)` gives `advance(ms)`, and the functions
 * `single`, `pacer` and `table`, which make a limiter from a limit. Set MODEL_RUNS to a factor for a longer search.
 */
export async function expectAgreement(subjects, makeWorld, runs, options) {
  for (let seed = 0; seed < runs * (process.env.MODEL_RUNS ?? 1); seed++) {
    // The memories of dropped tables can be freed only between turns of the event loop.
    await setImmediate();
    const program = programOf(seed, options);
    const story = await play(program, subjects, makeWorld);
    if (story)
      throw new Error(`Seed ${seed}\n${(await shortestStory(program, subjects, makeWorld)) ?? story}`);
  }
}
