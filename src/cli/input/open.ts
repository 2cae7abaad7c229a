import { createReadStream, fstatSync } from 'node:fs';
import { PassThrough, pipeline, type Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { isatty } from 'node:tty';
import { createGunzip } from 'node:zlib';
import { Failure } from '../errors.js';

/** A file or standard input. */
export interface Input {
  name: string;
  /** Its bytes, unzipped. */
  bytes: AsyncIterable<Buffer>;
  /** How much has been read, from 0 to 1, if its size is known. */
  fractionRead(): number | undefined;
}

const GZIP_FIRST_BYTE = 0x1f;
const CHUNK_BYTES = 64 * 1024;
/** A program that starts this one may hand it a socket that it never writes to and never closes. */
const SOCKET_PATIENCE_MS = 500;

async function* unzipped(name: string, stream: Readable): AsyncGenerator<Buffer> {
  try {
    const first = await peek(stream);
    if (first === undefined) return;
    const filter = first === GZIP_FIRST_BYTE ? createGunzip({ chunkSize: CHUNK_BYTES }) : new PassThrough();
    // An error in either stream comes out of the loop over the last.
    yield* pipeline(stream, filter, () => {});
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const cause = code?.startsWith('Z_') ? `its gzip data is damaged or cut short (${message})` : message;
    throw new Failure(`Cannot read ${name}: ${cause}`);
  }
}

/** The first byte of a stream, which stays unread. */
async function peek(stream: Readable): Promise<number | undefined> {
  for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
    stream.unshift(chunk);
    return chunk[0];
  }
}

async function isPipedIn(): Promise<boolean> {
  if (isatty(0)) return false;
  const patience = fstatSync(0).isSocket() ? [sleep(SOCKET_PATIENCE_MS, undefined, { ref: false })] : [];
  const first = peek(process.stdin);
  if ((await Promise.race([first, ...patience])) !== undefined) return true;
  process.stdin.destroy();
  return false;
}

/** Opens what the user named or piped in. Resolves with nothing if there is neither. */
export async function openInput(file: string | undefined): Promise<Input | undefined> {
  if (file === undefined && !(await isPipedIn())) return undefined;
  if (file === undefined || file === '-') {
    const name = 'standard input';
    return { name, bytes: unzipped(name, process.stdin), fractionRead: () => undefined };
  }
  let size = 0;
  const stream = createReadStream(file, { highWaterMark: CHUNK_BYTES }).on('open', (descriptor) => {
    size = fstatSync(descriptor).size;
  });
  return {
    name: file,
    bytes: unzipped(file, stream),
    fractionRead: () => (size > 0 ? Math.min(1, stream.bytesRead / size) : undefined),
  };
}
