// Every offset in shared memory. A memory is a page of globals, a heap, and for a table its directory and groups.

// Globals. Those written often have a cache line each.
// The first word stays 0: the directory's 0 for no group then leads to the header of a group that is not ready.
export const HEAP_END: usize = 64;
export const SECRET: usize = 8;
export const DIRECTORY: usize = 24;
export const MAX_DEPTH: usize = 28;
export const GROUPS_START: usize = 32;
export const MAX_GROUPS: usize = 36;
export const OWN_EPOCH: usize = 40;
export const OWN_STEP_NS: usize = 48;
export const OWN_LARGEST: usize = 56;
export const HEAP_USED: usize = 128;
export const FREE_RECORDS: usize = 136;
export const GROUPS_USED: usize = 256;
export const DEEPEST: usize = 260;
export const PAUSES: usize = 2048;
export const OWN_FLOORS: usize = 3072;
export const STRIPES: u32 = 128;

// A limiter: one cache line.
export const WORD: usize = 0;
export const HEAD: usize = 8;
export const CELLS: usize = 16;
export const LATECOMERS: usize = 20;
export const WARMUP_NS: usize = 24;
// WAKE, at 32, is in the contract.

// A record: one version of a limit, never changed while a head points to it. A take reads the first line.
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
export const PAUSE_NS: usize = 96;
export const PACER_PAID: usize = 104;
export const PACER_WARM_AT: usize = 112;
export const PACER_COLDEST: usize = 120;

// A cell: one thread's counters for one limiter.
export const ALLOWED: usize = 0;
export const REFUSED: usize = 8;
export const CROWDED: usize = 16;
export const KEYS: usize = 24;
export const OWNER: usize = 32;
export const NEXT_CELL: usize = 40;

// A group. The header and fingerprints fill two lines that a take only reads; the words fill the other two.
export const SLOTS: u32 = 15;
export const HEADER: usize = 0;
export const FINGERPRINTS: usize = 8;
export const FLOOR: usize = 128;
export const WORDS: usize = 136;
