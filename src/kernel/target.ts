import type { Kernel } from './generated/signatures.js';

export type { Kernel };

/** One of the answers in `assembly/contract.ts`. */
export type Answer = number;

/** A limiter, as calls into the kernel name it. */
export interface Target {
  readonly kernel: Kernel;
  readonly address: number;
  /** This thread's counters for it. */
  readonly cell: number;
}
