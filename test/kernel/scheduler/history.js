// Judges what the calls answered. Each call must seem to happen at one instant between its start and its end,
// on a plain limiter with one thread. This file searches for such an order, once for each of two promises.
import * as contract from '../../../assembly/contract.ts';
import { check } from './violation.js';

const isBucket = ({ form }) => form <= contract.OWN_BUCKET;

/** One key under one limit, in whole tokens and ticks. */
class Model {
  constructor(limit, time) {
    this.limit = limit;
    this.time = time;
    /** A bucket's tokens. They are not capped here, since a larger capacity counts from the last take. */
    this.level = Infinity;
    /** The time at which each spent token of a quota comes back. */
    this.returns = [];
    this.blockEnd = 0;
    this.pauseEnd = 0;
    this.turn = undefined;
  }

  /** A copy, as it will be at `time`. */
  at(time) {
    const later = new Model(this.limit, time);
    later.level = this.level + Math.max(time - Math.max(this.time, this.pauseEnd), 0) * this.limit.rate;
    later.returns = this.returns.filter((returnsAt) => returnsAt > time);
    later.blockEnd = this.blockEnd;
    later.pauseEnd = this.pauseEnd;
    later.turn = this.turn;
    return later;
  }

  get tokens() {
    const { capacity } = this.limit;
    return isBucket(this.limit) ? Math.min(this.level, capacity) : capacity - this.returns.length;
  }

  passesTurn(thread, waited) {
    const { turn } = this;
    if (turn === undefined || turn.end <= this.time) return true;
    return waited !== undefined && (turn.owner === thread || this.time - waited < turn.since);
  }

  admits({ amount, waited }, thread) {
    return this.tokens >= amount && this.blockEnd <= this.time && this.passesTurn(thread, waited);
  }

  spend(tokens) {
    const { form, per } = this.limit;
    const start = form === contract.FIXED ? this.time - (this.time % per) : this.time;
    this.level = this.tokens - tokens;
    if (!isBucket(this.limit)) for (let left = tokens; left > 0; left--) this.returns.push(start + per);
  }

  refund(tokens) {
    this.level = this.pauseEnd > this.time ? Math.min(this.level + tokens, 0) : this.level + tokens;
    this.returns.splice(0, tokens);
  }

  reset() {
    this.blockEnd = this.pauseEnd = 0;
    this.refund(Infinity);
  }

  adjust({ how, amount, own }, from) {
    if (how === contract.REFUND) this.refund(amount);
    else if (how === contract.PENALIZE) this.spend(amount);
    else if (how === contract.RESET) this.reset();
    else if (own === undefined) this.blockEnd = Math.max(this.blockEnd, from + amount);
    if (how !== contract.PAUSE) return;
    this.level = Math.min(this.level, 0);
    this.pauseEnd = Math.max(this.pauseEnd, Math.min(from + amount, this.blockEnd));
  }

  holdTurn({ amount, waited }, thread, from) {
    if (amount === 0 && this.turn?.owner === thread) this.turn = undefined;
    if (amount > 0 && this.passesTurn(thread, waited)) {
      this.turn = { owner: thread, since: this.time - waited, end: from + amount };
    }
  }
}

/** Applies an event to the model, and says whether its answer is right, if it is of a kind that is being judged. */
function apply(model, event, { grants, denials }) {
  const { call, thread, answer } = event;
  // A call whose thread was stopped for good has no answer. The search also tries leaving it out.
  const isGranted = answer === contract.GRANTED || answer === undefined;
  // A block or a turn lasts from its call's reading of the clock, which may be as early as the call's start.
  const from = denials ? model.time : event.startTime;
  switch (call.verb) {
    case 'adjust':
      if (isGranted) model.adjust(call, from);
      return true;
    case 'holdTurn':
      if (isGranted) model.holdTurn(call, thread, from);
      return true;
    case 'clear':
      model.reset();
      return true;
    case 'reconfigure':
      if (model.limit.form === contract.LINE) model.limit = call.limit;
      return true;
    case 'undo':
      // For the bound, a take that is undone never happened. Once time has passed, it may stay charged.
      if (isGranted && denials && event.isInstant) model.refund(call.amount);
      return true;
  }
  if (!denials && call.verb === 'takeToUndo') return true;
  const admits = model.admits(call, thread);
  if (isGranted && call.verb !== 'peek') model.spend(call.amount);
  if (isGranted) return admits || !grants;
  // A thread's own turn may stand for it after its end, since it knows that it is alive.
  const isOwnTurn = model.turn?.owner === thread && call.waited === undefined;
  return !admits || !denials || isOwnTurn || event.isCrowded;
}

/** Whether the events, which are in the order of their starts, can follow on from the model in some order. */
function canFollow(model, events, judged) {
  let [firstEnd, latestTime] = [Infinity, Infinity];
  for (const { end, endTime } of events) {
    firstEnd = Math.min(firstEnd, end);
    latestTime = Math.min(latestTime, endTime);
  }
  if (firstEnd === Infinity) return true;
  for (let index = 0; index < events.length && events[index].start < firstEnd; index++) {
    const rest = events.toSpliced(index, 1);
    for (let time = Math.max(model.time, events[index].startTime); time <= latestTime; time++) {
      const next = model.at(time);
      if (apply(next, events[index], judged) && canFollow(next, rest, judged)) return true;
    }
  }
  return false;
}

/** Checks the events that concern one gate. */
export function checkHistory(history, { key, own }, limit) {
  const concerns = ({ call }) => call.key === key || call.verb === 'clear' || call.verb === 'reconfigure';
  const events = history.filter(concerns);
  const model = new Model(own ?? limit, 0);
  const whose = key === undefined ? 'The bucket' : `Key ${key}`;
  check(canFollow(model, events, { grants: true, denials: false }), `${whose} was admitted beyond the bound`);
  // A new limit starts at one instant for all threads, so there one order must explain grants and denials alike.
  const grants = events.some(({ call }) => call.verb === 'reconfigure');
  check(canFollow(model, events, { grants, denials: true }), `${whose} was falsely denied`);
}
