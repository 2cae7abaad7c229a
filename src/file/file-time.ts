// A file has a time of its own, in nanoseconds. While the machine runs, it keeps pace with the monotonic clock.
// When the machine has restarted, it moves on by as much as the wall clock has, so the times in the file stay true.
import { fstatSync, readSync } from 'node:fs';
import { clearInterval, setInterval } from 'node:timers';
import { WALL_AT_ZERO } from '../../assembly/file/contract.js';
import { type Clock, detached } from '../core/clock.js';
import { Refusal } from './errors.js';
import { BLOCK_BYTES, type Header } from './header.js';
import type { LockedFile } from './locked-file.js';
import { bootId, machineOffset } from './machine.js';

/** A new file's time. It is above 0, because the kernel takes 0 to mean that there is no such time. */
const FIRST_TIME = 1_000_000_000n;
/** A wall clock that is centuries wrong must not make the file's time overflow. */
const LAST_TIME_MS = 3e12;
const WALL_CHECK_MS = 10_000;
/** A smaller change is only the error in reading two clocks. */
const LEAST_STEP_MS = 20;
/** Processes whose clocks disagree by more than this are not on one machine. */
const MOST_SKEW_MS = 1000;

/** Bound at once, so that a test's fake timers never get an interval that would keep them running for ever. */
const timers = { setInterval, clearInterval };

type TimeFields = Pick<Header, 'bootId' | 'timeOffset' | 'openedAt' | 'wallAtZero'>;

/** The note in the page of globals is the fresher, if it is intact. */
function lastWallAtZero(file: LockedFile, header: Header): number {
  const note = new Float64Array(2);
  readSync(file.fd, note, 0, note.byteLength, BLOCK_BYTES + WALL_AT_ZERO);
  return note[0] !== 0 && note[0] === -note[1] ? note[0] : header.wallAtZero;
}

export class FileTime {
  readonly clock: Clock;
  /** What this process adds to a reading of `clock` to get the file's time. */
  readonly offset: bigint;
  /** Whether the machine has restarted since the file was last opened. */
  readonly hasRestarted: boolean;
  readonly #machineOffset: bigint;
  readonly #bootId: string;

  /** The time of an existing file, or of a new one. */
  constructor(clock: Clock, existing?: { file: LockedFile; header: Header }) {
    this.clock = clock;
    this.#machineOffset = machineOffset(clock);
    this.#bootId = bootId();
    this.hasRestarted = false;
    if (existing === undefined) {
      this.offset = FIRST_TIME - clock.read();
      return;
    }
    const { file, header } = existing;
    const openedAt = BigInt(header.openedAt);
    this.offset = this.#machineOffset + BigInt(header.timeOffset);
    if (this.#bootId !== '' && this.#bootId === header.bootId && this.read() >= openedAt) return;
    const wallAtZero = lastWallAtZero(file, header);
    if (file.isInUse()) {
      // Some containers make up a boot id of their own. Their clocks show that they are on the same machine.
      if (Math.abs(this.#wallAtZero() - wallAtZero) <= MOST_SKEW_MS) return;
      throw new Refusal(
        'It is in use on another machine, and memory cannot be shared with that. Use a local disk',
      );
    }
    // A machine may start with its wall clock behind. The file was in use at least until it was last written.
    const wall = Math.max(clock.wall(), fstatSync(file.fd).mtimeMs);
    const resumedAt = BigInt(Math.floor(Math.min(wall - wallAtZero, LAST_TIME_MS))) * 1_000_000n;
    this.offset = (resumedAt > openedAt ? resumedAt : openedAt) - clock.read();
    this.hasRestarted = true;
  }

  read(): bigint {
    return this.clock.read() + this.offset;
  }

  #wallAtZero(): number {
    return this.clock.wall() - Number(this.read()) / 1e6;
  }

  headerFields(): TimeFields {
    return {
      bootId: this.#bootId,
      timeOffset: `${this.offset - this.#machineOffset}`,
      openedAt: `${this.read()}`,
      wallAtZero: this.#wallAtZero(),
    };
  }

  /**
   * Notes the wall clock in the file, and again whenever it steps, for as long as the memory is in use.
   * Otherwise a step forward, or a suspend, would be credited after the next restart as time spent down.
   */
  trackWallClock(memory: WebAssembly.Memory): void {
    this.#noteWallClock(memory);
    this.#keepNoting(new WeakRef(memory));
  }

  #keepNoting(watched: WeakRef<WebAssembly.Memory>): void {
    const check = (): void => {
      const memory = watched.deref();
      if (memory === undefined) timers.clearInterval(timer);
      else this.#noteWallClock(memory);
    };
    const timer = detached(() => timers.setInterval(check, WALL_CHECK_MS)).unref();
  }

  #noteWallClock(memory: WebAssembly.Memory): void {
    const note = new Float64Array(memory.buffer, WALL_AT_ZERO, 2);
    const wallAtZero = this.#wallAtZero();
    const isCurrent = note[0] === -note[1] && Math.abs(note[0] - wallAtZero) < LEAST_STEP_MS;
    if (!isCurrent) note.set([wallAtZero, -wallAtZero]);
  }
}
