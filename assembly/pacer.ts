// The leaky bucket. Its state is three numbers, so it lives in the limiter's record.
//
// `paid` grows by each cost, as a bucket's word does. A cold pacer charges a surcharge on top, and
// `startOf` takes off the part not yet charged. That makes a booking's start a function of its place
// alone, so waiters that move up after a cancel pay the price of their new places.
import { ORIGIN, SPAN } from './arithmetic';
import { Found, Limit, Now, PACER, Verdict } from './call';
import { BOOKED, DENIED, GRANTED, RETRY, TOO_DEEP } from './contract';
import { BASE, HEAD, PACER_COLDEST, PACER_PAID, PACER_WARM_AT, STEP_NS, WARMUP_NS } from './layout';
import { draft, findLimit, publish, readLimit, recordOf } from './limit';
import { MILLISECOND, stepsOf, timeUntilStart } from './word';

/** Shorter idle gaps, in steady intervals, are the rhythm of a busy caller and do not cool the pacer. */
const COOLING_GAP: f64 = 3;

/** The value of `paid` at which the pacer is fully warm. */
let warmAt: i64 = 0;
/** The steps between fully cold and fully warm: the warm-up period at the steady rate. */
let coldest: i64 = 0;

/** The surcharge still to come. An interval falls evenly from three steady ones to one over the colder half. */
function surcharge(cold: i64): i64 {
  const above = (min(cold, coldest) as f64) - (coldest as f64) / 2;
  return above > 0 ? (nearest((2 * above * above) / (coldest as f64)) as i64) : 0;
}

export function startOf(paid: i64): i64 {
  return paid - surcharge(warmAt - paid);
}

function restartAt(step: i64, cold: i64): void {
  Found.empty = step + surcharge(cold);
  warmAt = Found.empty + cold;
}

function warmupSteps(limiter: usize, stepNs: f64): i64 {
  return nearest(load<f64>(limiter, WARMUP_NS) / stepNs) as i64;
}

function readWarmup(record: usize): void {
  warmAt = atomic.load<i64>(record, PACER_WARM_AT);
  coldest = atomic.load<i64>(record, PACER_COLDEST);
}

function write(record: usize, paid: i64): void {
  store<i64>(record, paid, PACER_PAID);
  store<i64>(record, warmAt, PACER_WARM_AT);
  store<i64>(record, coldest, PACER_COLDEST);
}

export function preparePacer(limiter: usize, warmupNs: f64): void {
  const record = recordOf(load<u64>(limiter, HEAD));
  store<f64>(limiter, warmupNs, WARMUP_NS);
  coldest = warmupSteps(limiter, load<f64>(record, STEP_NS));
  restartAt(ORIGIN, coldest);
  write(record, Found.empty);
}

export function findPacer(limiter: usize, cell: usize): void {
  Found.cell = cell;
  Found.kind = PACER;
  findLimit(limiter);
  const record = recordOf(Limit.head);
  Found.empty = atomic.load<i64>(record, PACER_PAID);
  readWarmup(record);
}

/** Idle time is not saved up, but it cools the pacer. */
function catchUp(): void {
  const idle = Now.made - startOf(Found.empty);
  if (idle < 0) return;
  const cooling = (idle as f64) >= COOLING_GAP * Limit.scale ? idle : 0;
  restartAt(Now.made, min(max(warmAt - Found.empty, 0) + cooling, coldest));
}

/** The first place among the bookings that has not started yet, or their end. */
function presentPlace(paid: i64): i64 {
  let low = min(Now.made, paid);
  let high = paid;
  while (low < high) {
    const middle = low + (((high - low) as u64) >> 1);
    if (startOf(middle) < Now.made) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Fits the warm-up in a draft to its new rate, keeping the share that is done. Tickets stay as they are:
 * the line moves instead, so that the present is at the same place among them.
 */
export function resizeWarmup(record: usize): void {
  const resized = warmupSteps(Limit.limiter, load<f64>(record, STEP_NS));
  readWarmup(record);
  if (resized === coldest) return;
  const paid = load<i64>(record, PACER_PAID);
  const ratio = (resized as f64) / (max(coldest, 1) as f64);
  const place = presentPlace(paid);
  const idle = max(Now.made - startOf(place), 0);
  warmAt = place + (((max(warmAt - place, 0) as f64) * ratio) as i64);
  coldest = resized;
  store<i64>(record, startOf(place) + (min((idle as f64) * ratio, resized as f64) as i64), BASE);
  write(record, paid);
}

function swapPaid(paid: i64): bool {
  const record = draft();
  write(record, paid);
  Verdict.after = paid;
  return publish(record, false);
}

/** The wait for the next turn, in whole units of `unitNs`. */
export function timeUntilTurn(unitNs: f64): f64 {
  return timeUntilStart(PACER, startOf(Verdict.due), unitNs);
}

export function probeTurn(time: i64): i32 {
  if (!readLimit(time)) return RETRY;
  catchUp();
  Verdict.due = Found.empty;
  return startOf(Found.empty) > Now.made || time < Limit.start ? DENIED : GRANTED;
}

export function bookTurn(cost: f64, timeoutMs: f64, time: i64): i32 {
  const turn = probeTurn(time);
  if (turn === RETRY) return RETRY;
  if (turn === DENIED && (timeoutMs === 0 || timeUntilTurn(1) > timeoutMs * MILLISECOND)) return DENIED;
  const paid = Found.empty + stepsOf(PACER, cost);
  if (paid - Now.made > SPAN) return TOO_DEEP;
  if (!swapPaid(paid)) return RETRY;
  return turn === GRANTED ? GRANTED : BOOKED;
}

/** As `cancelTokens`. What lies behind `end` must not move up into the past, where it would all start at once. */
export function cancelTurn(expected: i64, end: i64, cost: f64, time: i64): i32 {
  if (!readLimit(time)) return RETRY;
  if (Found.empty !== expected) return DENIED;
  const steps = stepsOf(PACER, cost);
  const returned = end === expected ? steps : min(steps, end - presentPlace(end));
  return swapPaid(expected - returned) ? GRANTED : RETRY;
}
