import { DAY, floorTo, HOUR, MILLISECOND, MINUTE, SECOND } from '../time-units.js';

/** Counts over time, in columns of equal length. */
export interface Columns {
  start: number;
  step: number;
  /** For each series, its count in each column. */
  series: number[][];
  /** Requests so far from the rest that they are in no column. */
  outside: number;
}

interface Bin {
  start: number;
  counts: number[];
}

/** The most columns that may be asked for. */
export const MAX_COLUMNS = 120;

const BIN_STEPS = [50 * MILLISECOND, SECOND, MINUTE, HOUR];
const MAX_BINS = 10_000;
/** Round lengths. Each is a multiple of every bin step below it, so a bin never straddles two columns. */
export const ROUND_STEPS = [
  ...[50, 100, 250, 500].map((count) => count * MILLISECOND),
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 3, 5, 10, 15, 20, 30].map((count) => count * unit)),
  ...[1, 2, 3, 4, 6, 8, 12].map((count) => count * HOUR),
  ...[1, 2, 4, 7, 14, 30, 60, 120, 365].map((count) => count * DAY),
];
const STRAY_SHARE = 0.01;

/** Counts requests over time in bounded memory. Only bins with requests exist, and they widen as they multiply. */
export class Timeline {
  #bins: Bin[] = [];
  #step = BIN_STEPS[0];
  #lastCounts: number[] = [];
  #lastEnd = -Infinity;

  /** The first of the series counts every request. */
  constructor(private readonly seriesCount: number) {}

  /** The count of each series at a time, for the caller to add to. Times never go back. */
  countsAt(time: number): number[] {
    if (time < this.#lastEnd) return this.#lastCounts;
    if (this.#bins.length >= MAX_BINS && this.#step < HOUR) {
      this.#widen();
      return this.countsAt(time);
    }
    const start = floorTo(time, this.#step);
    this.#lastCounts = new Array(this.seriesCount).fill(0);
    this.#lastEnd = start + this.#step;
    this.#bins.push({ start, counts: this.#lastCounts });
    return this.#lastCounts;
  }

  /** Regroups the counts in at most `most` columns, from `from` if given, and no finer than `leastStep`. */
  columns(most: number, { leastStep = 0, from = Infinity } = {}): Columns {
    const bins = withoutStrays(this.#bins);
    const first = Math.min(from, bins[0].start);
    const last = bins[bins.length - 1].start;
    const countAt = (step: number): number => Math.floor(last / step) - Math.floor(first / step) + 1;
    const fits = (step: number): boolean => step >= Math.max(this.#step, leastStep) && countAt(step) <= most;
    const step = ROUND_STEPS.find(fits) ?? ROUND_STEPS[ROUND_STEPS.length - 1];
    const start = floorTo(first, step);
    const series = Array.from({ length: this.seriesCount }, (_, index) => {
      const counts = new Array<number>(countAt(step)).fill(0);
      for (const bin of bins) counts[Math.floor((bin.start - start) / step)] += bin.counts[index];
      return counts;
    });
    return { start, step, series, outside: requestsIn(this.#bins) - requestsIn(bins) };
  }

  #widen(): void {
    const narrow = this.#bins;
    this.#step = BIN_STEPS[BIN_STEPS.indexOf(this.#step) + 1];
    this.#bins = [];
    this.#lastEnd = -Infinity;
    for (const bin of narrow) {
      const counts = this.countsAt(bin.start);
      for (const [index, count] of bin.counts.entries()) counts[index] += count;
    }
  }
}

function requestsIn(bins: readonly Bin[]): number {
  return bins.reduce((sum, { counts }) => sum + counts[0], 0);
}

/** Drops the few requests, if any, whose distance from the rest would squeeze those into a sliver. */
function withoutStrays(bins: Bin[]): Bin[] {
  const total = requestsIn(bins);
  const few = Math.min(Math.ceil(total * STRAY_SHARE), (total - 1) >> 1);
  const bulkEdge = (inward: Bin[]): number => {
    let index = 0;
    for (let seen = inward[0].counts[0]; seen <= few; seen += inward[index].counts[0]) index++;
    return inward[index].start;
  };
  const low = bulkEdge(bins);
  const high = bulkEdge(bins.toReversed());
  const reach = Math.max(HOUR, 5 * (high - low));
  return bins.filter(({ start }) => start >= low - reach && start <= high + reach);
}
