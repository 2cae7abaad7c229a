// Opening a file: making it if it is missing, rebuilding it if it must be, and bringing its limit up to date.
import { existsSync, lstatSync, mkdirSync, readlinkSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { describeLimit, optionsOf } from '../core/limit.js';
import type { Store } from '../core/types.js';
import { scaleOf } from '../memory/amounts.js';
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
const DAMAGED =
  'It was damaged, as by a power cut. What was intact has been kept, and other buckets start full';
const REPLACED =
  'A new file has taken its place. Processes that still have the old one count apart until they end';

function warn({ path }: Store, code: string, message: string): void {
  process.emitWarning(`${path}: ${message}`, { code: `ATOMIC_BUCKET_${code}` });
}

/** A new file must replace the one that a link leads to, and not the link. That file need not exist yet. */
function followLinks(path: string): string {
  const real = unless(['ENOENT'], () => realpathSync.native(path));
  if (real !== undefined) return real;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const folder = realpathSync.native(dirname(path));
  const isLink = lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
  return isLink ? followLinks(resolve(folder, readlinkSync(path))) : join(folder, basename(path));
}

/** One thread's opening of a file. */
class Opening {
  readonly #store: Store;
  readonly #request: StoreRequest;
  readonly #realPath: string;
  /** The files that are locked and mapped so far. All but the one that ends up in use are let go. */
  readonly #locked: LockedFile[] = [];
  readonly #mapped: MappedFile[] = [];

  constructor(store: Store, request: StoreRequest) {
    this.#store = store;
    this.#request = request;
    this.#realPath = followLinks(store.path);
  }

  run(): Ready {
    let ready: Ready | undefined;
    try {
      ready = this.#openOrCreate();
      ready.mapped.time.trackWallClock(ready.mapped.region.memory);
      ready.mapped.file.endTurn();
      return ready;
    } finally {
      for (const mapped of this.#mapped) if (mapped !== ready?.mapped) mapped.unmap();
      for (const file of this.#locked) if (file !== ready?.mapped.file) file.close();
    }
  }

  #openOrCreate(): Ready {
    for (;;) {
      const file = LockedFile.open(this.#realPath);
      if (file !== undefined) return this.#openExisting(file);
      const made = existsSync(this.#realPath) ? undefined : this.#create();
      if (made !== undefined) return made;
    }
  }

  /** The file that would be made for the request if there were none. */
  #plan(time: FileTime): Plan {
    const { kind, settings, maxKeys = DEFAULT_MAX_KEYS } = this.#request;
    return {
      path: this.#store.path,
      realPath: this.#realPath,
      kind,
      maxKeys: kind === 'KeyedTokenBucket' ? maxKeys : 0,
      settings,
      given: settings.rule,
      scale: scaleOf(settings.rule),
      time,
    };
  }

  /** Gives `undefined` if another process has made the file first. */
  #create(): Ready | undefined {
    const plan = this.#plan(new FileTime(this.#request.settings.clock));
    const draft = beginDraft(this.#realPath);
    if (draft === undefined) return undefined;
    if (!existsSync(this.#realPath)) return createFile(plan, draft);
    discardDraft(this.#realPath, draft);
    return undefined;
  }

  #openExisting(file: LockedFile): Ready {
    const { kind, settings } = this.#request;
    this.#locked.push(file);
    const header = readHeader(file.fd);
    if (header.kind !== kind) {
      throw new Refusal(`It holds a ${header.kind}, and not a ${kind}. Give each limiter a file of its own`);
    }
    removeStaleDraft(this.#realPath);
    const old = new MappedFile(
      this.#store.path,
      file,
      header,
      new FileTime(settings.clock, { file, header }),
    );
    this.#mapped.push(old);
    return this.#bringUpToDate(old);
  }

  #bringUpToDate(old: MappedFile): Ready {
    const { settings } = this.#request;
    const { header, time } = old;
    const plan = this.#plan(time);
    const { rule: inForce, isIntact } = old.readLimit();
    // The limit in force may differ from the last opener's, after a live change. A restart must not undo that.
    const isChange = header.isChanging || !sameLimit(givenRule(header), settings.rule);
    const fits = canHold(header, settings) && plan.maxKeys <= header.maxKeys;
    let ready: Ready;
    if (isChange && !fits) ready = this.#rebuild(old, plan);
    else if (fits && isIntact && old.isSound()) ready = this.#useAsItIs(old);
    else {
      const rule = { ...inForce, name: settings.rule.name };
      const unchanged = { settings: { ...settings, rule }, given: givenRule(header), scale: header.scale };
      ready = this.#rebuild(old, { ...plan, ...unchanged });
    }
    if (isChange && fits) this.#changeLimit(ready);
    else if (ready.mapped === old) old.saveHeader({});
    if (isChange && !sameLimit(inForce, settings.rule)) {
      const [before, after] = [inForce, settings.rule].map(describeLimit);
      warn(
        this.#store,
        'LIMIT_CHANGED',
        `The limit was { ${before} }, and this process has made it { ${after} }`,
      );
    }
    return ready;
  }

  #useAsItIs(mapped: MappedFile): Ready {
    mapped.releaseCells();
    const place = { region: mapped.region, address: LIMITER, shared: true };
    return { mapped, core: new Core(place, this.#request.settings) };
  }

  #rebuild(old: MappedFile, plan: Plan): Ready {
    let draft: LockedFile | undefined;
    while (draft === undefined) draft = beginDraft(this.#realPath);
    const { losses, ...ready } = rebuildFile(plan, draft, old);
    this.#locked.push(draft);
    this.#mapped.push(ready.mapped);
    if (losses > 0) warn(this.#store, 'FILE_DAMAGED', DAMAGED);
    if (old.file.isInUse()) warn(this.#store, 'FILE_REPLACED', REPLACED);
    return ready;
  }

  #changeLimit({ mapped, core }: Ready): void {
    const { rule } = this.#request.settings;
    mapped.saveHeader({ isChanging: true });
    core.reconfigure(this.#store, optionsOf(rule));
    mapped.saveHeader({ isChanging: false, limit: storedLimit(rule) });
  }
}

export function openFile(store: Store, request: StoreRequest): Ready {
  return new Opening(store, request).run();
}
