// The few calls into the C library that Node does not offer. `koffi` is loaded when the first file is opened,
// so that a thread which only attaches to a limiter never loads it.
import { createRequire } from 'node:module';
import { getSystemErrorName } from 'node:util';
import type * as Koffi from 'koffi';
import { Refusal, unless } from './errors.js';

export const IS_LINUX: boolean = process.platform === 'linux';

/** The numbers in each system's headers, and the offsets in its `struct flock`. */
const SYSTEM = IS_LINUX
  ? { anonymous: 0x20, sync: 4, clock: 1, getLock: 36, setLock: 37, write: 1, unlock: 2, type: 0, start: 8 }
  : {
      anonymous: 0x1000,
      sync: 16,
      clock: 4,
      getLock: 92,
      setLock: 90,
      write: 3,
      unlock: 2,
      type: 20,
      start: 0,
    };
const READ_AND_WRITE = 3;
const MAP_SHARED = 1;
const MAP_PRIVATE = 2;
const MAP_FIXED = 0x10;

const PROTOTYPES = {
  mmap: 'intptr_t mmap(void *address, size_t bytes, int protection, int flags, int fd, int64_t offset)',
  msync: 'int msync(void *address, size_t bytes, int flags)',
  fcntl: 'int fcntl(int fd, int command, ...)',
  clock_gettime: 'int clock_gettime(int clock, void *time)',
  posix_fallocate: 'int posix_fallocate(int fd, int64_t offset, int64_t bytes)',
  sysctlbyname: 'int sysctlbyname(const char *name, void *value, void *bytes, void *next, size_t nextBytes)',
};

type Name = keyof typeof PROTOTYPES;

let loaded: { koffi: typeof Koffi; library: ReturnType<typeof Koffi.load> } | undefined;
const bound: Partial<Record<Name, (...values: unknown[]) => number | bigint>> = {};

/** Throws unless this process can share a file. */
export function loadLibc(): NonNullable<typeof loaded> {
  if (loaded !== undefined) return loaded;
  if (!(IS_LINUX || process.platform === 'darwin') || !['x64', 'arm64'].includes(process.arch)) {
    throw new Refusal(
      `A shared file needs Linux or macOS on x64 or arm64, and this is ${process.platform} on ${process.arch}`,
    );
  }
  try {
    const require = createRequire(import.meta.url);
    const koffi: typeof Koffi = require('koffi');
    loaded = { koffi, library: koffi.load(null) };
    return loaded;
  } catch (cause) {
    throw new Refusal(
      'A shared file needs the koffi package, which could not be loaded. Run "npm install koffi", and keep it out of any bundle',
      { cause },
    );
  }
}

function systemError(name: Name, errno: number): NodeJS.ErrnoException {
  return Object.assign(new Error(`${name} failed`), { code: getSystemErrorName(-errno), syscall: name });
}

/** Throws as `node:fs` does if the function answers -1. */
function call(name: Name, ...values: unknown[]): number {
  const { koffi, library } = loadLibc();
  bound[name] ??= library.func(PROTOTYPES[name]);
  const result = Number(bound[name](...values));
  if (result === -1) throw systemError(name, koffi.errno());
  return result;
}

const startOf = (memory: WebAssembly.Memory): Uint8Array => new Uint8Array(memory.buffer, 0, 1);

/** Puts `bytes` of a file, from `offset` onwards, in place of the start of a memory. */
export function mapFile(memory: WebAssembly.Memory, bytes: number, fd: number, offset: number): void {
  call('mmap', startOf(memory), bytes, READ_AND_WRITE, MAP_SHARED | MAP_FIXED, fd, offset);
}

/** Lets go of a file now, and not when its memory is collected. The memory becomes zeros. */
export function unmapFile(memory: WebAssembly.Memory, bytes: number): void {
  call('mmap', startOf(memory), bytes, READ_AND_WRITE, MAP_PRIVATE | MAP_FIXED | SYSTEM.anonymous, -1, 0);
}

export function flushMapped(memory: WebAssembly.Memory, bytes: number): void {
  call('msync', startOf(memory), bytes, SYSTEM.sync);
}

/** Has the disk set blocks aside for a file; false if the system cannot do that without writing them. */
export function allocateBlocks(fd: number, bytes: number): boolean {
  if (!IS_LINUX) return false;
  for (;;) {
    // This function returns its error, and does not set `errno`.
    const errno = call('posix_fallocate', fd, 0, bytes);
    if (errno === 0) return true;
    const error = systemError('posix_fallocate', errno);
    if (error.code === 'ENOTSUP' || error.code === 'EINVAL') return false;
    if (error.code !== 'EINTR') throw error;
  }
}

/** These locks belong to the open file and not to the process, so they last as long as its mapping does. */
function lockCall(command: number, fd: number, type: number, start: number, bytes: number): number {
  const lock = Buffer.alloc(32);
  lock.writeInt16LE(type, SYSTEM.type);
  lock.writeBigInt64LE(BigInt(start), SYSTEM.start);
  lock.writeBigInt64LE(BigInt(bytes), SYSTEM.start + 8);
  call('fcntl', fd, command, 'void *', lock);
  return lock.readInt16LE(SYSTEM.type);
}

/** Locks one byte of a file; false if another holds it. */
export function tryLock(fd: number, byte: number): boolean {
  return (
    unless(['EAGAIN', 'EACCES'], () => lockCall(SYSTEM.setLock, fd, SYSTEM.write, byte, 1)) !== undefined
  );
}

export function unlock(fd: number, byte: number): void {
  lockCall(SYSTEM.setLock, fd, SYSTEM.unlock, byte, 1);
}

/** Whether another holds a lock on any of `bytes` from `start` onwards. */
export function isLocked(fd: number, start: number, bytes: number): boolean {
  return lockCall(SYSTEM.getLock, fd, SYSTEM.write, start, bytes) !== SYSTEM.unlock;
}

const timespec = new BigInt64Array(2);

/** The clock behind Node's `process.hrtime`, in nanoseconds. */
export function monotonicTime(): bigint {
  call('clock_gettime', SYSTEM.clock, timespec);
  return timespec[0] * 1_000_000_000n + timespec[1];
}

/** A setting of the macOS kernel that is a short text. */
export function kernelText(name: string): string {
  const value = Buffer.alloc(256);
  call('sysctlbyname', name, value, BigUint64Array.of(255n), null, 0);
  return value.toString('latin1', 0, value.indexOf(0));
}
