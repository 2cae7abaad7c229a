import { Failure } from '../errors.js';
import { count } from '../output/text.js';
import { floorTo, SECOND, YEAR } from '../time-units.js';
import { Block, typicalTime } from './block.js';
import type { Player, ReadOptions, Request } from './types.js';

const BLOCK_SIZE = 2048;
/** A limiter counts for 20 years, so a log may reach 10 each way from its first lines. */
const MAX_YEARS_AWAY = 10;
/** With more requests than this too late to sort, the result would not describe the traffic. */
const MAX_LATE_SHARE = 0.01;
/** How many requests may be held beyond those that `reorder` asks for. */
const MAX_OVERDUE = 2_000_000;

/** Holds back the latest requests, and plays them in time order; those of one time stay in the log's order. */
export class TimeOrder {
  /** Requests stamped earlier than the one before them. */
  outOfOrder = 0;
  /** Requests that came after their second was played, and were played in the next one open. */
  late = 0;
  /** Whether every stamp so far is on a whole second. */
  wholeSeconds = true;

  #incoming: Request[] = [];
  #blocks: Block[] = [];
  /** The typical time of each block among the last `reorder` requests, oldest first. */
  readonly #typicalTimes: number[] = [];
  #anchor: number | undefined;
  #accepted = 0;
  #played = 0;
  #previous = -Infinity;
  /** Everything before this second has been played. */
  #open = -Infinity;
  #firstLateLine = 0;

  constructor(
    private readonly options: ReadOptions,
    private readonly player: Player,
    private readonly onWild: (line: number, reason: string) => void,
  ) {}

  add(request: Request): void {
    if (this.#incoming.push(request) < BLOCK_SIZE) return;
    const { reorder } = this.options;
    this.#pack();
    if (this.late > Math.max(reorder, BLOCK_SIZE)) this.#checkLate();
    if (this.#typicalTimes.length > Math.ceil(reorder / BLOCK_SIZE)) {
      this.#playBefore(floorTo(this.#typicalTimes.shift() as number, SECOND));
    }
    if (this.#accepted - this.#played > reorder + MAX_OVERDUE) {
      throw new Failure(
        `By line ${request.line}, over ${count(MAX_OVERDUE)} requests share one second or are stamped ahead of the rest`,
      );
    }
  }

  /** Plays all that is held. */
  end(): void {
    if (this.#incoming.length > 0) this.#pack();
    this.#checkLate();
    this.#playBefore(Infinity);
  }

  #pack(): void {
    this.#anchor ??= typicalTime(this.#incoming);
    const requests = this.#incoming.filter((request) => this.#accept(request));
    this.#incoming = [];
    if (requests.length === 0) return;
    this.#blocks.push(new Block(requests));
    this.#typicalTimes.push(typicalTime(requests));
  }

  #accept(request: Request): boolean {
    const { time, line } = request;
    if (Math.abs(time - (this.#anchor as number)) > MAX_YEARS_AWAY * YEAR) {
      this.onWild(line, `its time is over ${MAX_YEARS_AWAY} years from the rest`);
      return false;
    }
    this.#accepted++;
    if (time < this.#previous) this.outOfOrder++;
    this.#previous = time;
    if (floorTo(time, SECOND) !== time) this.wholeSeconds = false;
    if (time < this.#open) {
      if (this.late++ === 0) this.#firstLateLine = line;
      request.time = this.#open;
    }
    return true;
  }

  #checkLate(): void {
    if (this.late <= this.#accepted * MAX_LATE_SHARE) return;
    throw new Failure(
      `The log is not in time order: from line ${this.#firstLateLine}, ${count(this.late)} requests come too late ` +
        'to sort. Sort it oldest first, or set --reorder to its number of lines',
    );
  }

  #playBefore(cutoff: number): void {
    if (cutoff <= this.#open) return;
    this.#open = cutoff;
    const due: Omit<Request, 'line'>[] = [];
    for (const block of this.#blocks) block.take(cutoff, due);
    this.#blocks = this.#blocks.filter(({ earliest }) => earliest < Infinity);
    this.#played += due.length;
    due.sort((a, b) => a.time - b.time);

    const spread = this.options.spread && this.wholeSeconds;
    for (let start = 0, end = 0; start < due.length; start = end) {
      const { time } = due[start];
      while (end < due.length && due[end].time === time) end++;
      for (let at = start; at < end; at++) {
        const offset = spread ? Math.floor(((at - start) * SECOND) / (end - start)) : 0;
        this.player.play(time + offset, due[at].key, due[at].cost);
      }
    }
  }
}
