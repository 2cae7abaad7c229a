// Every offset in shared memory. A memory is a page of globals, a heap for limiters, and an area for groups
// and records. A table's memory also has a directory and the shared debts.

// A file stores this layout. A change to it needs a new format: see docs/file-format.md.

// Globals. Those written often have a cache line each.
// The first word stays 0: the directory's 0 for no group then leads to the header of a group that is not ready.
export const SECRET: usize = 8;
export const DIRECTORY: usize = 24;
export const MAX_DEPTH: usize = 28;
export const SHARED_DEBTS: usize = 32;
export const SHARED_DEBT_MASK: usize = 36;
/** No key of the table is blocked or paused beyond this time. */
export const BLOCKS_END: usize = 40;
/** Set once a quota or an own limit has been evicted. */
export const HAS_SHARED_DEBTS: usize = 48;
export const HEAP_END: usize = 64;
/** Groups fill the area upwards from here, and records fill it downwards from `RECORDS_END`. */
export const GROUPS_START: usize = 68;
export const RECORDS_END: usize = 72;
export const MAX_CHUNKS: usize = 76;
export const MAX_GROUPS: usize = 80;
export const MAX_RECORD_CHUNKS: usize = 84;
/** The most nodes that the blocks from `blockMs` may take. */
export const MAX_REFUSAL_NODES: usize = 88;
export const HEAP_USED: usize = 128;
export const FREE_LIMITS: usize = 136;
/** The groups in use in the low half, and the chunks of records in the high. */
export const CHUNKS_USED: usize = 256;
export const DEEPEST: usize = 264;
export const FREE_NODES: usize = 320;
/** How many nodes are in records that hold a block or a pause. */
export const BLOCK_NODES: usize = 384;
/** The list in `gate/paused-limits.ts`. */
export const PAUSED_LIMITS: usize = 2048;
export const MOST_PAUSED_LIMITS: u32 = 128;
// A file keeps the last 16 bytes of the page, at `WALL_AT_ZERO` in `file/contract.ts`.

// A limiter: one cache line.
/** The word of a limiter that has no keys. */
export const WORD: usize = 0;
/** The limit in force: its address, under a version. */
export const HEAD: usize = 8;
export const CELLS: usize = 16;
export const LATECOMERS: usize = 20;
export const WARMUP_NS: usize = 24;
export const FORM: usize = 32;

// A limit. It never changes while a head points to it.
export const START: usize = 0;
export const BASE: usize = 8;
export const SLOPE_LOW: usize = 16;
export const SLOPE_HIGH: usize = 24;
export const PHASE: usize = 28;
export const CAPACITY_STEPS: usize = 32;
export const SCALE: usize = 40;
export const STEP_NS: usize = 48;
export const CAPACITY: usize = 56;
export const RATE: usize = 64;
export const PER: usize = 72;
export const NEXT_SLOPE_LOW: usize = 80;
export const NEXT_SLOPE_HIGH: usize = 88;
export const NEXT_FREE: usize = 92;
export const BLOCK_MS: usize = 96;

// A cell: one thread's counters and drafts for one limiter.
export const ALLOWED: usize = 0;
export const REFUSED: usize = 8;
export const CROWDED: usize = 16;
export const KEYS: usize = 24;
export const OWNER: usize = 32;
export const NEXT_CELL: usize = 40;
export const SPARE_NODES: usize = 44;
export const LIMIT_DRAFT: usize = 48;

// A node of a record: a link, a version, and seven values.
export const NEXT_NODE: usize = 0;
export const NODE_VERSION: usize = 4;
export const VALUES: usize = 8;

// A shared debt. The first field holds its end in seconds in the high half, and its tokens in the low.
export const DEBT: usize = 0;
export const EVICTED_AT: usize = 8;

// A group. The header and fingerprints fill two lines that a take only reads; the words fill the other two.
export const SLOTS: u32 = 15;
export const HEADER: usize = 0;
export const FINGERPRINTS: usize = 8;
export const FLOOR: usize = 128;
export const WORDS: usize = 136;
