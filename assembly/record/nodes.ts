// A record is a list of numbers in a chain of nodes. All nodes have one size, so any that is freed serves any record.
import { CHUNK_BYTES, NODE_BYTES } from '../contract';
import { BLOCK_NODES, FREE_NODES, NEXT_NODE } from '../layout';
import { allocateChunk } from '../memory/area';
import { pop, tryPush } from '../memory/atomics';
import { firstNode, HAS_BLOCK, has } from './word';

/** The longest record, a rolling window with a block and a turn, has this many. */
const MOST_NODES = 16;

/** How many nodes the chain that `lastNode` walked has. */
export class Chain {
  static length: i32 = 0;
}

/** A chain that is being reused may lead anywhere among the nodes, even in a circle, so the walk is bounded. @inline */
export function lastNode(first: usize): usize {
  let node = first;
  let length = 1;
  for (let next = atomic.load<u32>(node, NEXT_NODE); next && length < MOST_NODES; length++) {
    node = next;
    next = atomic.load<u32>(node, NEXT_NODE);
  }
  Chain.length = length;
  return node;
}

export function freeChain(first: usize): void {
  const last = lastNode(first);
  while (!tryPush(FREE_NODES, NEXT_NODE, first, last));
}

/** Frees a record that this thread has just taken out of its word. */
export function freeRecord(pointer: i64): void {
  freeChain(firstNode(pointer));
  if (has(pointer, HAS_BLOCK)) atomic.sub<i32>(BLOCK_NODES, Chain.length);
}

/** A node that links to none, or 0 at the ceiling. */
export function allocateNode(): usize {
  let node = pop(FREE_NODES, NEXT_NODE);
  if (!node) {
    node = allocateChunk(true);
    if (!node) return 0;
    for (let spare = node + NODE_BYTES; spare < node + CHUNK_BYTES - NODE_BYTES; spare += NODE_BYTES) {
      store<u32>(spare, (spare + NODE_BYTES) as u32, NEXT_NODE);
    }
    freeChain(node + NODE_BYTES);
  }
  atomic.store<u32>(node, 0, NEXT_NODE);
  return node;
}
