import { createHash } from 'node:crypto';

// Everything here is stored format: after a change, old and new instances would use different keys.

/**
 * Keys are spread over few hash tags, so that calls still share a script run on Cluster.
 * Three digits in base 4 put exactly one tag in each run of 256 slots, so nodes get equal shares.
 */
const SHARDS = 64;
const LONGEST_PLAIN = 64;

/** UTF-8 has no form for a lone surrogate, so keys that differ only in one would collide. */
function isPlain(text: string): boolean {
  return text.length <= LONGEST_PLAIN && text.isWellFormed();
}

function sha256(text: string): Buffer {
  return createHash('sha256').update(text, 'utf16le').digest();
}

function digest(text: string): string {
  return `#${sha256(text).toString('base64url', 0, 18)}`;
}

/** Names a limit's entry in a key's record. The smallest numbers are kept for other entries. */
export function entryId(identity: string): number {
  return sha256(identity).readUIntBE(0, 6) + 16;
}

/** 32-bit FNV-1a over UTF-16 code units. */
function hash(text: string, seed: number): number {
  let state = seed;
  for (let index = 0; index < text.length; index++) {
    state = Math.imul(state ^ text.charCodeAt(index), 0x01000193);
  }
  return state;
}

/** The Redis keys of one limiter. */
export class Names {
  readonly #prefixes: string[];
  readonly #recordPrefixes: string[];
  readonly #seed: number;

  constructor(name: string) {
    const stored = isPlain(name) ? encodeURIComponent(name) : digest(name);
    this.#seed = hash(stored, 0x811c9dc5);
    this.#prefixes = Array.from(
      { length: SHARDS },
      (_, shard) => `ab:${stored}:{${shard.toString(4).padStart(3, '0')}}`,
    );
    this.#recordPrefixes = this.#prefixes.map((prefix) => `${prefix}+`);
  }

  /** How a user's key ends its Redis key. */
  static ending(key: string): string {
    return isPlain(key) ? `:${key}` : digest(key);
  }

  shard(ending: string): number {
    // FNV leaves the last character out of its top bits until it is mixed once more.
    return Math.imul(hash(ending, this.#seed), 0x9e3779b1) >>> 26;
  }

  bucket(shard: number, ending: string): string {
    return this.#prefixes[shard] + ending;
  }

  record(shard: number, ending: string): string {
    return this.#recordPrefixes[shard] + ending;
  }

  /** A key that is never written. It only steers a script run to a server. */
  anchor(shard: number): string {
    return this.#prefixes[shard];
  }

  receipt(shard: number, id: string): string {
    return `${this.#prefixes[shard]}!${id}`;
  }
}
