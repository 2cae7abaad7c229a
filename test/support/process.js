import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const root = new URL('../../', import.meta.url);

/** Runs a program from the project's root. Resolves with its output; rejects if it fails or hangs. */
export function run(command, args, { env, ...options } = {}) {
  return promisify(execFile)(command, args, {
    cwd: root,
    timeout: 50_000,
    env: { ...process.env, ...env },
    ...options,
  });
}

export function runNode(args, options) {
  return run(process.execPath, args, options);
}

/**
 * Runs ES module source from a file inside the project, where `atomic-bucket` resolves to the build.
 * With `inOwnFolder`, its working and temporary directory is a folder that goes when it ends.
 */
export async function runScript(source, { flags = [], inOwnFolder = false, ...options } = {}) {
  const scratch = fileURLToPath(new URL('.scratch/', root));
  mkdirSync(scratch, { recursive: true });
  const folder = mkdtempSync(scratch);
  try {
    writeFileSync(join(folder, 'script.mjs'), source);
    const place = inOwnFolder ? { cwd: folder, env: { ...options.env, TMPDIR: folder } } : {};
    return await runNode([...flags, join(folder, 'script.mjs')], { ...options, ...place });
  } finally {
    rmSync(folder, { recursive: true });
  }
}
