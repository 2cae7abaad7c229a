import { copyFileSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { root, runNode } from '../support/process.js';

test.for(['mts', 'cts'])("the adapters' types serve a .%s consumer", async (extension) => {
  const scratch = fileURLToPath(new URL('.scratch/', root));
  mkdirSync(scratch, { recursive: true });
  const folder = mkdtempSync(scratch);
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, `consumer.${extension}`);
  copyFileSync(new URL('fixtures/consumer.ts', import.meta.url), file);
  const flags = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'node16', '--types', 'node'];
  const errors = await runNode(['node_modules/typescript/bin/tsc', ...flags, file]).then(
    () => undefined,
    (error) => error.stdout || error,
  );
  expect(errors).toBeUndefined();
});
