// Checks the structures in shared memory, while no call is running.
import { CHUNK_BYTES, LIMIT_BYTES, NODE_BYTES } from '../../../assembly/contract.ts';
import * as at from '../../../assembly/layout.ts';
import { check } from './violation.js';

// From assembly/table/group.ts and assembly/record/word.ts, whose 64-bit arithmetic JavaScript cannot run.
// These are bits of the high half of a header.
const [SPLITTING, VERSION_SHIFT] = [8, 5];
const HAS_BLOCK = 4;

/** The low half of a word if it points to a record, and otherwise 0. */
const pointerIn = (word) => (word >> 61n === 2n ? Number(word & 0xffffffffn) : 0);

export function firstGroupVersion({ words }) {
  const group = words[words[at.DIRECTORY / 4] / 4];
  return words[(group + at.HEADER) / 4 + 1] >>> VERSION_SHIFT;
}

/** The pointers that the table's slots hold, and how many keys it has. */
function walkTable({ words, longs }) {
  const pointers = [];
  const fingerprints = new Set();
  for (let prefix = 0; prefix < 2 ** words[at.DEEPEST / 4]; prefix++) {
    const group = words[words[at.DIRECTORY / 4] / 4 + prefix];
    const [low, high] = [words[(group + at.HEADER) / 4], words[(group + at.HEADER) / 4 + 1]];
    // A split that a stopped thread began has its keys in both halves, until the next call finishes it.
    if (high & SPLITTING) return undefined;
    for (let slot = 0; high !== 0 && slot < at.SLOTS; slot++) {
      const fingerprint = longs[(group + at.FINGERPRINTS) / 8 + slot];
      const slotValue = longs[(group + at.WORDS) / 8 + slot];
      const [isLive, isClaimed] = [low & (1 << slot), low & (1 << (slot + at.SLOTS))];
      if (isLive) {
        check(!fingerprints.has(fingerprint), 'A key is stored twice');
        fingerprints.add(fingerprint);
      }
      // A slot that has been cleared keeps its record until it is used again. A frozen one has none.
      if (slotValue > 0n && !isClaimed) pointers.push(pointerIn(BigInt.asUintN(63, slotValue - fingerprint)));
    }
  }
  return { pointers, keys: fingerprints.size };
}

/** Adds a linked list to `owned`, and returns its length. */
function own(owned, words, first, link, what) {
  let length = 0;
  for (let item = first; item !== 0; item = words[(item + link) / 4], length++) {
    check(!owned.has(item), `${what} has two owners`);
    owned.add(item);
  }
  return length;
}

function auditLimits({ words, limiter, cells, heapBeforeLimits, stopped }) {
  const owned = new Set([words[(limiter + at.HEAD) / 4] & ~1]);
  own(owned, words, words[at.FREE_LIMITS / 4], at.NEXT_FREE, 'A limit');
  for (const draft of cells.map((cell) => words[(cell + at.LIMIT_DRAFT) / 4]).filter(Boolean)) {
    check(!owned.has(draft), 'A limit has two owners');
    owned.add(draft);
  }
  const made = 1 + (words[at.HEAP_USED / 4] - heapBeforeLimits) / LIMIT_BYTES;
  check(made - owned.size <= (stopped ? 1 : 0), 'A limit was lost');
}

/** Every node is in one record, in one draft or free. A thread that is killed may lose those that it had in hand. */
function auditNodes({ words, cells, stopped }, pointers) {
  const owned = new Set();
  const ownChain = (first) => own(owned, words, first, at.NEXT_NODE, 'A node');
  let blockNodes = 0;
  for (const pointer of pointers) {
    const length = ownChain(pointer & -NODE_BYTES);
    if (pointer & HAS_BLOCK) blockNodes += length;
  }
  for (const cell of cells) ownChain(words[(cell + at.SPARE_NODES) / 4]);
  ownChain(words[at.FREE_NODES / 4]);
  const lost = (words[at.CHUNKS_USED / 4 + 1] * CHUNK_BYTES) / NODE_BYTES - owned.size;
  check(lost <= (stopped ? CHUNK_BYTES / NODE_BYTES : 0), 'A node was lost');
  check(stopped || blockNodes === words[at.BLOCK_NODES / 4], 'The nodes of blocks are miscounted');
}

export function audit(world) {
  const { isTable, longs, limiter, stopped } = world;
  auditLimits(world);
  const found = isTable
    ? walkTable(world)
    : { pointers: [pointerIn(longs[(limiter + at.WORD) / 8])], keys: 0 };
  if (found === undefined) return check(stopped, 'A split was left unfinished');
  auditNodes(world, found.pointers);
  check(stopped || found.keys === world.total(at.KEYS), 'The keys are miscounted');
}
