// A new file is made whole under another name, and then moved into place. So no process ever sees one half made.
// The draft has one fixed name, which is locked: racing starters agree, and killed ones leave one draft at most.
import { constants, existsSync, fchmodSync, fchownSync, fstatSync, unlinkSync, writeSync } from 'node:fs';
import { dirname } from 'node:path';
import { Refusal, unless } from './errors.js';
import { allocateBlocks } from './libc.js';
import { LockedFile } from './locked-file.js';

const ZEROS_BYTES = 2 ** 20;
/** The second is for an owner that a container has no name for. */
const NOT_ALLOWED = ['EPERM', 'EINVAL'];

export function draftPath(path: string): string {
  return `${path}.atomic-bucket-draft`;
}

/** Waits for whoever is making a draft. If the draft is still there then, its maker was killed, so it is removed. */
export function removeStaleDraft(path: string): void {
  const stale = LockedFile.open(draftPath(path), constants.O_NOFOLLOW);
  if (stale === undefined) return;
  try {
    unlinkSync(draftPath(path));
  } finally {
    stale.close();
  }
}

/** An empty draft of this thread's own; or `undefined` if another got in first, and has now finished. */
export function beginDraft(path: string): LockedFile | undefined {
  const draft = unless(['EEXIST'], () =>
    LockedFile.open(draftPath(path), constants.O_CREAT | constants.O_EXCL),
  );
  if (draft !== undefined) return draft;
  if (!existsSync(dirname(path))) throw new Refusal('Its folder is gone');
  removeStaleDraft(path);
  return undefined;
}

export function discardDraft(path: string, draft: LockedFile): void {
  unlinkSync(draftPath(path));
  draft.close();
}

/** Touching a mapped page that the disk has no room for kills the process, so all the room is taken first. */
export function reserveSpace({ fd }: LockedFile, bytes: number): void {
  if (allocateBlocks(fd, bytes)) return;
  const zeros = Buffer.alloc(ZEROS_BYTES);
  for (let at = 0; at < bytes; ) at += writeSync(fd, zeros, 0, Math.min(ZEROS_BYTES, bytes - at), at);
}

/** Those who could open the old file can open the new. Only root may give a file away, but anyone may try the group. */
export function copyAccess(from: LockedFile, to: LockedFile): void {
  const { uid, gid, mode } = fstatSync(from.fd);
  unless(NOT_ALLOWED, () => fchownSync(to.fd, fstatSync(to.fd).uid, gid));
  unless(NOT_ALLOWED, () => fchownSync(to.fd, uid, gid));
  fchmodSync(to.fd, mode & 0o777);
}
