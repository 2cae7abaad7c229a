// Reading a record. A record never changes, but its nodes are reused as soon as its word has moved on.
// So what is read may be nonsense, and counts only once the word has been seen again, or swapped.
//
// Every record begins with two values: when the bucket will be full, and what is spent. Then come the block
// and the turn, if its pointer says so, and last the values of its form.
import { NODE_BYTES } from '../contract';
import { NEXT_NODE, VALUES } from '../layout';
import { firstNode, HAS_BLOCK, HAS_TURN, has } from './word';

export class Reader {
  /** The address of the next value. At the end of a node it is the address just after that node. */
  static at: usize = 0;
}

/** The values that every record may have. */
export class Stored {
  /** A step on the line, a wall time for a fixed window, and otherwise a monotonic time. */
  static fullAt: i64 = 0;
  /** On the line, this is the steps made by the end of the pause. */
  static spent: i64 = 0;
  static blockEnd: i64 = 0;
  static pauseEnd: i64 = 0;
  static turnEnd: i64 = 0;
  static turnOwner: i64 = 0;
  static turnSince: i64 = 0;
}

/** @inline */
export function readValue(): i64 {
  let at = Reader.at;
  // A link of 0 leads to the page of globals, which is harmless to read.
  if (!(at & (NODE_BYTES - 1))) at = VALUES + atomic.load<u32>(at - NODE_BYTES, NEXT_NODE);
  Reader.at = at + 8;
  return atomic.load<i64>(at);
}

/** Fills `Stored`, and leaves the reader at the values of the form. @inline */
export function openRecord(pointer: i64): void {
  const node = firstNode(pointer);
  Stored.fullAt = atomic.load<i64>(node, VALUES);
  Stored.spent = atomic.load<i64>(node, VALUES + 8);
  Reader.at = node + VALUES + 16;
  Stored.blockEnd = 0;
  Stored.pauseEnd = 0;
  Stored.turnEnd = 0;
  if (has(pointer, HAS_BLOCK | HAS_TURN)) readBlockAndTurn(pointer);
}

function readBlockAndTurn(pointer: i64): void {
  if (has(pointer, HAS_BLOCK)) {
    Stored.blockEnd = readValue();
    Stored.pauseEnd = readValue();
  }
  if (has(pointer, HAS_TURN)) {
    Stored.turnEnd = readValue();
    Stored.turnOwner = readValue();
    Stored.turnSince = readValue();
  }
}
