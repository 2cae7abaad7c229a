// Blocks and pauses. Neither is ever evicted, so together they may take only a share of a table.
import { NEVER } from '../bucket/arithmetic';
import { Bucket, Found, KEY_WITH_OWN_LIMIT, Now, SINGLE, Terms } from '../call';
import { GRANTED, NO_ROOM, RETRY } from '../contract';
import { grow } from '../facade';
import { BLOCK_NODES, BLOCKS_END, MAX_REFUSAL_NODES } from '../layout';
import { possibleNodes } from '../memory/area';
import { raise } from '../memory/atomics';
import { HAS_BLOCK, has, isRecord } from '../record/word';
import { sweep } from '../table/room';
import { isBucket, restartRefill } from './forms';
import { leaveAsFound, save } from './save';

function endAfter(ms: f64): i64 {
  return ms === Infinity ? NEVER : Now.time + (nearest(ms * 1e6) as i64);
}

/** Saves a bucket that has gained a block or a pause, if the table can spare the room. */
function saveWithin(form: i32, onRefusal: bool): i32 {
  if (Found.place === SINGLE) return save(form);
  if (!isRecord(Found.word) || !has(Found.word, HAS_BLOCK)) {
    const nodes = atomic.load<i32>(BLOCK_NODES);
    const share = onRefusal ? possibleNodes() / 2 : (possibleNodes() / 4) * 3;
    const hasItsShare = nodes >= (share as i32);
    if (hasItsShare || (onRefusal && nodes >= load<i32>(MAX_REFUSAL_NODES))) {
      // Blocks that have ended still count until they are swept away.
      return (hasItsShare && grow()) || sweep() ? RETRY : NO_ROOM;
    }
  }
  // This goes first, so that no call under an own limit skips the look for a block that is there.
  raise<i64>(BLOCKS_END, Bucket.blockEnd);
  return save(form);
}

/** Of two blocks, the later end holds. One that a refusal starts extends no other. */
export function block(form: i32, ms: f64, onRefusal: bool): i32 {
  const end = endAfter(ms);
  if (end <= max(Bucket.blockEnd, Now.time) || (onRefusal && Bucket.blockEnd)) return leaveAsFound(GRANTED);
  Bucket.blockEnd = end;
  return saveWithin(form, onRefusal);
}

/** Blocks the key, empties the bucket and stops its refill. Under an own limit, the facade has blocked the key. */
export function pause(form: i32, ms: f64): i32 {
  if (!isBucket(form)) return Found.place === KEY_WITH_OWN_LIMIT ? GRANTED : block(form, ms, false);
  let end = endAfter(ms);
  if (Found.place === KEY_WITH_OWN_LIMIT) end = min(end, Bucket.blockEnd);
  if (end > Now.time) {
    Bucket.blockEnd = max(Bucket.blockEnd, end);
    Bucket.pauseEnd = max(Bucket.pauseEnd, end);
  }
  Bucket.spent = max(Bucket.spent, Terms.capacity);
  restartRefill(form);
  return Bucket.pauseEnd ? saveWithin(form, false) : save(form);
}
