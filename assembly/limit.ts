// A limit is a line: the steps made by each time. It changes by swapping the limiter's head to a new record.
import {
  holdingInSteps,
  LAST_STEP,
  leftOver,
  nanosecondsPerStep,
  ORIGIN,
  stepsIn,
  toFraction,
  toPhase,
} from './arithmetic';
import { Bucket, Found, Limit } from './call';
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
  WORD,
} from './layout';
import { report } from './scratch';

/** Set in a head whose change has no start time yet. Its record still holds the old line. */
const PENDING: u32 = 1;
/** How far a wait worked out in floating point may be from the true one, as a share of it. */
const ESTIMATE_ERROR: f64 = 2e-15;
const LONGEST_NS: f64 = 4e18;

/** The pending head that this thread saw before it last read the clock. */
let noticedHead: u64 = 0;
let noticedLimiter: usize = 0;

/** @inline */
export function recordOf(head: u64): usize {
  return (head as u32) & ~PENDING;
}

/** @inline */
function loadNumber(address: usize): f64 {
  return reinterpret<f64>(atomic.load<u64>(address));
}

/** @inline */
function lineAt(time: i64, start: i64, base: i64, slopeLow: u64, slopeHigh: u32, phase: u32): i64 {
  const made = base + stepsIn(max(time - start, 0), slopeLow, slopeHigh, phase);
  return min(made as u64, LAST_STEP as u64) as i64;
}

/** @inline */
export function madeAt(time: i64): i64 {
  return lineAt(time, Limit.start, Limit.base, Limit.slopeLow, Limit.slopeHigh, Limit.phase);
}

/** Whether the record copied last is still the limit. If not, it may have been recycled in mid-copy. @inline */
export function limitStands(): bool {
  return atomic.load<u64>(Found.limiter, HEAD) === Limit.head;
}

/**
 * Copies the limit as of `time`; false means try again with a new time.
 * The head is read after the clock, so an old line is never run past the moment that it was replaced.
 * @inline
 */
export function readLimit(time: i64): bool {
  const limiter = Found.limiter;
  const head = atomic.load<u64>(limiter, HEAD);
  const record = recordOf(head);
  const start = atomic.load<i64>(record, START);
  const base = atomic.load<i64>(record, BASE);
  const slopeLow = atomic.load<u64>(record, SLOPE_LOW);
  const slopeHighAndPhase = atomic.load<u64>(record, SLOPE_HIGH);
  const slopeHigh = slopeHighAndPhase as u32;
  const phase = (slopeHighAndPhase >> 32) as u32;
  const made = lineAt(time, start, base, slopeLow, slopeHigh, phase);
  Limit.head = head;
  Limit.time = time;
  Limit.start = start;
  Limit.base = base;
  Limit.slopeLow = slopeLow;
  Limit.slopeHigh = slopeHigh;
  Limit.phase = phase;
  Limit.part = leftOver;
  Limit.stepNs = loadNumber(record + STEP_NS);
  Bucket.made = Limit.made = made;
  Bucket.capacity = Limit.capacity = atomic.load<i64>(record, CAPACITY_STEPS);
  Bucket.scale = loadNumber(record + SCALE);
  Bucket.largestCost = loadNumber(record + CAPACITY);
  if (atomic.load<u64>(limiter, HEAD) !== head) return false;
  if (!((head as u32) & PENDING)) return true;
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
  const won = atomic.cmpxchg<u64>(Found.limiter, head, next, HEAD) === head;
  returnRecord(won ? recordOf(head) : record);
  return won;
}

/**
 * Any thread may start a pending change, but only with a time read after it saw that change.
 * An earlier time could start the new line below a point that another thread has used on the old one.
 */
function startPendingLimit(): void {
  if (noticedHead !== Limit.head || noticedLimiter !== Found.limiter) {
    noticedHead = Limit.head;
    noticedLimiter = Found.limiter;
    return;
  }
  const record = draft();
  store<i64>(record, max(Limit.start, Limit.time + load<i64>(record, PAUSE_NS)), START);
  store<i64>(record, Limit.made, BASE);
  store<u32>(record, toPhase(Limit.part), PHASE);
  adoptNextSlope(record);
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
  clearCounts(limiter);
}

/** Reports capacity, rate, per and scale, and leaves the limit read for a `propose`; false means try again. */
export function reportLimit(limiter: usize, time: i64): bool {
  Found.limiter = limiter;
  if (!readLimit(time)) return false;
  const record = recordOf(Limit.head);
  report(Bucket.largestCost, loadNumber(record + RATE), loadNumber(record + PER), Bucket.scale);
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

/** The least whole units of `unitNs` after which the line reaches `step`, which is still to come. @inline */
export function lineReaches(step: i64, unitNs: f64): f64 {
  const stepNs = Limit.stepNs;
  const paused = max(Limit.start - Limit.time, 0) as f64;
  const ns = (((step - Limit.made) as f64) - toFraction(Limit.part)) * stepNs + paused;
  const error = (ns + stepNs) * ESTIMATE_ERROR;
  const units = ceil((ns - error) * (1 / unitNs));
  if (units * unitNs >= ns + error || ns > LONGEST_NS) return units;
  return settleTie(step, units, unitNs);
}

/** Floating point cannot tell which side of a whole unit the answer is on, so ask the line itself. */
function settleTie(step: i64, estimate: f64, unitNs: f64): f64 {
  const units = max(estimate, 0);
  return madeAt(Limit.time + (units as i64) * (unitNs as i64)) < step ? units + 1 : units;
}
