// The fast path: a take from the limiter's token bucket, whose word is the step at which it was empty.
// This is the generic cell rate algorithm (GCRA). Anything unusual is left to `gate/decide.ts`.
import { Found, KEY, Limit, Now, SINGLE } from '../call';
import { GRANTED, NOT_PLAIN, RETRY, SHORT } from '../contract';
import { ALLOWED, CROWDED, REFUSED, WORD } from '../layout';
import { findLimit, limitStands, readLimit } from '../limit';
import { count } from '../memory/cells';
import { isStep } from '../record/word';
import { confirmAbsence } from '../table/find';
import { insert, swapSlot } from '../table/insert';
import { report } from '../thread/scratch';
import { MILLISECOND, SPAN } from './arithmetic';
import { lineSteps, partMadeAt, timeToMake } from './line';

/** Comes before the clock is read: a word newer than the time would make a full bucket look empty. */
export function findSingle(limiter: usize, cell: usize): void {
  Found.place = SINGLE;
  Found.word = atomic.load<i64>(limiter, WORD);
  findLimit(limiter, cell);
}

/** Whether a cost is above 0 and within the capacity. @inline */
export function isPlainCost(steps: i64): bool {
  return ((steps - 1) as u64) < (Limit.capacity as u64);
}

/** The step at which a cost fits, and so the word after the take. Any other kind of word is never due. @inline */
export function dueAt(steps: i64): i64 {
  return max(Found.word, Now.made - Limit.capacity) + steps;
}

/** A reset's word does not show when it was written, so a take with an older time could go uncharged. @inline */
export function mayBeFromReset(): bool {
  return Now.made - Found.word > SPAN / 2;
}

/** @inline */
function swapSingle(due: i64): bool {
  const expected = Found.word;
  const actual = atomic.cmpxchg<i64>(Limit.limiter, expected, due, WORD);
  if (actual === expected) return true;
  Found.word = actual;
  return false;
}

/** Swaps lost closer together than this show that threads are calling flat out. */
const CONTENTION_NS: i64 = 20000;
/** About four microseconds. */
const BACK_OFF_SPINS = 3000;

let lastLossAt: i64 = 0;
/** Storing the spin's result keeps the optimiser from removing it. */
let spun: u32 = 1;

/**
 * Passing the word's cache line between cores costs more than a whole call. So under contention the loser
 * stands aside briefly, and the winner makes many calls in a row.
 */
function backOff(): void {
  const isContended = Now.time - lastLossAt < CONTENTION_NS;
  lastLossAt = Now.time;
  if (!isContended) return;
  let value = spun;
  for (let left = BACK_OFF_SPINS; left; left--) value = value * 1664525 + 1;
  spun = value;
  Found.word = atomic.load<i64>(Limit.limiter, WORD);
}

/** A lost swap shows the new word. The time in hand is older than that: good enough to admit with, not to deny. */
function takeAgain(steps: i64): bool {
  backOff();
  while (limitStands() && !mayBeFromReset() && dueAt(steps) <= Now.made) {
    if (swapSingle(dueAt(steps))) return true;
  }
  return false;
}

/** Leaves in `Found.word` the word that the answer rests on. @inline */
function takeNow(place: i32, cost: f64, time: i64, countsRefusal: bool): i32 {
  if (!readLimit(time)) return RETRY;
  const steps = lineSteps(cost);
  if (!isPlainCost(steps)) return NOT_PLAIN;
  const due = dueAt(steps);
  if (due > Now.made) {
    if (!countsRefusal || !isStep(Found.word) || Limit.blocksOnRefusal) return NOT_PLAIN;
    if (place === KEY && !Found.address) {
      // No swap has shown that the key really was absent, so check.
      if (!confirmAbsence()) return RETRY;
      count(CROWDED, 1);
    }
    count(REFUSED, 1);
    return SHORT;
  }
  if (place === SINGLE) {
    if (!swapSingle(due) && !takeAgain(steps)) return RETRY;
  } else {
    if (!Found.address) {
      const answer = insert();
      if (answer !== GRANTED) return answer === RETRY ? RETRY : NOT_PLAIN;
    }
    if (!swapSlot(due)) return RETRY;
  }
  count(ALLOWED, 1);
  return GRANTED;
}

/** Reports the tokens left, the time until the cost fits, and the time until the bucket is full. @inline */
function described(answer: i32): i32 {
  if (answer > GRANTED) return answer;
  const part = partMadeAt(Now.time);
  const due = dueAt(Limit.steps);
  const held = Now.made - (answer === GRANTED ? due : Found.word);
  report(
    held > 0 ? floor((held as f64) / Limit.scale) : 0,
    timeToMake(due - Now.made, MILLISECOND, Now.time, part),
    timeToMake(Limit.capacity - held, MILLISECOND, Now.time, part),
    0,
  );
  return answer;
}

export function takeSingle(cost: f64, time: i64): i32 {
  return takeNow(SINGLE, cost, time, true);
}

export function takeKey(cost: f64, time: i64): i32 {
  return takeNow(KEY, cost, time, true);
}

export function consumeSingle(cost: f64, time: i64): i32 {
  return described(takeNow(SINGLE, cost, time, true));
}

export function consumeKey(cost: f64, time: i64): i32 {
  return described(takeNow(KEY, cost, time, true));
}

/** The first try of a wait. A refusal is not the call's answer, so it is not counted. */
export function offerSingle(cost: f64, time: i64): i32 {
  return takeNow(SINGLE, cost, time, false);
}

export function offerKey(cost: f64, time: i64): i32 {
  return takeNow(KEY, cost, time, false);
}
