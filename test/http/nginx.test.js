import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ManualClock } from 'atomic-bucket';
import { describe, expect, onTestFinished, test } from 'vitest';
import { root } from '../support/process.js';
import { send, statuses } from './support/client.js';
import { frameworks } from './support/frameworks.js';
import { slow } from './support/limiters.js';
import { startProgram } from './support/programs.js';

// Debian keeps nginx in /usr/sbin, which is not on an ordinary user's PATH.
const nginx = ['nginx', '/usr/sbin/nginx'].find((command) => spawnSync(command, ['-v']).status === 0);

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function startNginx(serverBlock, httpBlock = '') {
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

describe.skipIf(nginx === undefined && !process.env.CI)('with nginx (skipped if it is not installed)', () => {
  // Only Linux answers on all of 127.0.0.0/8, which lets the test be several clients.
  test.runIf(process.platform === 'linux').each(frameworks)(
    "$name behind the manual's set-up tells clients apart",
    async ({ serve }) => {
      const [, location] = /^```nginx\n(.*?)^```/ms.exec(readFileSync(new URL('docs/http.md', root), 'utf8'));
      const { target } = await serve(slow(1), { behindProxy: true });
      const proxy = await startNginx(location.replace('127.0.0.1:3000', `127.0.0.1:${target.port}`));
      expect(JSON.parse((await send(proxy, { localAddress: '127.0.0.2' })).body).key).toBe('127.0.0.2');
      const forged = await send(proxy, { localAddress: '127.0.0.2', from: '192.0.2.1' });
      expect(forged).toMatchObject({ status: 429, headers: { 'retry-after': expect.any(String) } });
      expect(await statuses(proxy, [{ localAddress: '127.0.0.3' }])).toEqual([200]);
    },
  );

  test('limit_req with burst=3 nodelay carries over as capacity 4', async () => {
    const [{ serve }] = frameworks;
    const ours = await serve({
      capacity: 4,
      rate: 1,
      per: 'minute',
      statusCode: 503,
      clock: new ManualClock(),
    });
    const { target } = await serve({ ...slow(1), skip: true });
    const theirs = await startNginx(
      `location / { limit_req zone=one burst=3 nodelay; proxy_pass http://127.0.0.1:${target.port}; }`,
      'limit_req_zone $binary_remote_addr zone=one:1m rate=1r/m;',
    );
    expect(await statuses(ours.target, 6)).toEqual(await statuses(theirs, 6));
  });
});
