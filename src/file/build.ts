// Making a file: an empty one, or one that takes the place of an old one and keeps what that had spent.
import { fsyncSync, renameSync } from 'node:fs';
import { CHUNK_BYTES, HEAP_START } from '../../assembly/contract.js';
import { ENTRIES } from '../../assembly/file/contract.js';
import { windowAt } from '../core/calendar.js';
import type { Rule } from '../core/limit.js';
import { results } from '../kernel/modules.js';
import { heapEnd, placeIn } from '../kernel/region.js';
import { drawSecret, layOutTable, prepareTable, type TableLayout } from '../kernel/table.js';
import { Core } from '../memory/core.js';
import type { Kind, Settings } from '../memory/options.js';
import { applyInitialTokens } from '../memory/token-bucket.js';
import { copyAccess, discardDraft, draftPath, reserveSpace } from './draft.js';
import type { FileTime } from './file-time.js';
import { fileBytes, type Header } from './header.js';
import { flushMapped } from './libc.js';
import type { LockedFile } from './locked-file.js';
import { LIMITER, MappedFile } from './mapped-file.js';
import { sameShape, storedLimit } from './stored-rule.js';

/** For a limiter without keys: room for the longest record, and for a draft of it in every cell, several times over. */
const SINGLE_CHUNKS = 1024;

/** The file to make. */
export interface Plan {
  /** The path that the caller gave, and the one that its links lead to. */
  readonly path: string;
  readonly realPath: string;
  readonly kind: Kind;
  readonly maxKeys: number;
  readonly settings: Settings;
  /** The limit that the opener gave. It differs from that in `settings` if a live change is being kept. */
  readonly given: Rule;
  /** The steps in a token. */
  readonly scale: number;
  readonly time: FileTime;
}

/** A file that is ready for use, and whose turn is still this thread's. */
export interface Ready {
  readonly mapped: MappedFile;
  readonly core: Core;
}

function layOutSingle(): TableLayout {
  const area = heapEnd(1);
  const noTable = { directory: 0, depth: 0, sharedDebts: 0, sharedDebtCount: 0, maxGroups: 0 };
  const end = area + SINGLE_CHUNKS * CHUNK_BYTES;
  return { ...noTable, area, chunks: SINGLE_CHUNKS, maxRecordChunks: SINGLE_CHUNKS, end };
}

function newHeader({ kind, maxKeys, settings, given, scale, time }: Plan, secret: BigInt64Array): Header {
  return {
    kind,
    maxKeys,
    heapEnd: heapEnd(1),
    layout: maxKeys === 0 ? layOutSingle() : layOutTable(maxKeys),
    secret: [`${secret[0]}`, `${secret[1]}`],
    scale,
    warmupMs: settings.warmupMs,
    limit: storedLimit(given),
    isChanging: false,
    limitCopy: '',
    limitVersion: 0,
    ...time.headerFields(),
  };
}

function prepareMemory(
  { region, kernel, header }: MappedFile,
  settings: Settings,
  secret: BigInt64Array,
): Core {
  const { layout, maxKeys } = header;
  kernel.prepareHeap(header.heapEnd - HEAP_START);
  if (maxKeys === 0) kernel.useArea(layout.area, layout.chunks, 0, layout.maxRecordChunks);
  else prepareTable(region, layout, maxKeys, secret);
  return Core.create(settings, () => placeIn(region), header.scale);
}

/** Copies all that is intact, and returns how many groups and buckets were not. */
function copyState(old: MappedFile, { mapped, core }: Ready): number {
  const { rule: before } = old.readLimit();
  const after = core.rule();
  // Both files see one moment, so the time that the copying takes is neither lost nor credited twice.
  const time = core.clock.read();
  const wall = core.clock.wall();
  old.kernel.readLimit(time);
  old.kernel.beginExport(wall);
  mapped.kernel.findLimit(LIMITER, core.cell);
  mapped.kernel.readLimit(time);
  const windowEnd = after.form === 'fixed' && !sameShape(before, after) ? windowAt(after, wall).end : 0;
  mapped.kernel.useOldLimit(old.header.scale, before.capacity, before.per, wall, windowEnd);
  const carry = (bytes: number): boolean => {
    old.inWorkspace(ENTRIES, bytes).copy(mapped.inWorkspace(ENTRIES, bytes));
    mapped.kernel.importEntries(mapped.workspace, bytes, old.header.layout.sharedDebtCount);
    return bytes > 0;
  };
  if (old.header.maxKeys === 0) return old.isLimiterIntact() && carry(old.kernel.exportSingle()) ? 0 : 1;
  while (carry(old.kernel.exportEntries()));
  for (let index = 0; old.kernel.pausedLimit(index) !== 0n; index++) {
    mapped.kernel.notePausedLimit(old.kernel.pausedLimit(index));
  }
  if (old.areGlobalsIntact()) carry(old.kernel.exportPausedLimits());
  return old.kernel.exportLosses();
}

function copyCounts({ kernel }: MappedFile, { core }: Ready): void {
  if (!kernel.areCellsIntact()) return;
  kernel.reportCounts(LIMITER);
  core.kernel.importCounts(core.cell, results[0], results[1], results[2]);
}

function build(plan: Plan, draft: LockedFile, secret: BigInt64Array, fill: (ready: Ready) => void): Ready {
  let mapped: MappedFile | undefined;
  try {
    const header = newHeader(plan, secret);
    reserveSpace(draft, fileBytes(header.layout));
    mapped = new MappedFile(plan.path, draft, header, plan.time);
    const ready = { mapped, core: prepareMemory(mapped, plan.settings, secret) };
    fill(ready);
    mapped.saveHeader({});
    // Otherwise a power cut could leave the new name on a file whose contents had not been written.
    flushMapped(mapped.region.memory, mapped.workspace);
    fsyncSync(draft.fd);
    renameSync(draftPath(plan.realPath), plan.realPath);
    return ready;
  } catch (error) {
    mapped?.unmap();
    discardDraft(plan.realPath, draft);
    throw error;
  }
}

export function createFile(plan: Plan, draft: LockedFile): Ready {
  return build(plan, draft, drawSecret(), ({ core }) => {
    if (plan.kind === 'TokenBucket') applyInitialTokens(core, plan.settings);
  });
}

/** The old file is only read. Its secret is kept, since only fingerprints are stored, and not keys. */
export function rebuildFile(plan: Plan, draft: LockedFile, old: MappedFile): Ready & { losses: number } {
  const { rule } = plan.settings;
  const full = { ...plan.settings, tokens: rule.form === 'pacer' ? 0 : rule.capacity };
  // A file never shrinks, so there is room for all that the old one held.
  const maxKeys = Math.max(plan.maxKeys, old.header.maxKeys);
  let losses = 0;
  const ready = build(
    { ...plan, settings: full, maxKeys },
    draft,
    BigInt64Array.from(old.header.secret, BigInt),
    (made) => {
      copyAccess(old.file, draft);
      losses = copyState(old, made);
      copyCounts(old, made);
    },
  );
  return { ...ready, losses };
}
