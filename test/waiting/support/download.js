import { Readable, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { throttle } from 'atomic-bucket/stream';
import { onTestFinished } from 'vitest';
import { track } from '../../support/buckets.js';

/** An endless download, whose `bytes` can be read at any time. */
export function download(limiter, chunkBytes = 65_536) {
  const progress = { bytes: 0, largest: 0, stop: new AbortController() };
  const chunk = Buffer.alloc(chunkBytes);
  const source = new Readable({ read: () => source.push(chunk) });
  const sink = new Writable({
    write({ length }, _, done) {
      progress.bytes += length;
      progress.largest = Math.max(progress.largest, length);
      done();
    },
  });
  progress.outcome = track(pipeline(source, throttle(limiter), sink, { signal: progress.stop.signal }));
  onTestFinished(() => progress.stop.abort());
  return progress;
}
