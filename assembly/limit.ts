// Reading and changing a limiter's limit. A limit changes by swapping the limiter's head to a new copy.
import { holdingInSteps, LAST_STEP, nanosecondsPerStep, ORIGIN, toPhase } from './bucket/arithmetic';
import { madeAt, partMadeAt } from './bucket/line';
import { Found, Limit, Now } from './call';
import { LIMIT_BYTES, LIMITER_BYTES, LINE } from './contract';
import {
  BASE,
  BLOCK_MS,
  CAPACITY,
  CAPACITY_STEPS,
  FORM,
  FREE_LIMITS,
  HEAD,
  LIMIT_DRAFT,
  NEXT_FREE,
  NEXT_SLOPE_HIGH,
  NEXT_SLOPE_LOW,
  PER,
  PHASE,
  RATE,
  SCALE,
  SLOPE_HIGH,
  SLOPE_LOW,
  START,
  STEP_NS,
  WARMUP_NS,
  WORD,
} from './layout';
import { pop, successor, tryPush } from './memory/atomics';
import { clearCounts, noteDraft, notedDraft } from './memory/cells';
import { allocate } from './memory/heap';
import { freeRecord } from './record/nodes';
import { FULL, isRecord } from './record/word';
import { report, reportRest } from './thread/scratch';

/** Set in a head whose change has no start time yet. Its limit still holds the old line. */
const PENDING: u32 = 1;

/** @inline */
function limitOf(head: u64): usize {
  return (head as u32) & ~PENDING;
}

/** The mask changes nothing. It stops the optimiser from making this load non-atomic. @inline */
function loadPositive(address: usize): f64 {
  return reinterpret<f64>(atomic.load<i64>(address) & i64.MAX_VALUE);
}

/** The limit's memory may be reused in mid-copy. Then the head has moved on, and `limitStands` says so. */
function copyLimit(limiter: usize, head: u64): void {
  const limit = limitOf(head);
  Limit.limiter = limiter;
  Limit.form = load<i32>(limiter, FORM);
  Limit.start = atomic.load<i64>(limit, START);
  Limit.base = atomic.load<i64>(limit, BASE);
  Limit.slopeLow = atomic.load<u64>(limit, SLOPE_LOW);
  Limit.slopeHigh = atomic.load<u32>(limit, SLOPE_HIGH);
  Limit.phase = atomic.load<u32>(limit, PHASE);
  Limit.stepNs = loadPositive(limit + STEP_NS);
  Limit.horizon = min(((LAST_STEP - Limit.base) as f64) * Limit.stepNs * 0.999, 9e18) as i64;
  Limit.capacity = atomic.load<i64>(limit, CAPACITY_STEPS);
  Limit.scale = loadPositive(limit + SCALE);
  Limit.largestCost = loadPositive(limit + CAPACITY);
  Limit.perMs = loadPositive(limit + PER);
  Limit.blocksOnRefusal = loadPositive(limit + BLOCK_MS) > 0;
  Limit.cost = 0;
  Limit.steps = 0;
  Limit.head = head;
}

/** Comes before the clock is read. @inline */
export function findLimit(limiter: usize, cell: usize): void {
  Found.cell = cell;
  const head = atomic.load<u64>(limiter, HEAD);
  if (head !== Limit.head || limiter !== Limit.limiter) copyLimit(limiter, head);
}

/** @inline */
export function limitStands(): bool {
  return atomic.load<u64>(Limit.limiter, HEAD) === Limit.head;
}

/**
 * Takes the clock's reading; false means try again. The head is the same on both sides of that reading,
 * so an old line is never run past the moment that it was replaced.
 * @inline
 */
export function readLimit(time: i64): bool {
  if (!limitStands()) return false;
  Now.time = time + Now.offset;
  Now.made = madeAt(Now.time);
  if (!((Limit.head as u32) & PENDING)) return true;
  startPendingLimit();
  return false;
}

export function shiftClock(offset: i64): void {
  Now.offset = offset;
}

function allocateLimit(): usize {
  const limit = pop(FREE_LIMITS, NEXT_FREE);
  return limit ? limit : allocate(LIMIT_BYTES);
}

/** A private copy of the limit read last, to change and `publish`. It is noted in case this thread is killed. */
function draft(): usize {
  let limit = notedDraft(LIMIT_DRAFT);
  if (!limit) limit = allocateLimit();
  noteDraft(LIMIT_DRAFT, limit);
  memory.copy(limit, limitOf(Limit.head), LIMIT_BYTES);
  return limit;
}

/** Makes a draft the limit, unless another thread has changed it since it was read. */
function publish(limit: usize, pending: bool): bool {
  const head = Limit.head;
  const next = successor(head, pending ? limit | PENDING : limit);
  // The note goes before each swap: an heir to the cell must never reuse memory that has been handed on.
  noteDraft(LIMIT_DRAFT, 0);
  const won = atomic.cmpxchg<u64>(Limit.limiter, head, next, HEAD) === head;
  const unused = won ? limitOf(head) : limit;
  noteDraft(LIMIT_DRAFT, unused);
  while (true) {
    noteDraft(LIMIT_DRAFT, 0);
    if (tryPush(FREE_LIMITS, NEXT_FREE, unused, unused)) return won;
    noteDraft(LIMIT_DRAFT, unused);
  }
}

