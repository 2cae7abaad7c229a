import { BATCH_INTEGERS, BATCH_KEYS, RESULTS, TEXT, TEXT_BYTES } from '../../assembly/contract.js';
import type { Kernel } from './exports.js';
import { SHARED_MODULE, THREAD_MODULE } from './generated/binaries.js';

const PAGE_BYTES = 65536;

function compile(base64: string): WebAssembly.Module {
  if (typeof WebAssembly === 'undefined') {
    throw new Error(
      'atomic-bucket needs WebAssembly, which this process lacks. Is Node running with --jitless?',
    );
  }
  return new WebAssembly.Module(Buffer.from(base64, 'base64'));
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
export const results: Float64Array = new Float64Array(scratch.memory.buffer, RESULTS, 4);
/** Where this thread puts a key for the kernel to hash. */
export const text: Buffer = Buffer.from(scratch.memory.buffer, TEXT, TEXT_BYTES);
export const batchIntegers: Float64Array = new Float64Array(
  scratch.memory.buffer,
  BATCH_INTEGERS,
  BATCH_KEYS,
);

/** A memory never grows, because other threads would learn of it late. Untouched pages cost nothing. */
export function createMemory(bytes: number, advice?: string): WebAssembly.Memory {
  const pages = Math.ceil(bytes / PAGE_BYTES);
  return reserving(() => new WebAssembly.Memory({ initial: pages, maximum: pages, shared: true }), advice);
}

export function instantiate(memory: WebAssembly.Memory): Kernel {
  sharedModule ??= compile(SHARED_MODULE);
  return new WebAssembly.Instance(sharedModule, { env: { memory }, scratch }).exports as Kernel;
}
