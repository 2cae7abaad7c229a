// Judging a cost under any form of limit, with blocks and turns. It follows a `find` and a reading of the clock.
import { MILLISECOND, NEVER } from '../bucket/arithmetic';
import { Bucket, Found, KEY_WITH_OWN_LIMIT, Limit, Now, SINGLE, Terms } from '../call';
import {
  BLOCKED,
  CHUNK_BYTES,
  CLAIMS,
  DESCRIBES,
  FIXED,
  GRANTED,
  LINE,
  NEEDS_TIME,
  NEVER_FITS,
  NO_ROOM,
  NOT_PLAIN,
  NOT_YOUR_TURN,
  OWN_BUCKET,
  PLAIN,
  PLAIN_TAKE,
  PRECEDES_TAKE,
  RETRY,
  ROLLING,
  SHORT,
  SHORT_WHEN_CROWDED,
  TAKES,
  TOO_DEEP,
  UNTIMED,
} from '../contract';
import { ALLOWED, BLOCKS_END, CROWDED, FLOOR, REFUSED } from '../layout';
import { limitStands, readLimit } from '../limit';
import { count } from '../memory/cells';
import { HAS_BLOCK, HAS_TURN, has, isRecord, isWindow } from '../record/word';
import { hasHadSharedDebt, sharedDebtTime } from '../table/shared-debts';
import { report, reportRest } from '../thread/scratch';
import { fixedTicket, hasWindowEnded, isInPresentWindow, timeOfWallReading } from '../window/fixed';
import { findKeyBlock } from './find-own';
import { charge, isAtFloor, isTooDeep, scaleOf, stepsMadeIn, stepsOf, timeUntil } from './forms';
import { chooseTerms, loadBucket, openBucket, Thread } from './load';
import { leaveAsFound, save, saveBucket } from './save';

// The claim of the waiter that is calling.
let waitedNs: i64 = 0;
let lateNs: f64 = 0;

export function useClaim(waitedMs: f64, lateMs: f64): void {
  waitedNs = (waitedMs * 1e6) as i64;
  lateNs = lateMs * 1e6;
}

/** Whether the waiter that is calling may go though a turn stands: it is its own, or it has waited longer. */
export function passesTurn(): bool {
  return Bucket.turnOwner === Thread.name || Now.time - waitedNs < Bucket.turnSince;
}

export function claimedSince(): i64 {
  return Now.time - waitedNs;
}

/** The most that may be spent for a cost to fit. A cost within the capacity always can, however it was rounded. @inline */
function roomFor(steps: i64): i64 {
  return max(Terms.capacity - steps, 0);
}

/** A cost is read to 15 digits, so 0.1 + 0.2 fits in 0.3. @inline */
function neverFits(cost: f64, steps: i64): bool {
  return cost > Terms.largestCost && steps > Terms.capacity;
}

/** Whether what was spent at `time` can still count. It depends on this limit, and not on the one that spent it. */
function mayStillCount(form: i32, time: i64): bool {
  if (form === FIXED) return isInPresentWindow(time, timeOfWallReading());
  const recoveryNs = form === OWN_BUCKET ? (Terms.capacity as f64) / Terms.stepsPerNs : Terms.perMs * 1e6;
  return ((Now.time - time) as f64) < recoveryNs;
}

/** Whether the key may owe some of its debt to evicted keys. */
function isCrowded(form: i32): bool {
  if (Found.place === SINGLE) return false;
  if (form !== LINE)
    return hasHadSharedDebt(Found.fingerprint) && mayStillCount(form, sharedDebtTime(Found.fingerprint));
  const group = Found.address ? Found.address & ~(CHUNK_BYTES - 1) : Found.group;
  return atomic.load<i64>(group, FLOOR) > Now.made - Limit.capacity;
}

function blockedNs(): f64 {
  if (!Bucket.blockEnd) return 0;
  return Bucket.blockEnd === NEVER ? Infinity : ((Bucket.blockEnd - Now.time) as f64);
}

/**
 * Reports the tokens left; the `wait`; the whole milliseconds until the bucket is full, and until it has one
 * more token; the nanoseconds until the turn lapses; and what `undo` needs. It runs before the swap, while
 * the record is still there.
 * @inline
 */
function describe(form: i32, wait: f64, isPlain: bool): void {
  const scale = scaleOf(form);
  const held = min(Terms.capacity - Bucket.spent, Terms.capacity);
  const tokens = held > 0 ? floor((held as f64) / scale) : 0;
  const fullMs = timeUntil(form, 0, MILLISECOND);
  const roomForMore = isPlain ? 0 : roomFor(((tokens as i64) + 1) * (scale as i64));
  const moreMs = roomForMore ? timeUntil(form, roomForMore, MILLISECOND) : fullMs;
  report(Terms.largestCost === Infinity ? Infinity : tokens, wait, fullMs, moreMs);
  if (!isPlain) reportTicket(form);
}

/** @inline */
function reportTicket(form: i32): void {
  const turnNs = Bucket.turnEnd ? ((Bucket.turnEnd - Now.time) as f64) : 0;
  reportRest(turnNs, form === FIXED ? fixedTicket() : (Bucket.spent as f64));
}

