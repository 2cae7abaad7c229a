import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sharedFile } from 'atomic-bucket/file';
import { afterAll, describe, test } from 'vitest';
import { expectAgreement, SUBJECTS } from './play.js';
import { onSystemClocks } from './worlds.js';

describe.skipIf(process.platform === 'win32')('in files, the model agrees with', () => {
  const folder = mkdtempSync(join(tmpdir(), 'atomic-bucket-model-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  let files = 0;

  function inFiles(startMs) {
    const world = onSystemClocks(startMs, () => ({ store: sharedFile(join(folder, `${files++}.limits`)) }));
    // A file keeps a time of its own, which starts at one second. Rolling windows are sliced by that time.
    return { ...world, monotonicStartMs: 1000 };
  }

  test.each(Object.keys(SUBJECTS))('%s', (kind) => expectAgreement(SUBJECTS[kind], inFiles, 12));
});
