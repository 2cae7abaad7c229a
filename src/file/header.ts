// The header of a file: what it holds, and all that is needed to read the rest if other pages are lost.
// It stands twice, at the start and at the end. docs/file-format.md describes it.
import { fstatSync, readSync, writeSync } from 'node:fs';
import type { TableLayout } from '../kernel/table.js';
import type { Kind } from '../memory/options.js';
import { Refusal } from './errors.js';

/** Raise with any change to the header or to the kernel's memory, and go on reading the formats before it. */
export const FORMAT_VERSION = 1;
/** The kernel's memory starts here, and is a whole number of these long. No system has larger pages. */
export const BLOCK_BYTES = 65_536;

const MAGIC = Buffer.from('atomic-bucket\0\r\n', 'latin1');
const VERSION_AT = 16;
const LENGTH_AT = 20;
const CHECKSUM_AT = 24;
const TEXT_AT = 32;
const COPY_BYTES = 4096;

/** A limit as a constructor takes it, but without its name. */
export type StoredLimit = Readonly<Record<string, number | string | boolean | undefined>>;

export interface Header {
  readonly kind: Kind;
  /** 0 for a limiter that has no keys. */
  readonly maxKeys: number;
  readonly heapEnd: number;
  readonly layout: TableLayout;
  /** The two halves of the key that fingerprints are made with, in decimal. */
  readonly secret: readonly [string, string];
  /** The steps in a token. */
  readonly scale: number;
  readonly warmupMs: number;
  /** The limit that the last opener gave. */
  readonly limit: StoredLimit;
  /** Set while an opener is changing the limit. If it is killed, the next one applies its own, whatever that is. */
  readonly isChanging: boolean;
  /** The limit in force when the file was last opened, as the kernel holds it, in base64; and its version. */
  readonly limitCopy: string;
  readonly limitVersion: number;
  readonly bootId: string;
  /** The nanoseconds by which the file's time is ahead of the machine's in that boot, in decimal. */
  readonly timeOffset: string;
  /** The file's time when it was last opened, in decimal. */
  readonly openedAt: string;
  /** The wall clock's reading, less the file's time, in milliseconds. */
  readonly wallAtZero: number;
}

export function memoryBytes({ end }: TableLayout): number {
  return Math.ceil(end / BLOCK_BYTES) * BLOCK_BYTES;
}

export function fileBytes(layout: TableLayout): number {
  return BLOCK_BYTES + memoryBytes(layout) + COPY_BYTES;
}

/** FNV-1a, in 32 bits. */
function checksum(bytes: Uint8Array): number {
  let sum = 0x811c9dc5;
  for (const byte of bytes) sum = Math.imul(sum ^ byte, 0x01000193);
  return sum >>> 0;
}

export function writeHeader(fd: number, header: Header): void {
  // JSON has no word for a block that lasts for ever.
  const text = Buffer.from(JSON.stringify(header, (_, value) => (value === Infinity ? 'Infinity' : value)));
  const copy = Buffer.alloc(COPY_BYTES);
  MAGIC.copy(copy);
  copy.writeUInt32LE(FORMAT_VERSION, VERSION_AT);
  copy.writeUInt32LE(text.length, LENGTH_AT);
  copy.writeUInt32LE(checksum(text), CHECKSUM_AT);
  text.copy(copy, TEXT_AT);
  for (const at of [0, fileBytes(header.layout) - COPY_BYTES]) writeSync(fd, copy, 0, COPY_BYTES, at);
}

function readCopy(fd: number, at: number): Buffer | undefined {
  const copy = Buffer.alloc(COPY_BYTES);
  readSync(fd, copy, 0, COPY_BYTES, at);
  return MAGIC.equals(copy.subarray(0, MAGIC.length)) ? copy : undefined;
}

function parseCopy(copy: Buffer | undefined): Header | undefined {
  if (copy === undefined) return undefined;
  const version = copy.readUInt32LE(VERSION_AT);
  if (version > FORMAT_VERSION) {
    throw new Refusal(
      `It has format ${version}, from a newer release, and this release reads up to format ${FORMAT_VERSION}. Upgrade, or use another path`,
    );
  }
  const text = copy.subarray(TEXT_AT, TEXT_AT + copy.readUInt32LE(LENGTH_AT));
  if (version === 0 || checksum(text) !== copy.readUInt32LE(CHECKSUM_AT)) return undefined;
  return JSON.parse(text.toString(), (_, value) => (value === 'Infinity' ? Infinity : value));
}

/** Throws unless the file is one of ours, of a known format, and whole. */
export function readHeader(fd: number): Header {
  const { size } = fstatSync(fd);
  const first = readCopy(fd, 0);
  const header = parseCopy(first) ?? parseCopy(readCopy(fd, Math.max(size - COPY_BYTES, 0)));
  const afresh = 'Remove it to start afresh';
  if (header !== undefined) {
    const whole = fileBytes(header.layout);
    if (size >= whole) return header;
    throw new Refusal(`It is cut short: it has ${size} bytes of ${whole}. ${afresh}`);
  }
  if (size === 0) throw new Refusal(`It is empty: it was cut short, or made by something else. ${afresh}`);
  if (first === undefined) throw new Refusal('It is not a file that atomic-bucket made. Use another path');
  throw new Refusal(
    size < BLOCK_BYTES
      ? `It is cut short: it has only ${size} bytes. ${afresh}`
      : `Both copies of its header are damaged. ${afresh}`,
  );
}
