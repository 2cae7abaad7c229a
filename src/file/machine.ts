// What all the processes of a machine can agree on: which boot this is, and the time since it.
import { readFileSync } from 'node:fs';
import type { Clock } from '../core/clock.js';
import { unless } from './errors.js';
import { IS_LINUX, kernelText, monotonicTime } from './libc.js';

const CALIBRATIONS = 200;

/** A sandbox may hide `/proc`, and Linux before 5.6 has no time namespaces. */
function readProc(name: string): string {
  return unless(['ENOENT', 'EACCES'], () => readFileSync(`/proc/${name}`, 'latin1')) ?? '';
}

/** A text that changes each time the machine starts. It is empty if the system does not say. */
export function bootId(): string {
  return IS_LINUX ? readProc('sys/kernel/random/boot_id').trim() : kernelText('kern.bootsessionuuid');
}

/** How far a container's own time namespace has moved the monotonic clock. */
function namespaceOffset(): bigint {
  const [, seconds = '0', ns = '0'] =
    /^monotonic\s+(-?\d+)\s+(\d+)/m.exec(readProc('self/timens_offsets')) ?? [];
  return BigInt(seconds) * 1_000_000_000n + BigInt(ns);
}

/** How far the system's clock is ahead of `clock`. On Node they are one, but Bun, Deno and fake timers start at 0. */
function runtimeOffset(clock: Clock): bigint {
  let narrowest: bigint | undefined;
  let offset = 0n;
  for (let left = CALIBRATIONS; left > 0; left--) {
    const before = monotonicTime();
    const reading = clock.read();
    const after = monotonicTime();
    if (before <= reading && reading <= after) return 0n;
    if (narrowest === undefined || after - before < narrowest) {
      narrowest = after - before;
      offset = (before + after) / 2n - reading;
    }
  }
  return offset;
}

/** The nanoseconds to add to a reading of `clock` to get the machine's time, which is the same in every process. */
export function machineOffset(clock: Clock): bigint {
  return runtimeOffset(clock) - namespaceOffset();
}
