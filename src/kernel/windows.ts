import { windowAt } from '../core/calendar.js';
import type { Rule } from '../core/limit.js';
import type { Kernel } from './target.js';

/** The windows that the kernel was told of last. */
let inUse: Windows;

/** Tells the kernel where a fixed window begins and ends. The kernel has no calendar. */
export class Windows {
  readonly #rule: Rule;
  #start = 0;
  #end = 0;

  constructor(rule: Rule) {
    this.#rule = rule;
  }

  /** For the kernel: the end of a window after the one that it was told of last. */
  static endAhead(ahead: number): number {
    return windowAt(inUse.#rule, inUse.#start, ahead).end;
  }

  /** Follows a `find`, as a reading of the monotonic clock does. */
  use(kernel: Kernel, wallMs: number): void {
    if (!(wallMs >= this.#start && wallMs < this.#end)) {
      ({ start: this.#start, end: this.#end } = windowAt(this.#rule, wallMs));
    }
    inUse = this;
    kernel.useWindow(wallMs, this.#start, this.#end);
  }
}
