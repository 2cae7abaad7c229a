// One opening of a file, in a new process, as at the start of a server.
import { statSync } from 'node:fs';
import { KeyedTokenBucket, type KeyedTokenBucketOptions, TokenBucket } from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';
import { caseInput, caseResult } from '../lib/isolate.js';

export interface OpenInput {
  path: string;
  options: KeyedTokenBucketOptions;
  /** The keys to charge after the opening. */
  fill?: number;
}

export interface OpenResult {
  /** A process's first file of any size, which loads koffi and compiles the kernel. */
  firstMs: number;
  ms: number;
  keys: number;
  wasRebuilt: boolean;
}

const { path, options, fill = 0 } = caseInput<OpenInput>();
const inode = (): number | undefined => statSync(path, { throwIfNoEntry: false })?.ino;
const before = inode();

const start = performance.now();
new TokenBucket({ capacity: 1, rate: 1, store: sharedFile(`${path}.small`) });
const loaded = performance.now();
const limiter = new KeyedTokenBucket({ ...options, store: sharedFile(path) });
const opened = performance.now();

for (let key = 0; key < fill; key++) limiter.tryAcquire(key);
const { keys } = limiter.stats();
const result: OpenResult = {
  firstMs: loaded - start,
  ms: opened - loaded,
  keys,
  wasRebuilt: inode() !== before,
};
caseResult(result);