/**
 * Any thread may start a pending change, with a time read after it saw that change. A time read
 * before publishing could start the new line below a point that another thread has used on the old one.
 */
function startPendingLimit(): void {
  const limit = draft();
  store<i64>(limit, max(Limit.start, Now.time), START);
  store<i64>(limit, Now.made, BASE);
  store<u32>(limit, toPhase(partMadeAt(Now.time)), PHASE);
  adoptNextSlope(limit);
  publish(limit, false);
}

function adoptNextSlope(limit: usize): void {
  const slopeLow = load<u64>(limit, NEXT_SLOPE_LOW);
  const slopeHigh = load<u32>(limit, NEXT_SLOPE_HIGH);
  store<u64>(limit, slopeLow, SLOPE_LOW);
  store<u32>(limit, slopeHigh, SLOPE_HIGH);
  store<f64>(limit, nanosecondsPerStep(slopeLow, slopeHigh), STEP_NS);
}

/** A pacer takes any cost, so its capacity is infinite, but it holds no steps. Nor does a quota, on the line. */
function writeAmounts(
  limit: usize,
  capacity: f64,
  rate: f64,
  per: f64,
  blockMs: f64,
  slopeLow: u64,
  slopeHigh: u32,
): void {
  const holdsSteps = capacity < Infinity && (slopeLow | slopeHigh) !== 0;
  store<i64>(limit, holdsSteps ? holdingInSteps(capacity, load<f64>(limit, SCALE)) : 0, CAPACITY_STEPS);
  store<f64>(limit, capacity, CAPACITY);
  store<f64>(limit, rate, RATE);
  store<f64>(limit, per, PER);
  store<f64>(limit, blockMs, BLOCK_MS);
  store<u64>(limit, slopeLow, NEXT_SLOPE_LOW);
  store<u32>(limit, slopeHigh, NEXT_SLOPE_HIGH);
}

export function allocateLimiter(): usize {
  const limiter = allocate(LIMITER_BYTES);
  store<u64>(limiter, allocateLimit(), HEAD);
  return limiter;
}

/** Starts setting up a limiter that no other thread has seen: a new one, or one that was dropped. */
export function prepareLimiter(
  limiter: usize,
  form: i32,
  scale: f64,
  tokens: f64,
  warmupNs: f64,
  time: i64,
): void {
  const limit = limitOf(load<u64>(limiter, HEAD));
  if (isRecord(load<i64>(limiter, WORD))) freeRecord(load<i64>(limiter, WORD));
  store<u64>(limiter, successor(load<u64>(limiter, HEAD), limit), HEAD);
  store<i64>(limiter, form === LINE ? ORIGIN - holdingInSteps(tokens, scale) : FULL, WORD);
  store<f64>(limiter, warmupNs, WARMUP_NS);
  store<i32>(limiter, form, FORM);
  store<f64>(limit, scale, SCALE);
  store<i64>(limit, time + Now.offset, START);
  store<i64>(limit, ORIGIN, BASE);
  store<u32>(limit, 0, PHASE);
  clearCounts(limiter);
}

/** Completes `prepareLimiter`. A quota's slope is 0. */
export function prepareLimit(
  limiter: usize,
  capacity: f64,
  rate: f64,
  per: f64,
  blockMs: f64,
  slopeLow: u64,
  slopeHigh: u32,
): void {
  const limit = limitOf(load<u64>(limiter, HEAD));
  writeAmounts(limit, capacity, rate, per, blockMs, slopeLow, slopeHigh);
  adoptNextSlope(limit);
}

/** Changes whenever the limit does. */
export function limitVersion(limiter: usize): u32 {
  return (atomic.load<u64>(limiter, HEAD) >> 32) as u32;
}

/** Reports capacity, rate, per, blockMs, scale and version; false means try again. It needs no clock. */
export function reportLimit(limiter: usize, cell: usize): bool {
  findLimit(limiter, cell);
  const limit = limitOf(Limit.head);
  report(Limit.largestCost, loadPositive(limit + RATE), Limit.perMs, loadPositive(limit + BLOCK_MS));
  reportRest(Limit.scale, (Limit.head >> 32) as i32 as f64);
  return limitStands();
}

/** Replaces the limit that `readLimit` has just confirmed; false if another thread has changed it since. */
export function proposeLimit(
  capacity: f64,
  rate: f64,
  per: f64,
  blockMs: f64,
  slopeLow: u64,
  slopeHigh: u32,
): bool {
  const limit = draft();
  writeAmounts(limit, capacity, rate, per, blockMs, slopeLow, slopeHigh);
  return publish(limit, true);
}
