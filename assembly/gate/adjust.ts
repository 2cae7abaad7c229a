// The verbs that change a bucket without judging a cost. Each follows a `find` and a reading of the clock.
import { MOST_FINE_STEPS, SPAN } from '../bucket/arithmetic';
import { madeAt } from '../bucket/line';
import { emptyStep } from '../bucket/on-line';
import { Bucket, Found, KEY_WITH_OWN_LIMIT, Limit, Now, SINGLE, Terms } from '../call';
import {
  BLOCK,
  BLOCK_ON_REFUSAL,
  END_LIFTED_PAUSE,
  FIXED,
  GRANTED,
  LINE,
  NO_ROOM,
  PAUSE,
  PENALIZE,
  REFILL,
  REFUND,
  RESET,
  RETRY,
  ROLLING,
  TOO_DEEP,
} from '../contract';
import { FLOOR } from '../layout';
import { raise } from '../memory/atomics';
import { warmBy, warmsUp } from '../pacer/warmup';
import { fixedTicket } from '../window/fixed';
import { removeTake } from '../window/rolling';
import { block, pause } from './blocks';
import { charge, giveBack, isAtFloor, isTooDeep, stepsMadeIn, stepsOf } from './forms';
import { endPause, openBucket } from './load';
import { isAsFound, leaveAsFound, save } from './save';

function saveIf(changed: bool, form: i32): i32 {
  if (changed || Bucket.isStale) return save(form);
  // The word is older than the time. The bucket may look full only because a take since then is not in it.
  return isAsFound() ? GRANTED : RETRY;
}

function refund(form: i32, steps: i64): i32 {
  const before = Bucket.spent;
  giveBack(form, steps);
  return saveIf(Bucket.spent !== before, form);
}

function penalize(form: i32, steps: i64): i32 {
  charge(form, steps);
  if (isTooDeep(form)) return leaveAsFound(TOO_DEEP);
  const answer = saveIf(steps > 0, form);
  if (answer !== NO_ROOM || form !== LINE || Found.place === SINGLE || Found.address) return answer;
  // Stopped threads or blocks hold every slot of the group, so its floor keeps the debt.
  raise<i64>(Found.group + FLOOR, emptyStep());
  return GRANTED;
}

/** Fills the bucket, unless it is paused. */
function refill(form: i32, changed: bool): i32 {
  const hadSpent = Bucket.spent > 0;
  giveBack(form, 2 * MOST_FINE_STEPS);
  if (form !== LINE || Bucket.pauseEnd || !Limit.capacity) return saveIf(changed || hadSpent, form);
  // A word this far back is full under any capacity that may come.
  Bucket.spent = Limit.capacity - SPAN;
  return saveIf(changed || hadSpent || !isAtFloor(), form);
}

/** Lifts the block and the pause, and says whether there was one. */
function unblock(form: i32): bool {
  const wasPaused = Bucket.pauseEnd !== 0;
  const wasBlocked = Found.place !== KEY_WITH_OWN_LIMIT && Bucket.blockEnd !== 0;
  Bucket.blockEnd = 0;
  if (wasPaused) endPause(form);
  return wasPaused || wasBlocked;
}

/** `amount` is tokens or milliseconds, as the verb takes. */
export function adjust(verb: i32, amount: f64, time: i64): i32 {
  const form = openBucket(time, 0);
  if (form < 0) return RETRY;
  if (verb === REFUND) return refund(form, stepsOf(form, amount));
  if (verb === PENALIZE) return penalize(form, stepsOf(form, amount));
  if (verb === PAUSE) return pause(form, amount);
  if (verb === BLOCK || verb === BLOCK_ON_REFUSAL) return block(form, amount, verb === BLOCK_ON_REFUSAL);
  if (verb === END_LIFTED_PAUSE) return Bucket.wasLifted ? save(form) : leaveAsFound(GRANTED);
  if (verb === REFILL) return refill(form, false);
  return verb === RESET ? refill(form, unblock(form)) : saveIf(unblock(form), form);
}

/**
 * How much of a take a token bucket can have back. What has been refilled since must not come back twice.
 *
 * The refill pays off older takes first, so this one is untouched until all that was spent before it is
 * paid. That holds only if none of those was undone. So when a race is being mended and others have taken
 * since, the whole refill counts against this take; and it frees nothing if a reservation is behind it.
 */
function unpaidSteps(form: i32, steps: i64, takenAt: i64, spentAfter: i64, isLate: bool): i64 {
  if (form === LINE && takenAt < Limit.start && !isLate) return 0;
  const refilled =
    form === LINE ? Now.made - madeAt(takenAt) : stepsMadeIn(form, (Now.time - takenAt) as f64);
  const expected = spentAfter - refilled;
  // Less than expected may mean that an older take was undone, which can hide a newer one. That cannot have
  // happened while the bucket was in debt. A step either way is rounding.
  const isLastTake =
    Bucket.spent <= expected + 1 && (Bucket.spent >= expected - 1 || expected > Terms.capacity);
  if (isLate || isLastTake) return min(expected, steps);
  return Bucket.spent > Terms.capacity ? 0 : steps - refilled;
}

/** Takes back the take that `decide` or `book` made at `takenAt`, and for which it reported `ticket`. */
export function undo(cost: f64, takenAt: i64, ticket: f64, isLate: bool, time: i64): i32 {
  const form = openBucket(time, 0);
  if (form < 0) return RETRY;
  takenAt += Now.offset;
  let steps = stepsOf(form, cost);
  if (form === FIXED) return refund(form, ticket === fixedTicket() ? steps : 0);
  if (form === ROLLING) {
    steps = removeTake(steps, takenAt);
    Bucket.spent -= steps;
    return saveIf(steps > 0, form);
  }
  if (form === LINE && warmsUp()) steps = -warmBy(-steps);
  return refund(form, unpaidSteps(form, steps, takenAt, ticket as i64, isLate));
}
