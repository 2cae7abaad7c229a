// Runs the Redis tests on each of several servers, and on more versions of the clients than `npm test` has.
//
//   npm run test:redis -- redis-server /opt/redis-8/bin/redis-server valkey-server
//
// Set RELEASE_0_1 to a folder in which release 0.1.0 is built, to run that beside this release too.
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';

const CLIENTS = ['ioredis@5.3', 'ioredis@5.10', 'ioredis@5', 'iovalkey@0.3', 'redis@4', 'redis@5'];

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: { only: { type: 'string', multiple: true, default: ['test/redis'] } },
});
const servers = positionals.length > 0 ? positionals : ['redis-server'];
const folder = mkdtempSync(join(tmpdir(), 'atomic-bucket-clients-'));
try {
  const dependencies = Object.fromEntries(
    CLIENTS.map((client) => [client.replace('@', '-'), `npm:${client}`]),
  );
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ private: true, dependencies }));
  execFileSync('npm', ['install', '--ignore-scripts', '--no-audit', '--no-fund'], {
    cwd: folder,
    stdio: 'inherit',
  });
  for (const server of servers) {
    console.log(`\n${execFileSync(server, ['--version'])}`);
    const env = { ...process.env, CI: 'true', REDIS_SERVER: server, REDIS_CLIENTS: folder };
    const { status } = spawnSync('npx', ['vitest', 'run', ...values.only], { env, stdio: 'inherit' });
    if (status !== 0) process.exitCode = 1;
  }
} finally {
  rmSync(folder, { recursive: true });
}
