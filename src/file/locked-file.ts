import { closeSync, constants, fstatSync, openSync, statSync } from 'node:fs';
import { blockThread } from '../core/clock.js';
import { Refusal, unless } from './errors.js';
import { IS_LINUX, isLocked, tryLock, unlock } from './libc.js';

/** Openers take turns by locking this byte. */
const OPENING_BYTE = 0;
/** Each process that has the file open locks one of the bytes after it, which is called its seat. */
const SEATS = 65_535;

const POLL_MS = 2;
/** Longer than the rebuilding of the largest file takes. */
const PATIENCE_MS = 120_000;

/** Tells a file from all others, whatever path leads to it. */
export function identityAt(path: string): string | undefined {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats && `${stats.dev}:${stats.ino}`;
}

/**
 * An open file whose turn to be opened is this thread's. The system lifts the locks of a process that dies, and
 * keeps those of one that is only stopped. So seats show who is there, whatever process ids they can see.
 */
export class LockedFile {
  readonly fd: number;
  readonly identity: string;

  private constructor(fd: number) {
    const stats = fstatSync(fd, { bigint: true });
    if (!stats.isFile()) throw new Refusal('It is not a regular file');
    this.fd = fd;
    this.identity = `${stats.dev}:${stats.ino}`;
  }

  /** Waits for the turn. Gives `undefined` if there is no file at `path`, or if it was replaced meanwhile. */
  static open(path: string, flags = 0): LockedFile | undefined {
    const fd = unless(['ENOENT'], () => openSync(path, constants.O_RDWR | flags, 0o600));
    if (fd === undefined) return undefined;
    try {
      const file = new LockedFile(fd);
      file.#awaitTurn();
      if (identityAt(path) === file.identity) return file;
    } catch (error) {
      closeSync(fd);
      throw error;
    }
    closeSync(fd);
    return undefined;
  }

  /** It polls, because a worker that is terminated inside a blocking foreign call aborts the process. */
  #awaitTurn(): void {
    for (let waitedMs = 0; !tryLock(this.fd, OPENING_BYTE); waitedMs += POLL_MS) {
      if (waitedMs >= PATIENCE_MS) {
        throw new Refusal('Another process has been opening it for two minutes. Is that process stopped?');
      }
      blockThread(POLL_MS);
    }
  }

  /** Whether any other process, or any other thread by an opening of its own, has the file open. */
  isInUse(): boolean {
    return isLocked(this.fd, 1, SEATS);
  }

  /** Whether another holds the seat. This file's own seat counts as empty. */
  isSeatTaken(seat: number): boolean {
    return isLocked(this.fd, seat, 1);
  }

  takeSeat(): number {
    for (let seat = 1; seat <= SEATS; seat++) if (tryLock(this.fd, seat)) return seat;
    throw new Refusal(`${SEATS} processes have it open, which is the most that it allows`);
  }

  /** Ends the turn and keeps the seat. On Linux the mapping holds the seat, and on macOS only the descriptor can. */
  endTurn(): void {
    unlock(this.fd, OPENING_BYTE);
    if (IS_LINUX) closeSync(this.fd);
  }

  close(): void {
    closeSync(this.fd);
  }
}
