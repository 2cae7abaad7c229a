import { HEAP_START, LIMIT_BYTES } from '../../assembly/contract.js';
import { COPIED_LIMIT, WORKSPACE_BYTES } from '../../assembly/file/contract.js';
import type { Rule } from '../core/limit.js';
import { createMemory, results } from '../kernel/modules.js';
import { Region } from '../kernel/region.js';
import type { Kernel } from '../kernel/target.js';
import { ENDED, NAMES_PER_PROCESS, processNameOf } from '../kernel/threads.js';
import { randomId } from '../kernel/weak-cache.js';
import { kernelForm } from '../memory/amounts.js';
import type { FileTime } from './file-time.js';
import { BLOCK_BYTES, type Header, memoryBytes, writeHeader } from './header.js';
import { mapFile, unmapFile } from './libc.js';
import type { LockedFile } from './locked-file.js';
import { fitsScale, givenRule, sameShape } from './stored-rule.js';

/** A file's one limiter is the first thing on its heap. */
export const LIMITER: number = HEAP_START;

const PART = 1024;

function inParts(count: number, check: (first: number, end: number) => number): boolean {
  for (let first = 0; first < count; first += PART)
    if (!check(first, Math.min(first + PART, count))) return false;
  return true;
}

/** A file that lies under a WebAssembly memory, while it is being opened. */
export class MappedFile {
  readonly file: LockedFile;
  readonly time: FileTime;
  readonly region: Region;
  readonly kernel: Kernel;
  /** Where this process's private memory begins, after the file's. */
  readonly workspace: number;
  header: Header;

  /** `path` is the one that the caller gave. */
  constructor(path: string, file: LockedFile, header: Header, time: FileTime) {
    this.file = file;
    this.header = header;
    this.time = time;
    this.workspace = memoryBytes(header.layout);
    const processName = file.takeSeat() * NAMES_PER_PROCESS;
    const memory = createMemory(this.workspace + WORKSPACE_BYTES);
    this.region = Region.open(randomId(), memory, { path, processName, clockOffset: time.offset });
    this.kernel = this.region.kernel;
    const { directory, depth, sharedDebts, sharedDebtCount, area, chunks } = header.layout;
    const table = [directory, depth, sharedDebts, sharedDebtCount] as const;
    const { maxGroups, maxRecordChunks } = header.layout;
    this.kernel.useSource(header.heapEnd, ...table, area, chunks, maxGroups, maxRecordChunks, this.workspace);
    mapFile(memory, this.workspace, file.fd, BLOCK_BYTES);
  }

  /** A view of part of the workspace. */
  inWorkspace(offset: number, bytes: number): Buffer {
    return Buffer.from(this.region.memory.buffer, this.workspace + offset, bytes);
  }

  areGlobalsIntact(): boolean {
    const [secret0, secret1] = this.header.secret.map(BigInt);
    return this.kernel.areGlobalsIntact(secret0, secret1) === 1;
  }

  isLimiterIntact(): boolean {
    return this.kernel.isLimiterIntact(kernelForm(givenRule(this.header)), this.header.warmupMs * 1e6) === 1;
  }

  /**
   * The limit in force, which the kernel then has in hand too. If the file's own copy is damaged, or older than the
   * header's, this gives the header's.
   */
  readLimit(): { rule: Rule; isIntact: boolean } {
    const { header } = this;
    if (this.kernel.copyStoredLimit(header.scale) >= header.limitVersion) {
      const rule = this.#useCopiedLimit();
      if (sameShape(rule, givenRule(header)) && fitsScale(rule, header.scale))
        return { rule, isIntact: true };
    }
    this.inWorkspace(COPIED_LIMIT, LIMIT_BYTES).write(header.limitCopy, 'base64');
    return { rule: this.#useCopiedLimit(), isIntact: false };
  }

  #useCopiedLimit(): Rule {
    const given = givenRule(this.header);
    this.kernel.reportLimit(this.kernel.useCopiedLimit(kernelForm(given)), 0);
    return { ...given, capacity: results[0], rate: results[1], per: results[2], blockMs: results[3] };
  }

  /**
   * Follows `readLimit`. While others have the file open, the machine cannot have lost power, and what they are
   * changing cannot be checked. So only the first to open a file looks at all of it.
   */
  isSound(): boolean {
    const { kernel, header } = this;
    if (!(this.areGlobalsIntact() && this.isLimiterIntact() && kernel.areCellsIntact())) return false;
    if (this.file.isInUse()) return true;
    if (this.time.hasRestarted && !kernel.isUnusedAreaBlank()) return false;
    kernel.readLimit(this.time.clock.read());
    kernel.beginCheck();
    const { maxGroups, depth, sharedDebtCount } = header.layout;
    const isTableSound = (): boolean =>
      inParts(maxGroups, kernel.areGroupsSound) &&
      inParts(2 ** depth, kernel.isDirectorySound) &&
      inParts(sharedDebtCount, kernel.areSharedDebtsSound);
    return (header.maxKeys === 0 || isTableSound()) && kernel.finishCheck() === 1;
  }

  /** Offers the cells of processes that have ended to the threads that come next, with their counts and drafts. */
  releaseCells(): void {
    const { kernel } = this;
    for (let cell = kernel.cellAfter(0); cell !== 0; cell = kernel.cellAfter(cell)) {
      const owner = kernel.ownerOf(cell);
      if (owner < NAMES_PER_PROCESS || this.file.isSeatTaken(processNameOf(owner) / NAMES_PER_PROCESS))
        continue;
      kernel.replaceOwner(cell, owner, ENDED);
    }
  }

  /** Writes the header with the given changes, the time, and a copy of the limit in force. */
  saveHeader(changes: Partial<Header>): void {
    const limitVersion = this.kernel.copyStoredLimit(this.header.scale);
    const limitCopy = this.inWorkspace(COPIED_LIMIT, LIMIT_BYTES).toString('base64');
    this.header = { ...this.header, ...this.time.headerFields(), limitVersion, limitCopy, ...changes };
    writeHeader(this.file.fd, this.header);
  }

  unmap(): void {
    unmapFile(this.region.memory, this.workspace);
  }
}
