import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { startProgram } from './programs.js';

// Debian keeps nginx in /usr/sbin, which is not on an ordinary user's PATH.
export const nginx = ['nginx', '/usr/sbin/nginx'].find((command) => spawnSync(command, ['-v']).status === 0);

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

export async function startNginx(serverBlock, httpBlock = '') {
  expect(nginx, 'nginx must be installed when CI is set').toBeDefined();
  const folder = mkdtempSync(join(tmpdir(), 'atomic-bucket-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const port = await freePort();
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (use) => `${use}_temp_path ${use};`,
  );
  writeFileSync(
    join(folder, 'nginx.conf'),
    `daemon off; pid nginx.pid; error_log stderr notice; events {}
     http { access_log off; ${temporary.join(' ')} ${httpBlock} server { listen 127.0.0.1:${port}; ${serverBlock} } }`,
  );
  await startProgram(nginx, ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr']).printed(
    /start worker process/,
  );
  return { host: '127.0.0.1', port };
}
