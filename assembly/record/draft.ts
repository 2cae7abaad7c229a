// Writing the record that is to replace another. A thread drafts in the nodes of the last record that it
// replaced, so in the usual case a take touches no list that other threads use.
import { NODE_BYTES } from '../contract';
import { NEXT_NODE, NODE_VERSION, SPARE_NODES, VALUES } from '../layout';
import { noteDraft, notedDraft } from '../memory/cells';
import { allocateNode, freeChain } from './nodes';
import { pointerTo } from './word';

export class Draft {
  static first: usize = 0;
  /** Where the next value goes. At the end of a node it is the address just after that node. */
  static at: usize = 0;
  static nodes: i32 = 0;
  /** Set if there were too few nodes. The draft is then nonsense, and must not be published. */
  static isCutShort: bool = false;
}

/** Starts a draft, with room left for `setSummary`; false if there is no node for it. @inline */
export function beginDraft(): bool {
  let node = notedDraft(SPARE_NODES);
  if (!node) {
    node = allocateNode();
    if (!node) return false;
    noteDraft(SPARE_NODES, node);
  }
  Draft.first = node;
  Draft.at = node + VALUES + 16;
  Draft.nodes = 1;
  Draft.isCutShort = false;
  return true;
}

function nodeAfter(node: usize): usize {
  let next = load<u32>(node, NEXT_NODE) as usize;
  if (!next) {
    next = allocateNode();
    store<u32>(node, next as u32, NEXT_NODE);
  }
  if (next) Draft.nodes++;
  else Draft.isCutShort = true;
  return next ? next : node;
}

/** @inline */
export function writeValue(value: i64): void {
  let at = Draft.at;
  if (!(at & (NODE_BYTES - 1))) at = nodeAfter(at - NODE_BYTES) + VALUES;
  store<i64>(at, value);
  Draft.at = at + 8;
}

/** Writes the two values that every record begins with. @inline */
export function setSummary(fullAt: i64, spent: i64): void {
  store<i64>(Draft.first, fullAt, VALUES);
  store<i64>(Draft.first, spent, VALUES + 8);
}

/** Cuts off the nodes that the draft did not need, and gives the word that would publish it. @inline */
export function endDraft(formAndFlags: u32): i64 {
  const last = (Draft.at - 8) & ~(NODE_BYTES - 1);
  const rest = load<u32>(last, NEXT_NODE);
  if (rest) {
    store<u32>(last, 0, NEXT_NODE);
    freeChain(rest);
  }
  const version = load<u32>(Draft.first, NODE_VERSION) + 1;
  store<u32>(Draft.first, version, NODE_VERSION);
  return pointerTo(Draft.first, version, formAndFlags);
}
