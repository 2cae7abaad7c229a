import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { root, run } from '../support/process.js';
import { COMMAND, logLine, NGINX_LOG, START, scratchFolder } from './support.js';

const page = readFileSync(new URL('docs/cli.md', root), 'utf8');

const SHORT_LOGS = {
  'usage.jsonl': JSON.stringify({ time: START, user: { id: 1 }, usage: { tokens: 9 } }),
  'fastify.log': JSON.stringify({ time: START, req: { remoteAddress: '::1' }, msg: 'incoming request' }),
  'main.log': logLine(0).replace('\n', ' "-" "curl" "198.51.100.7"'),
  'custom.log': '2024-03-15T10:00:00+00:00 192.0.2.1 key=k1',
};

/** Runs a line of the page in a folder that holds the files it names. */
async function shell(line) {
  const cwd = scratchFolder();
  copyFileSync(NGINX_LOG, join(cwd, 'access.log'));
  copyFileSync(NGINX_LOG, join(cwd, 'access.log.1'));
  writeFileSync(join(cwd, 'access.log.2.gz'), gzipSync(readFileSync(NGINX_LOG)));
  for (const [name, text] of Object.entries(SHORT_LOGS)) writeFileSync(join(cwd, name), text);
  const script = `exec </dev/null; ${line.replace('npx atomic-bucket', '"$0" "$1"')}`;
  const { stdout, stderr } = await run('sh', ['-c', script, process.execPath, COMMAND], { cwd });
  expect(stderr).toBe('');
  return stdout;
}

const transcripts = [...page.matchAll(/^```console\n\$ (.*?)\n(.*?)^```/gms)].map((match) => match.slice(1));
const commands = [...page.matchAll(/^```sh\n(.*?)\n```/gms)].flatMap((match) => match[1].split('\n'));

test.each(transcripts)('%s prints what the page shows', async (line, output) => {
  const printed = await shell(line);
  for (const part of output.split('…\n')) expect(printed).toContain(part);
});

test.each(commands)('%s runs', async (line) => {
  expect(await shell(line)).toContain('Admitted');
});

test('the page names every flag', async () => {
  const help = (await shell('npx atomic-bucket simulate -h')) + (await shell('npx atomic-bucket plan -h'));
  for (const flag of help.match(/--[a-z-]+/g)) expect(page).toContain(`\`${flag}`);
});
