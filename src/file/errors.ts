/** A fault of the file or of the way that it is asked for. The message is a sentence without the path. */
export class Refusal extends Error {}

const NO_SPACE = 'There is no room for it on the disk. Free some space, or lower maxKeys';
const NO_ACCESS = 'This user may not write to it, or to its folder';
const CAUSES: Record<string, string | undefined> = {
  ENOSPC: NO_SPACE,
  EDQUOT: NO_SPACE,
  EFBIG: 'It would pass the limit on the size of a file. Raise "ulimit -f", or lower maxKeys',
  EACCES: NO_ACCESS,
  EPERM: NO_ACCESS,
  EROFS: 'Its file system is read-only',
  EISDIR: 'It is a folder',
  ENOTDIR: 'A part of its path is not a folder',
  EBUSY: 'It is a mount point, so a new file cannot take its place. Mount its folder instead',
  ENOLCK: 'Its file system has no locks. Use a local disk',
  ENODEV: 'Its file system cannot map files into memory. Use a local disk',
};

/** The error that a constructor throws: it names the path and the cause, and keeps the system's `code`. */
export function cannotOpen(path: string, error: unknown): Error {
  const { code, message } = error as NodeJS.ErrnoException;
  const reason = code === undefined ? message : `${CAUSES[code] ?? message} (${code})`;
  const cause = error instanceof Refusal ? error.cause : error;
  const failure = new Error(`atomic-bucket cannot use ${path}. ${reason}`, cause ? { cause } : undefined);
  return code === undefined ? failure : Object.assign(failure, { code });
}

/** The result of `action`, or `undefined` if it fails with one of the system errors in `codes`. */
export function unless<Result>(codes: readonly string[], action: () => Result): Result | undefined {
  try {
    return action();
  } catch (error) {
    if (codes.includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  }
}
