import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { root } from '../../support/process.js';
import { eventually } from './client.js';

/** A path in a folder that goes when the test ends. */
export function temporaryPath(name) {
  const folder = mkdtempSync(join(tmpdir(), 'atomic-bucket-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, name);
}

/** Runs a server program until the test ends. `printed(pattern)` waits for its output to match. */
export function startProgram(command, args, env) {
  const child = spawn(command, args, { cwd: root, env: { ...process.env, ...env } });
  const exited = once(child, 'exit');
  onTestFinished(() => child.kill('SIGTERM') && exited);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => {
      output += chunk;
    });
  }
  const printed = (pattern) =>
    eventually(() => {
      expect(output).toMatch(pattern);
      return output;
    });
  return { printed, stop: () => child.kill('SIGTERM') && exited };
}

/** The servers that a program says it listens on, whose lines begin with `label`. */
export function targetsIn(output, label) {
  const lines = output.matchAll(new RegExp(`^${label} listens on http://(.+):(\\d+)$`, 'gm'));
  return Array.from(lines, ([, host, port]) => ({ host, port }));
}
