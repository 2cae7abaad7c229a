// The time of each call on a million keys, while another process has the system write the file back again and again.
import { spawn } from 'node:child_process';
import { KeyedTokenBucket } from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';
import { caseInput, caseResult } from '../lib/isolate.js';
import { randomIndexes } from '../lib/keys.js';

export interface WriteBackInput {
  path: string;
  syncs: boolean;
}

export interface WriteBackResult {
  /** Microseconds: p50, p99, p99.9, p99.99 and the slowest. */
  latency: number[];
}

const KEYS = 1_000_000;
const PER_SECOND = 100_000;
const CALLS = 4 * PER_SECOND;

const { path, syncs } = caseInput<WriteBackInput>();
const limiter = new KeyedTokenBucket({ capacity: 1e6, rate: 1, per: 'hour', store: sharedFile(path) });
for (let key = 0; key < KEYS; key++) limiter.tryAcquire(key);

// The loop ends by itself once this process has.
const script = 'while kill -0 $PPID 2>/dev/null; do sync "$0"; sleep 0.25; done';
const syncer = syncs ? spawn('sh', ['-c', script, path], { stdio: 'ignore' }) : undefined;
const keys = randomIndexes('uniform', KEYS, CALLS);
const times = new Float64Array(CALLS).fill(-1);
for (let call = 0, due = performance.now(); call < CALLS; call++, due += 1000 / PER_SECOND) {
  let start = performance.now();
  while (start < due) start = performance.now();
  if (!limiter.tryAcquire(keys[call])) throw new Error('Every call should be admitted, so that it writes');
  times[call] = (performance.now() - start) * 1000;
}
syncer?.kill();

times.sort();
const latency = [0.5, 0.99, 0.999, 0.9999, 1].map((share) => times[Math.ceil(share * CALLS) - 1]);
caseResult({ latency } satisfies WriteBackResult);
