// Opening a file: making it if it is missing, rebuilding it if it must be, and bringing its limit up to date.
import { existsSync, lstatSync, mkdirSync, readlinkSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { describeLimit, optionsOf, type Rule } from '../core/limit.js';
import type { Store } from '../core/types.js';
import { Core } from '../memory/core.js';
import type { StoreRequest } from '../memory/store.js';
import { createFile, type Plan, type Ready, rebuildFile } from './build.js';
import { beginDraft, discardDraft, removeStaleDraft } from './draft.js';
import { Refusal, unless } from './errors.js';
import { FileTime } from './file-time.js';
import { readHeader } from './header.js';
import { LockedFile } from './locked-file.js';
import { LIMITER, MappedFile } from './mapped-file.js';
import { canHold, givenRule, sameLimit, storedLimit } from './stored-rule.js';

const DEFAULT_MAX_KEYS = 1_000_000;

/** What is asked for, and of which file. */
interface Opening extends StoreRequest {
  readonly store: Store;
  readonly realPath: string;
}

function warn(code: string, { store }: Opening, message: string): void {
  process.emitWarning(`${store.path}: ${message}`, { code: `ATOMIC_BUCKET_${code}` });
}

/** A new file must replace the one that a link leads to, and not the link. That file need not exist yet. */
function followLinks(path: string): string {
  const real = unless('ENOENT', () => realpathSync.native(path));
  if (real !== undefined) return real;
  unless('EEXIST', () => mkdirSync(dirname(path), { recursive: true, mode: 0o700 }));
  const folder = realpathSync.native(dirname(path));
  const isLink = lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
  return isLink ? followLinks(resolve(folder, readlinkSync(path))) : join(folder, basename(path));
}

function planOf({ store, realPath, kind, settings, maxKeys }: Opening, time: FileTime): Plan {
  const keys = kind === 'KeyedTokenBucket' ? (maxKeys ?? DEFAULT_MAX_KEYS) : 0;
  return { path: store.path, realPath, kind, maxKeys: keys, settings, given: settings.rule, time };
}

/** Gives `undefined` if another process has made the file first. */
function create(opening: Opening): Ready | undefined {
  const { realPath } = opening;
  const plan = planOf(opening, new FileTime(opening.settings.clock));
  const draft = beginDraft(realPath, dirname(realPath));
  if (draft === undefined) return undefined;
  if (!existsSync(realPath)) return createFile(plan, draft);
  discardDraft(realPath, draft);
  return undefined;
}

/** Builds a file with the limit `rule` in place of the old one. A file never shrinks. */
function rebuild(opening: Opening, old: MappedFile, rule: Rule, given: Rule): Ready {
  const { realPath, settings } = opening;
  const plan = planOf(opening, old.time);
  const maxKeys = Math.max(plan.maxKeys, old.header.maxKeys);
  const full = { ...settings, rule, tokens: rule.form === 'pacer' ? 0 : rule.capacity };
  let draft: LockedFile | undefined;
  while (draft === undefined) draft = beginDraft(realPath, dirname(realPath));
  const { losses, ...ready } = rebuildFile({ ...plan, maxKeys, settings: full, given }, draft, old);
  if (losses > 0) {
    const message =
      'It was damaged, as by a power cut. What was intact has been kept, and other buckets start full';
    warn('FILE_DAMAGED', opening, message);
  }
  if (old.file.isInUse()) {
    const message =
      'A new file has taken its place. Processes that still have the old one count apart until they end';
    warn('FILE_REPLACED', opening, message);
  }
  return ready;
}

function useAsItIs({ settings }: Opening, mapped: MappedFile): Ready {
  mapped.releaseCells();
  return { mapped, core: new Core({ region: mapped.region, address: LIMITER, shared: true }, settings) };
}

function changeLimit({ store, settings: { rule } }: Opening, { mapped, core }: Ready): void {
  mapped.saveHeader({ isChanging: true });
  core.reconfigure(store, optionsOf(rule));
  mapped.saveHeader({ isChanging: false, limit: storedLimit(rule) });
}

function takeOver(opening: Opening, old: MappedFile): Ready {
  const { settings } = opening;
  const { header, time } = old;
  const given = givenRule(header);
  const { rule: inForce, isIntact } = old.readLimit();
  const isChange = header.isChanging || !sameLimit(given, settings.rule);
  const fits = canHold(header, settings) && planOf(opening, time).maxKeys <= header.maxKeys;
  const kept = { ...inForce, name: settings.rule.name };
  let ready: Ready;
  if (isChange && !fits) ready = rebuild(opening, old, settings.rule, settings.rule);
  else if (fits && isIntact && !time.hasRestarted && old.isSound()) ready = useAsItIs(opening, old);
  else ready = rebuild(opening, old, kept, given);
  if (isChange && fits) changeLimit(opening, ready);
  else if (ready.mapped === old) old.saveHeader({});
  if (isChange && !sameLimit(inForce, settings.rule)) {
    const [before, after] = [inForce, settings.rule].map(describeLimit);
    warn(
      'LIMIT_CHANGED',
      opening,
      `The limit was { ${before} }, and this process has changed it to { ${after} }`,
    );
  }
  return ready;
}

function openExisting(opening: Opening, file: LockedFile): Ready {
  let old: MappedFile | undefined;
  let ready: Ready | undefined;
  try {
    const header = readHeader(file.fd);
    if (header.kind !== opening.kind) {
      throw new Refusal(
        `It holds a ${header.kind}, and not a ${opening.kind}. Give each limiter a file of its own`,
      );
    }
    removeStaleDraft(opening.realPath);
    old = new MappedFile(
      opening.store.path,
      file,
      header,
      new FileTime(opening.settings.clock, { file, header }),
    );
    ready = takeOver(opening, old);
    return ready;
  } finally {
    if (ready?.mapped.file !== file) {
      old?.unmap();
      file.close();
    }
  }
}

/** Returns the limiter, and what tells its file from others. */
export function openFile(store: Store, request: StoreRequest): { core: Core; identity: string } {
  const opening = { ...request, store, realPath: followLinks(store.path) };
  let ready: Ready | undefined;
  while (ready === undefined) {
    const file = LockedFile.open(opening.realPath);
    if (file !== undefined) ready = openExisting(opening, file);
    else if (!existsSync(opening.realPath)) ready = create(opening);
  }
  const { file, time, region } = ready.mapped;
  time.trackWallClock(region.memory);
  file.endTurn();
  return { core: ready.core, identity: file.identity };
}
