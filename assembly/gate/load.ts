// Turning the word that was found into `Bucket`.
import { inFineSteps } from '../bucket/arithmetic';
import { Bucket, Found, KEY_WITH_OWN_LIMIT, Limit, Now, Terms } from '../call';
import { LINE } from '../contract';
import { readLimit } from '../limit';
import { openRecord, Stored } from '../record/reader';
import { HAS_BLOCK, HAS_TURN, has, isRecord } from '../record/word';
import { findKeyBlock } from './find-own';
import { loadSpent, restartRefill } from './forms';

/** A thread knows that it is alive, so its own turn stands even when it is late, for up to this long. */
const OWN_TURN_GRACE_NS: i64 = 60000000000;

export class Thread {
  /** Tells this thread's turns from those of all others. */
  static name: i64 = 0;
}

export function nameThread(name: f64): void {
  Thread.name = name as i64;
}

/** Makes `Terms` the limiter's own, unless the key has brought some. Returns the form. @inline */
export function chooseTerms(): i32 {
  if (Found.place === KEY_WITH_OWN_LIMIT) return Terms.form;
  Terms.capacity = Limit.form === LINE ? Limit.capacity : inFineSteps(Limit.largestCost, false);
  Terms.largestCost = Limit.largestCost;
  Terms.perMs = Limit.perMs;
  Terms.blocksOnRefusal = Limit.blocksOnRefusal;
  return Limit.form;
}

/** Returns whether the bucket is still paused though a reset has lifted the key's block. */
function loadBlockAndTurn(): bool {
  if (Found.place !== KEY_WITH_OWN_LIMIT && Stored.blockEnd > Now.time) Bucket.blockEnd = Stored.blockEnd;
  if (
    Stored.turnEnd &&
    Stored.turnEnd + (Stored.turnOwner === Thread.name ? OWN_TURN_GRACE_NS : 0) > Now.time
  ) {
    Bucket.turnEnd = Stored.turnEnd;
    Bucket.turnOwner = Stored.turnOwner;
    Bucket.turnSince = Stored.turnSince;
  }
  if (!Stored.pauseEnd || Stored.pauseEnd <= Now.time) return false;
  Bucket.pauseEnd = Stored.pauseEnd;
  return Bucket.blockEnd < Bucket.pauseEnd;
}

/** Ends the bucket's pause, and fills it. */
export function endPause(form: i32): void {
  Bucket.pauseEnd = 0;
  Bucket.spent = 0;
  restartRefill(form);
}

/** `lateNs` is how long a late waiter may have let the bucket overflow. @inline */
export function loadBucket(form: i32, lateNs: f64): void {
  const word = Found.word;
  const isKeyBlocked = Found.place === KEY_WITH_OWN_LIMIT && Found.keyBlockEnd > Now.time;
  Bucket.blockEnd = isKeyBlocked ? Found.keyBlockEnd : 0;
  Bucket.pauseEnd = 0;
  Bucket.turnEnd = 0;
  Bucket.isStale = false;
  Bucket.wasLifted = false;
  if (isRecord(word)) {
    openRecord(word);
    if (has(word, HAS_BLOCK | HAS_TURN)) Bucket.wasLifted = loadBlockAndTurn();
  }
  loadSpent(form, lateNs);
  if (Bucket.wasLifted) endPause(form);
}

/** Takes the clock's reading and loads the bucket, for the verbs that are not hot. Returns its form, or -1 to try again. */
export function openBucket(time: i64, lateNs: f64): i32 {
  if (!readLimit(time)) return -1;
  findKeyBlock();
  const form = chooseTerms();
  loadBucket(form, lateNs);
  return form;
}
