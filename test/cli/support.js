import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { readLog } from '../../src/cli/input/read-log.ts';
import { root } from '../support/process.js';

export const COMMAND = fileURLToPath(new URL('dist/cli.js', root));
/** Written by nginx in its combined format. */
export const NGINX_LOG = fileURLToPath(new URL('fixtures/access.log', import.meta.url));
/** 2024-03-15 10:00:00 UTC, in ms. */
export const START = Date.UTC(2024, 2, 15, 10);

/** Runs the built command. `args` are split at spaces, and `more` are passed whole. */
export async function cli(args, { input = '', more = [], flags = [], env } = {}) {
  const argv = [...flags, COMMAND, ...args.split(' ').filter(Boolean), ...more];
  const child = spawn(process.execPath, argv, { env: { ...process.env, ...env } });
  // A command that refuses its input does not read it all.
  child.stdin.on('error', (error) => {
    if (error.code !== 'EPIPE') throw error;
  });
  child.stdin.end(input);
  const [stdout, stderr, [status]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);
  return { stdout, stderr, status };
}

/** The data that `simulate` gives for a log on standard input, or for the spike. */
export async function simulate(args, input, options) {
  const { stdout, stderr, status } = await cli(`simulate ${input ? '-' : ''} ${args} --json`, {
    input,
    ...options,
  });
  if (status !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}

/** A folder that lasts as long as the test. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'atomic-bucket-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

export function scratchFile(name, content) {
  const file = join(scratchFolder(), name);
  writeFileSync(file, content);
  return file;
}

/** Reads a log in this process. Its requests come back as `[ms after START, key, cost]`. */
export async function read(content, options = {}) {
  const bytes = Array.isArray(content) ? content : [Buffer.from(content)];
  const requests = [];
  const player = { play: (time, key, cost) => requests.push([(time - START * 1000) / 1000, key, cost]) };
  const input = { name: 'log', bytes, fractionRead: () => undefined };
  const summary = await readLog(input, { reorder: 100_000, spread: false, ...options }, player);
  return { ...summary, requests };
}

/** A line of a common-format access log, `seconds` after START. */
export function logLine(seconds, client = '192.0.2.1') {
  const [, day, month, year, clock] = new Date(START + seconds * 1000).toUTCString().split(' ');
  return `${client} - - [${day}/${month}/${year}:${clock} +0000] "GET / HTTP/1.1" 200 5\n`;
}

/** JSON Lines of `[ms after START, key, cost]`. */
export function jsonLines(requests) {
  return requests
    .map(([ms, client, cost]) => `${JSON.stringify({ time: START + ms, client, cost })}\n`)
    .join('');
}

export function times(length, make) {
  return Array.from({ length }, (_, index) => make(index));
}
