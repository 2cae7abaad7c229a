/** One of the answers in `assembly/contract.ts`. */
export type Answer = number;
/** WebAssembly's boolean: 0 or 1. */
type Flag = number;

/** A verb that needs only an amount. Like every verb, it follows a `find` and a reading of the clock. */
export type SimpleVerb = 'penalize' | 'refund' | 'reset' | 'drain';

/** A limiter, as calls into the kernel name it. */
export interface Target {
  readonly kernel: Kernel;
  readonly address: number;
  /** This thread's counters for it. */
  readonly cell: number;
}

/** The exports of `assembly/index.ts`. Times are nanoseconds; `limiter` and `cell` are addresses. */
export interface Kernel extends Record<SimpleVerb, (amount: number, time: bigint) => Answer> {
  prepareHeap(bytes: number): void;
  allocateLimiter(): number;
  prepareLimiter(
    limiter: number,
    capacity: number,
    rate: number,
    per: number,
    slopeLow: bigint,
    slopeHigh: number,
    scale: number,
    tokens: number,
    time: bigint,
  ): void;
  preparePacer(limiter: number, warmupNs: number): void;
  prepareTable(
    depth: number,
    groups: number,
    secret0: bigint,
    secret1: bigint,
    ownStepNs: number,
    time: bigint,
  ): void;

  claimCell(limiter: number, thread: number): number;
  reportCounts(limiter: number): void;
  countDenial(): void;

  findLimit(limiter: number): void;
  readLimit(time: bigint): Flag;
  reportLimit(limiter: number): Flag;
  proposeLimit(capacity: number, rate: number, per: number, slopeLow: bigint, slopeHigh: number): Flag;
  proposePause(ns: bigint): Flag;

  findBucket(limiter: number, cell: number): void;
  findPacer(limiter: number, cell: number): void;
  findInteger(limiter: number, cell: number, key: number): void;
  findText(limiter: number, cell: number, bytes: number, wide: Flag): void;
  absorbText(bytes: number): void;
  useOwnLimit(capacity: number, scale: number, stride: number, shift: number): void;

  take(cost: number, time: bigint): Answer;
  consume(cost: number, time: bigint): Answer;
  takeKey(cost: number, time: bigint): Answer;
  consumeKey(cost: number, time: bigint): Answer;
  probe(cost: number, time: bigint): Answer;
  describe(answer: Answer): void;
  book(cost: number, timeoutMs: number, time: bigint): Answer;
  cancel(expected: bigint, end: bigint, cost: number, time: bigint): Answer;
  waitFor(ticket: bigint, unitNs: number, time: bigint): number;
  lastTicket(): bigint;
  wordBefore(): bigint;
  wordAfter(): bigint;

  stageText(index: number, bytes: number, wide: Flag): void;
  stageIntegers(keys: number): void;
  takeRun(cell: number, first: number, keys: number, cost: number, time: bigint): number;
  denyRun(time: bigint): number;
  clearTable(cell: number): void;
  tableBytes(): number;
  ownStepNs(): number;
}
