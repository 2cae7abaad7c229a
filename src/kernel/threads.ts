// Naming threads so that their ends can be seen. A thread that has ended leaves its cell to the next that comes.
import { readlinkSync } from 'node:fs';
import { randomId } from './weak-cache.js';

/** Linux numbers its threads below this. */
export const THREAD_IDS: number = 2 ** 22;
/** The names from here up are those of threads whose ends cannot be seen. */
const UNWATCHED = 2 ** 52;
/** Each process that shares a memory has this many names for its threads, from a multiple of it onwards. */
export const NAMES_PER_PROCESS: number = 2 ** 36;
/** The name that takes the place of a thread's once its whole process is known to have ended. */
export const ENDED: number = THREAD_IDS;

let threadId: number | undefined;

/** The system's number for this thread. Only Linux has one that can be asked about later. */
function readThreadId(): number {
  try {
    const [processId, , id] = readlinkSync('/proc/thread-self').split('/').map(Number);
    // A container may show the numbers of another namespace.
    return processId === process.pid ? id : 0;
  } catch {
    return 0;
  }
}

const unwatchedName = UNWATCHED + (randomId() % NAMES_PER_PROCESS);

/** This thread's name. `processName` is a multiple of `NAMES_PER_PROCESS`, and 0 unless processes share the memory. */
export function threadName(processName: number): number {
  threadId ??= readThreadId();
  return processName + (threadId === 0 ? unwatchedName : threadId);
}

/** The `processName` in a thread's name. */
export function processNameOf(name: number): number {
  return (name % UNWATCHED) - (name % NAMES_PER_PROCESS);
}

/** Whether a name is `ENDED`, or that of a thread of this process that has ended. */
export function threadHasEnded(name: number, processName: number): boolean {
  if (name === ENDED) return true;
  const id = name - processName;
  if (!(id > 0 && id < THREAD_IDS) || threadId === 0) return false;
  try {
    // Signal 0 sends nothing. It only asks whether the thread is there.
    process.kill(id, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}
