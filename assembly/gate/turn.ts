// The turn: whose waiters go next. It lapses by itself, so a thread that is killed holds up nobody for long.
import { Bucket, Now } from '../call';
import { GRANTED, RETRY } from '../contract';
import { claimedSince, passesTurn } from './decide';
import { openBucket, Thread } from './load';
import { leaveAsFound, save } from './save';

/** Writing the turn keeps this much of a full bucket's overflow, which a late waiter may yet be owed. */
const KEPT_OVERFLOW_NS: f64 = 1e8;

/** Follows `useClaim`. Takes the turn for `ms`, or with 0 gives it up. */
export function holdTurn(ms: f64, time: i64): i32 {
  const form = openBucket(time, KEPT_OVERFLOW_NS);
  if (form < 0) return RETRY;
  const isMine = Bucket.turnEnd !== 0 && Bucket.turnOwner === Thread.name;
  if (ms > 0 ? Bucket.turnEnd && !passesTurn() : !isMine) return leaveAsFound(GRANTED);
  Bucket.turnEnd = ms > 0 ? Now.time + (min(ms * 1e6, 1e18) as i64) : 0;
  Bucket.turnOwner = Thread.name;
  Bucket.turnSince = claimedSince();
  return save(form);
}
