import {
  BATCH_INTEGERS,
  BATCH_KEYS,
  RESULT_COUNT,
  RESULTS,
  TEXT,
  TEXT_BYTES,
} from '../../assembly/contract.js';
import { SHARED_MODULE, THREAD_MODULE } from './generated/binaries.js';
import type { Facade, Kernel } from './generated/signatures.js';

const PAGE_BYTES = 65536;

function compile(base64: string): WebAssembly.Module {
  if (typeof WebAssembly === 'undefined') {
    throw new Error(
      'atomic-bucket needs WebAssembly, which this process lacks. Is Node running with --jitless?',
    );
  }
  try {
    return new WebAssembly.Module(Buffer.from(base64, 'base64'));
  } catch (cause) {
    throw new Error(
      'atomic-bucket needs WebAssembly with SIMD, which on x64 needs a processor with SSE4.1. ' +
        "In a virtual machine, choose a processor type that has it, such as KVM's 'host'",
      { cause },
    );
  }
}

function reserving<Made>(make: () => Made, advice = ''): Made {
  try {
    return make();
  } catch (cause) {
    if (!(cause instanceof RangeError)) throw cause;
    throw new RangeError(
      'atomic-bucket could not reserve a WebAssembly memory: the process is out of address space. ' +
        `Under "ulimit -v", run Node with --disable-wasm-trap-handler.${advice}`,
      { cause },
    );
  }
}

const threadModule = compile(THREAD_MODULE);
const scratch = reserving(() => new WebAssembly.Instance(threadModule)).exports as {
  memory: WebAssembly.Memory;
};
let sharedModule: WebAssembly.Module | undefined;

/** The numbers that the kernel reported last on this thread. */
export const results: Float64Array = new Float64Array(scratch.memory.buffer, RESULTS, RESULT_COUNT);
/** Where this thread puts a key for the kernel to hash. */
export const text: Buffer = Buffer.from(scratch.memory.buffer, TEXT, TEXT_BYTES);
export const batchIntegers: Float64Array = new Float64Array(
  scratch.memory.buffer,
  BATCH_INTEGERS,
  BATCH_KEYS,
);

/** A memory of `bytes` that can grow to `mostBytes`. Pages that are never touched cost nothing. */
export function createMemory(bytes: number, mostBytes = bytes, advice?: string): WebAssembly.Memory {
  const [initial, maximum] = [bytes, mostBytes].map((size) => Math.ceil(size / PAGE_BYTES));
  return reserving(() => new WebAssembly.Memory({ initial, maximum, shared: true }), advice);
}

/** It is called in the middle of a take, which must not throw, so a failure is a warning. */
export function growMemory(memory: WebAssembly.Memory, bytes: number, advice: string): boolean {
  try {
    memory.grow(Math.ceil((bytes - memory.buffer.byteLength) / PAGE_BYTES));
    return true;
  } catch (error) {
    const message = `The system refused a table its full memory, so it will be crowded sooner.${advice}`;
    process.emitWarning(message, { code: 'ATOMIC_BUCKET_MEMORY', detail: String(error) });
    return false;
  }
}

export function instantiate(memory: WebAssembly.Memory, facade: Facade): Kernel {
  sharedModule ??= compile(SHARED_MODULE);
  return new WebAssembly.Instance(sharedModule, { env: { memory }, scratch, facade }).exports as Kernel;
}
