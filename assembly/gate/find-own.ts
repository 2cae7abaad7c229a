// Finding a key's bucket for a limit of its own. It has a slot apart from the key's bucket for the table's limit.
import { inFineSteps, NOISE } from '../bucket/arithmetic';
import { Found, KEY_WITH_OWN_LIMIT, Now, Terms } from '../call';
import { BLOCKS_END } from '../layout';
import { openRecord, Stored } from '../record/reader';
import { HAS_BLOCK, has, isRecord } from '../record/word';
import { confirmAbsence, findFingerprint, findKey } from '../table/find';
import { joinHalves } from '../table/keys';
import { OWN_LIMIT_BIT } from '../thread/siphash';

/** The end of a key's block, or 0. It replaces all that is in `Found`. */
function readBlockEnd(key: u64): i64 {
  while (true) {
    findFingerprint(key);
    if (!Found.address && !confirmAbsence()) continue;
    if (!isRecord(Found.word) || !has(Found.word, HAS_BLOCK)) return 0;
    openRecord(Found.word);
    if (atomic.load<u64>(Found.address) === Found.slotValue) return Stored.blockEnd;
  }
}

function readKeyBlock(): void {
  const fingerprint = Found.fingerprint;
  const word = Found.word;
  const address = Found.address;
  const slotValue = Found.slotValue;
  const atFloor = Found.atFloor;
  const group = Found.group;
  const header = Found.header;
  Found.keyBlockEnd = readBlockEnd(Found.key);
  Found.place = KEY_WITH_OWN_LIMIT;
  Found.fingerprint = fingerprint;
  Found.word = word;
  Found.address = address;
  Found.slotValue = slotValue;
  Found.atFloor = atFloor;
  Found.group = group;
  Found.header = header;
}

/**
 * Sets `Found.keyBlockEnd`. It comes after the clock is read, because no swap confirms it: an end that was
 * read earlier could pass, and be extended, while the thread stalls. It comes after the bucket's word too.
 * A pause writes the block first, so the bucket's pause is never seen without it, as if it had been lifted.
 * @inline
 */
export function findKeyBlock(): void {
  Found.keyBlockEnd = 0;
  if (Found.place === KEY_WITH_OWN_LIMIT && atomic.load<i64>(BLOCKS_END) > Now.time) readKeyBlock();
}

/** Takes the key's fingerprint, and as `identity` that of the text which tells its limits apart. */
export function findOwn(
  limiter: usize,
  cell: usize,
  keyLow: u32,
  keyHigh: u32,
  identity: u64,
  form: i32,
  capacity: f64,
  ratePerMs: f64,
  perMs: f64,
): void {
  const key = joinHalves(keyLow, keyHigh);
  findKey(limiter, cell, (key + rotl(identity, 17)) | OWN_LIMIT_BIT);
  Found.key = key;
  Found.place = KEY_WITH_OWN_LIMIT;
  Terms.form = form;
  // The facade has an own limit's `blockMs`, and makes no plain take under one.
  Terms.blocksOnRefusal = false;
  Terms.capacity = inFineSteps(capacity, false);
  Terms.largestCost = capacity;
  Terms.perMs = perMs;
  // A token a millisecond is a fine step a nanosecond. The rate is rounded up so that a tie is allowed.
  Terms.stepsPerNs = ratePerMs * (1 + NOISE);
}