/** @inline */
function judge(form: i32, cost: f64, steps: i64, flags: u32): i32 {
  if (!steps) return GRANTED;
  if (neverFits(cost, steps)) return NEVER_FITS;
  if (Bucket.blockEnd) return BLOCKED;
  if (Bucket.turnEnd && !(flags & CLAIMS && passesTurn())) return NOT_YOUR_TURN;
  if (Bucket.spent <= roomFor(steps)) return GRANTED;
  return isCrowded(form) ? SHORT_WHEN_CROWDED : SHORT;
}

/** Ends a call that takes nothing, but has brought new amounts. Its answer stands even if there is no room. */
function saveStale(form: i32, answer: i32): i32 {
  return save(form) === RETRY ? RETRY : answer;
}

/** @inline */
function decideAs(form: i32, cost: f64, flags: u32): i32 {
  loadBucket(form, flags & CLAIMS ? lateNs : 0);
  const steps = stepsOf(form, cost);
  const answer = judge(form, cost, steps, flags);
  const takes = answer === GRANTED && steps !== 0 && (flags & TAKES) !== 0;
  if (takes) {
    charge(form, steps);
    // Only a pacer takes a cost of any size.
    if (form === LINE && isTooDeep(form)) return leaveAsFound(TOO_DEEP);
  }
  if (flags & DESCRIBES) {
    const isPlain = (flags & PLAIN) !== 0;
    let wait: f64 = answer === NEVER_FITS ? Infinity : 0;
    if (answer !== GRANTED && answer !== NEVER_FITS) {
      const unitNs = isPlain ? MILLISECOND : 1;
      wait = max(timeUntil(form, roomFor(steps), unitNs), ceil(blockedNs() / unitNs));
    }
    describe(form, wait, isPlain);
  } else if ((flags & PLAIN_TAKE) === TAKES) reportTicket(form);
  if (takes) return saveBucket(form);
  return Bucket.isStale && flags & (TAKES | PRECEDES_TAKE) ? saveStale(form, answer) : leaveAsFound(answer);
}

function decideOnLine(cost: f64, flags: u32): i32 {
  return decideAs(LINE, cost, flags);
}

function decideInOwnBucket(cost: f64, flags: u32): i32 {
  return decideAs(OWN_BUCKET, cost, flags);
}

function decideInFixed(cost: f64, flags: u32): i32 {
  return decideAs(FIXED, cost, flags);
}

function decideInRolling(cost: f64, flags: u32): i32 {
  return decideAs(ROLLING, cost, flags);
}

/** Whether a block or a turn may have ended between the readings of the two clocks. */
function mayHaveBeenHeld(): bool {
  if (isRecord(Found.word) && has(Found.word, HAS_BLOCK | HAS_TURN)) return true;
  return Found.place === KEY_WITH_OWN_LIMIT && atomic.load<i64>(BLOCKS_END) !== 0;
}

export function decide(cost: f64, flags: u32, time: i64): i32 {
  if (flags & UNTIMED) {
    if (!isWindow(Found.word)) return NEEDS_TIME;
    if (!limitStands()) return RETRY;
  } else if (!readLimit(time)) return RETRY;
  findKeyBlock();
  // Without a reading, the time is that of an earlier call. A block that had ended by then is over.
  if (flags & UNTIMED && Found.keyBlockEnd > Now.time) return NEEDS_TIME;
  const form = chooseTerms();
  // A take must not be charged to a window that ended while the key was still refused.
  if (!(flags & UNTIMED) && form === FIXED && mayHaveBeenHeld() && hasWindowEnded()) return RETRY;
  let answer: i32;
  if (form === FIXED) answer = decideInFixed(cost, flags);
  else if (form === OWN_BUCKET) answer = decideInOwnBucket(cost, flags);
  else answer = form === LINE ? decideOnLine(cost, flags) : decideInRolling(cost, flags);
  if (answer === RETRY) return RETRY;
  if (flags & PLAIN) {
    const isPlainRefusal = answer === SHORT ? !Terms.blocksOnRefusal : answer === BLOCKED && !Bucket.turnEnd;
    if (answer !== GRANTED && !isPlainRefusal) return NOT_PLAIN;
    count(answer === GRANTED ? ALLOWED : REFUSED, 1);
  } else if (flags & TAKES && (answer === NO_ROOM || (answer === SHORT_WHEN_CROWDED && isAtFloor()))) {
    count(CROWDED, 1);
  }
  return answer;
}

/** Books a cost in a token bucket or a pacer, if it is due within `timeoutMs`, and reports as `decide` does. */
export function book(cost: f64, timeoutMs: f64, time: i64): i32 {
  const form = openBucket(time, 0);
  if (form < 0) return RETRY;
  const steps = stepsOf(form, cost);
  let waitNs: f64 = neverFits(cost, steps) ? Infinity : 0;
  if (steps && !waitNs) waitNs = max(timeUntil(form, roomFor(steps), 1), blockedNs());
  const books = steps !== 0 && waitNs < Infinity && waitNs <= timeoutMs * 1e6;
  if (books) {
    // The tokens are used when the block ends, so the refill until then must not make up for them.
    const refillNs = Bucket.blockEnd ? Bucket.blockEnd - max(Now.time, Bucket.pauseEnd) : 0;
    Bucket.spent = max(Bucket.spent, stepsMadeIn(form, refillNs as f64));
    charge(form, steps);
    if (isTooDeep(form)) return leaveAsFound(TOO_DEEP);
  }
  describe(form, waitNs, false);
  if (books) return save(form);
  const answer = steps ? SHORT : GRANTED;
  return Bucket.isStale ? saveStale(form, answer) : leaveAsFound(answer);
}
