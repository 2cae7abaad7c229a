// Putting `Bucket` in place of the word that was found, with one compare-and-swap.
import { Bucket, Found, KEY_WITH_OWN_LIMIT, Limit, SINGLE } from '../call';
import { GRANTED, NO_ROOM, RETRY } from '../contract';
import { BLOCK_NODES, SPARE_NODES, WORD } from '../layout';
import { noteDraft, SHARED } from '../memory/cells';
import { beginDraft, Draft, endDraft, writeValue } from '../record/draft';
import { Chain, freeChain, freeRecord, lastNode } from '../record/nodes';
import { firstNode, HAS_BLOCK, HAS_TURN, has, isRecord } from '../record/word';
import { confirmAbsence } from '../table/find';
import { insert, swapSlot } from '../table/insert';
import { freeSomeNodes } from '../table/room';
import { packed, writeForm } from './forms';

/** @inline */
function swapWord(word: i64): bool {
  if (Found.place !== SINGLE) return swapSlot(word);
  return atomic.cmpxchg<i64>(Limit.limiter, Found.word, word, WORD) === Found.word;
}

/** Whether the bucket still has the word that was found, or still has none. @inline */
export function isAsFound(): bool {
  if (Found.place === SINGLE) return atomic.load<i64>(Limit.limiter, WORD) === Found.word;
  return Found.address ? atomic.load<u64>(Found.address) === Found.slotValue : confirmAbsence();
}

/**
 * Ends a call that changes nothing. No swap has shown that what it read was true, so this looks again, unless
 * all that it read was one word.
 * @inline
 */
export function leaveAsFound(answer: i32): i32 {
  const isOneWord = !isRecord(Found.word) && (Found.place === SINGLE || Found.address !== 0);
  return isOneWord || isAsFound() ? answer : RETRY;
}

/** The key's block is kept with its bucket for the table's limit. An own limit keeps only its own pause. @inline */
export function holdsBlock(): bool {
  return (Found.place === KEY_WITH_OWN_LIMIT ? Bucket.pauseEnd : Bucket.blockEnd) !== 0;
}

/** Writes them in the order in which `record/reader.ts` reads them, and returns their flags. */
function writeBlockAndTurn(): u32 {
  if (holdsBlock()) {
    writeValue(Found.place === KEY_WITH_OWN_LIMIT ? 0 : Bucket.blockEnd);
    writeValue(Bucket.pauseEnd);
  }
  if (Bucket.turnEnd) {
    writeValue(Bucket.turnEnd);
    writeValue(Bucket.turnOwner);
    writeValue(Bucket.turnSince);
  }
  return (holdsBlock() ? HAS_BLOCK : 0) | (Bucket.turnEnd ? HAS_TURN : 0);
}

/** Saves a word that needs no record. */
export function saveWord(word: i64): i32 {
  if (Found.place !== SINGLE && !Found.address) {
    const answer = insert();
    if (answer !== GRANTED) return answer;
  }
  if (!swapWord(word)) return RETRY;
  if (isRecord(Found.word)) freeRecord(Found.word);
  return GRANTED;
}

/** The draft was not published, so it stays this thread's. */
function keepDraft(answer: i32): i32 {
  noteDraft(SPARE_NODES, Draft.first);
  if (Found.cell & SHARED) freeChain(Draft.first);
  return answer;
}

function findNodes(): i32 {
  return Found.place === SINGLE ? leaveAsFound(NO_ROOM) : leaveAsFound(freeSomeNodes());
}

/** Swaps in the draft, and keeps the record that it replaces as the next draft. @inline */
function publish(pointer: i64): i32 {
  if (Found.place !== SINGLE && !Found.address) {
    const answer = insert();
    if (answer !== GRANTED) return keepDraft(answer);
  }
  const replaced = isRecord(Found.word) ? firstNode(Found.word) : 0;
  // The note goes before the swap: an heir to the cell must never draft in a record that is in use.
  noteDraft(SPARE_NODES, 0);
  if (!swapWord(pointer)) return keepDraft(RETRY);
  noteDraft(SPARE_NODES, replaced);
  if (has(pointer, HAS_BLOCK) || (replaced && has(Found.word, HAS_BLOCK))) countBlockNodes(pointer, replaced);
  if (replaced && Found.cell & SHARED) freeChain(replaced);
  return GRANTED;
}

function countBlockNodes(pointer: i64, replaced: usize): void {
  let change = has(pointer, HAS_BLOCK) ? Draft.nodes : 0;
  if (replaced && has(Found.word, HAS_BLOCK)) {
    lastNode(replaced);
    change -= Chain.length;
  }
  if (change) atomic.add<i32>(BLOCK_NODES, change);
}

/** Answers `GRANTED`, `RETRY` or `NO_ROOM`. @inline */
export function saveBucket(form: i32): i32 {
  const hasExtras = holdsBlock() || Bucket.turnEnd !== 0;
  const word = hasExtras ? 0 : packed(form);
  if (word) return saveWord(word);
  if (!beginDraft()) return findNodes();
  let flags = hasExtras ? writeBlockAndTurn() : 0;
  flags |= writeForm(form);
  if (!Draft.isCutShort) return publish(endDraft(form | flags));
  keepDraft(RETRY);
  return findNodes();
}

/** `saveBucket`, for the verbs that are not worth a copy of their own. */
export function save(form: i32): i32 {
  return saveBucket(form);
}
