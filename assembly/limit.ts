// A limit changes by swapping the limiter's head to a new record.
import { holdingInSteps, LAST_STEP, nanosecondsPerStep, ORIGIN, toPhase } from './arithmetic';
import { Limit, Now } from './call';
import { LIMITER_BYTES, RECORD_BYTES } from './contract';
import { clearCounts } from './counters';
import { allocate, returnRecord, successor, takeRecord } from './heap';
import {
  BASE,
  CAPACITY,
  CAPACITY_STEPS,
  HEAD,
  NEXT_SLOPE_HIGH,
  NEXT_SLOPE_LOW,
  PAUSE_NS,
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
import { madeAt, partMade } from './line';
import { resizeWarmup } from './pacer';
import { report } from './scratch';

/** Set in a head whose change has no start time yet. Its record still holds the old line. */
const PENDING: u32 = 1;

/** @inline */
export function recordOf(head: u64): usize {
  return (head as u32) & ~PENDING;
}

/** The mask is no use but to keep the optimiser from merging the two steps into a load that is not atomic. @inline */
function loadPositive(address: usize): f64 {
  return reinterpret<f64>(atomic.load<i64>(address) & i64.MAX_VALUE);
}

/** The record may be recycled in mid-copy. Then the head has moved on, and `limitStands` says so. */
function copyLimit(limiter: usize, head: u64): void {
  const record = recordOf(head);
  Limit.limiter = limiter;
  Limit.start = atomic.load<i64>(record, START);
  Limit.base = atomic.load<i64>(record, BASE);
  Limit.slopeLow = atomic.load<u64>(record, SLOPE_LOW);
  Limit.slopeHigh = atomic.load<u32>(record, SLOPE_HIGH);
  Limit.phase = atomic.load<u32>(record, PHASE);
  Limit.stepNs = loadPositive(record + STEP_NS);
  Limit.horizon = min(((LAST_STEP - Limit.base) as f64) * Limit.stepNs * 0.999, 9e18) as i64;
  Limit.capacity = atomic.load<i64>(record, CAPACITY_STEPS);
  Limit.scale = loadPositive(record + SCALE);
  Limit.largestCost = loadPositive(record + CAPACITY);
  Limit.cost = 0;
  Limit.steps = 0;
  Limit.head = head;
}

/** Comes before the clock is read. @inline */
export function findLimit(limiter: usize): void {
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
  Now.time = time;
  Now.made = madeAt(time);
  if (!((Limit.head as u32) & PENDING)) return true;
  startPendingLimit();
  return false;
}

/** A private copy of the record read last, to change and `publish`. */
export function draft(): usize {
  const record = takeRecord();
  memory.copy(record, recordOf(Limit.head), RECORD_BYTES);
  return record;
}

/** Makes a draft the limit, unless another thread has changed it since it was read. */
export function publish(record: usize, pending: bool): bool {
  const head = Limit.head;
  const next = successor(head, pending ? record | PENDING : record);
  const won = atomic.cmpxchg<u64>(Limit.limiter, head, next, HEAD) === head;
  returnRecord(won ? recordOf(head) : record);
  return won;
}

/**
 * Any thread may start a pending change, with a time read after it saw that change. A time read
 * before publishing could start the new line below a point that another thread has used on the old one.
 */
function startPendingLimit(): void {
  const record = draft();
  store<i64>(record, max(Limit.start, Now.time + load<i64>(record, PAUSE_NS)), START);
  store<i64>(record, Now.made, BASE);
  store<u32>(record, toPhase(partMade()), PHASE);
  adoptNextSlope(record);
  if (load<f64>(Limit.limiter, WARMUP_NS) > 0) resizeWarmup(record);
  publish(record, false);
}

function adoptNextSlope(record: usize): void {
  const slopeLow = load<u64>(record, NEXT_SLOPE_LOW);
  const slopeHigh = load<u32>(record, NEXT_SLOPE_HIGH);
  store<u64>(record, slopeLow, SLOPE_LOW);
  store<u32>(record, slopeHigh, SLOPE_HIGH);
  store<f64>(record, nanosecondsPerStep(slopeLow, slopeHigh), STEP_NS);
  store<i64>(record, 0, PAUSE_NS);
}

function writeLimit(record: usize, capacity: f64, rate: f64, per: f64, slopeLow: u64, slopeHigh: u32): void {
  store<i64>(record, holdingInSteps(capacity, load<f64>(record, SCALE)), CAPACITY_STEPS);
  store<f64>(record, capacity, CAPACITY);
  store<f64>(record, rate, RATE);
  store<f64>(record, per, PER);
  store<u64>(record, slopeLow, NEXT_SLOPE_LOW);
  store<u32>(record, slopeHigh, NEXT_SLOPE_HIGH);
}

export function allocateLimiter(): usize {
  const limiter = allocate(LIMITER_BYTES);
  store<u64>(limiter, takeRecord(), HEAD);
  return limiter;
}

/** Sets up a limiter that no other thread has seen: a new one, or one that was dropped. */
export function prepareLimiter(
  limiter: usize,
  capacity: f64,
  rate: f64,
  per: f64,
  slopeLow: u64,
  slopeHigh: u32,
  scale: f64,
  tokens: f64,
  time: i64,
): void {
  const record = recordOf(load<u64>(limiter, HEAD));
  store<u64>(limiter, successor(load<u64>(limiter, HEAD), record), HEAD);
  store<f64>(record, scale, SCALE);
  store<i64>(record, time, START);
  store<i64>(record, ORIGIN, BASE);
  store<u32>(record, 0, PHASE);
  writeLimit(record, capacity, rate, per, slopeLow, slopeHigh);
  adoptNextSlope(record);
  store<i64>(limiter, ORIGIN - holdingInSteps(tokens, scale), WORD);
  store<f64>(limiter, 0, WARMUP_NS);
  clearCounts(limiter);
}

/** Reports capacity, rate, per and scale; false means try again. It needs no clock. */
export function reportLimit(limiter: usize): bool {
  findLimit(limiter);
  const record = recordOf(Limit.head);
  report(Limit.largestCost, loadPositive(record + RATE), loadPositive(record + PER), Limit.scale);
  return limitStands();
}

export function proposeLimit(capacity: f64, rate: f64, per: f64, slopeLow: u64, slopeHigh: u32): bool {
  const record = draft();
  writeLimit(record, capacity, rate, per, slopeLow, slopeHigh);
  return publish(record, true);
}

/** A pause is the same slope, starting later. */
export function proposePause(ns: i64): bool {
  const record = draft();
  store<i64>(record, ns, PAUSE_NS);
  return publish(record, true);
}
