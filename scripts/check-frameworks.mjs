// Runs the manual's recipes on the frameworks that are too slow or too large for `npm test`. It installs the
// packed build and each framework into a temporary folder.
//
//   npm run check:frameworks                 all of them
//   npm run check:frameworks -- next bun     some of next, bun, deno and prometheus
//
// `bun` and `deno` must be on PATH. The prometheus check needs Node 22 or later: run this with it, or name it
// in NEWER_NODE.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { recipe } from '../test/http/support/recipes.js';

const HOST = '127.0.0.1';
const workspace = mkdtempSync(join(tmpdir(), 'atomic-bucket-frameworks-'));
const env = { ...process.env, NEXT_TELEMETRY_DISABLED: '1', DO_NOT_TRACK: '1', DENO_NO_UPDATE_CHECK: '1' };

function run(cwd, command, ...args) {
  try {
    return execFileSync(command, args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });
  } catch (error) {
    throw new Error(
      `${command} ${args.join(' ')} failed:\n${error.stdout ?? ''}${error.stderr ?? error.message}`,
    );
  }
}

const packed = run('.', 'npm', 'pack', '--ignore-scripts', '--pack-destination', workspace);
const tarball = join(workspace, packed.trim().split('\n').at(-1));

/** Makes a project with the package, `packages` and `files`, and returns its folder. */
function project(name, packages, files) {
  const folder = join(workspace, name);
  for (const [path, text] of Object.entries({ 'package.json': '{ "type": "module" }', ...files })) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  run(folder, 'npm', 'install', '--no-audit', '--no-fund', tarball, ...packages);
  return folder;
}

async function freePort() {
  const server = createServer().listen(0, HOST);
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Starts a server that reads PORT, calls `use` with its URL once it listens, and stops it. */
async function withServer(cwd, [command, ...args], use) {
  const port = await freePort();
  const child = spawn(command, args, {
    cwd,
    env: { ...env, PORT: port },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const exited = once(child, 'exit');
  try {
    await Promise.race([listening(port), exited.then(() => assert.fail(`${command} ended`))]);
    await use(`http://${HOST}:${port}`);
  } finally {
    child.kill();
    await exited;
  }
}

/** Connects without sending a request, which would be counted. */
async function listening(port) {
  for (let tries = 0; tries < 600; tries++) {
    const socket = connect(port, HOST);
    const isUp = await once(socket, 'connect').then(Boolean, () => false);
    socket.destroy();
    if (isUp) return;
    await sleep(100, undefined, { ref: false });
  }
  assert.fail('The server did not start');
}

/** Each recipe admits two requests, tells the handler what is left, and refuses the third. */
async function expectTwoAdmitted(urls, headers) {
  for (const [index, remaining] of [1, 0].entries()) {
    const response = await fetch(urls[index % urls.length], { headers });
    assert.deepEqual([response.status, await response.json()], [200, { remaining }]);
    assert.match(response.headers.get('ratelimit'), new RegExp(`^"default";r=${remaining};t=\\d+;`));
  }
  const refusal = await fetch(urls[0], { headers });
  assert.deepEqual([refusal.status, await refusal.text()], [429, 'Too Many Requests']);
  assert.ok(refusal.headers.get('retry-after') > 0);
}

const HONO_APP = `
  import { rateLimit } from 'atomic-bucket/hono';
  import { Hono } from 'hono';
  const app = new Hono().use(rateLimit({ quota: 2, per: 'minute', rolling: true }));
  app.get('/text', () => new Response('text'));
  app.get('/', (c) => Response.json({ remaining: c.get('rateLimit').remaining }));`;

/** Runs a runtime's recipe and a Hono app with the default key. Both listen on loopback only. */
async function checkRuntime(name, command, serveHono) {
  const files = {
    'web.ts': recipe(name).replace('port:', `hostname: '${HOST}', port:`),
    'hono.js': HONO_APP + serveHono,
  };
  files['text.ts'] = files['web.ts'].replace(/Response\.json\(.*\),/, "new Response('text'),");
  const folder = project(name, ['hono'], files);
  for (const file of ['web.ts', 'hono.js']) {
    await withServer(folder, [...command, file], (url) => expectTwoAdmitted([url]));
  }
  // A runtime may work out the content type only as it sends the reply.
  for (const file of ['text.ts', 'hono.js']) {
    await withServer(folder, [...command, file], async (url) => {
      assert.match((await fetch(`${url}/text`)).headers.get('content-type'), /^text\/plain/);
    });
  }
  return run(folder, command[0], '--version').split('\n')[0];
}

const CLUSTER = `
  import cluster from 'node:cluster';
  import { ClusterRegistry, register } from '@prometheus-io/client';
  import { TokenBucket } from 'atomic-bucket';
  import { sharedFile } from 'atomic-bucket/file';
  import { collectMetrics } from 'atomic-bucket/metrics';

  const registry = new ClusterRegistry();
  if (cluster.isPrimary) {
    const workers = [0, 1, 2, 3].map(() => cluster.fork());
    await Promise.all(workers.map((worker) => new Promise((ready) => worker.on('message', (text) => text === 'ready' && ready()))));
    console.log(await registry.clusterMetrics());
    cluster.disconnect();
  } else {
    const limit = { capacity: 2, rate: 1, per: 'day' };
    const limiters = { apart: new TokenBucket(limit), file: new TokenBucket({ ...limit, store: sharedFile('site.limits') }) };
    collectMetrics(register, limiters);
    for (const limiter of Object.values(limiters)) limiter.tryAcquire();
    process.send('ready');
  }`;

/** Each resolves with the version that it checked. */
const checks = {
  async next() {
    const inFile = `import { sharedFile } from 'atomic-bucket/file';\n${recipe('Next.js')}`.replace(
      'rolling: true,',
      `rolling: true, store: sharedFile(${JSON.stringify(join(workspace, 'next.limits'))}),`,
    );
    const packages = [
      'next',
      'react',
      'react-dom',
      'koffi',
      'typescript@5',
      '@types/node@20',
      '@types/react',
    ];
    const folder = project('next', packages, {
      'next.config.js': "export default { serverExternalPackages: ['koffi'] };",
      'app/api/hello/route.ts': recipe('Next.js'),
      'app/api/one/route.ts': inFile,
      'app/api/other/route.ts': inFile,
    });
    const next = [process.execPath, 'node_modules/next/dist/bin/next'];
    run(folder, ...next, 'build');
    await withServer(folder, [...next, 'start', '--hostname', HOST], async (url) => {
      for (const client of ['192.0.2.1', '192.0.2.2']) {
        await expectTwoAdmitted([`${url}/api/hello`], { 'x-real-ip': client });
        await expectTwoAdmitted([`${url}/api/one`, `${url}/api/other`], { 'x-real-ip': client });
      }
    });
    return run(folder, ...next, '--version').trim();
  },

  bun: () =>
    checkRuntime(
      'Bun',
      ['bun'],
      `Bun.serve({ hostname: '${HOST}', port: process.env.PORT, fetch: app.fetch });`,
    ),

  deno: () =>
    checkRuntime(
      'Deno',
      ['deno', 'run', '--quiet', '--allow-net', '--allow-env', '--allow-read'],
      `Deno.serve({ hostname: '${HOST}', port: Number(Deno.env.get('PORT')) }, app.fetch);`,
    ),

  prometheus() {
    const node = process.env.NEWER_NODE ?? process.execPath;
    const folder = project('prometheus', ['@prometheus-io/client', 'koffi'], { 'cluster.js': CLUSTER });
    const lines = run(folder, node, 'cluster.js').split('\n');
    const expected = [
      'atomic_bucket_allowed_total{limiter="apart"} 4',
      'atomic_bucket_allowed_total{limiter="file"} 2',
      'atomic_bucket_denied_total{limiter="file"} 2',
      'atomic_bucket_capacity_tokens{limiter="apart"} 2',
    ];
    for (const line of expected) assert.ok(lines.includes(line), `${line} is not in:\n${lines.join('\n')}`);
    return `Node ${run(folder, node, '--version').trim()}`;
  },
};

const named = process.argv.slice(2);
try {
  for (const name of named.length > 0 ? named : Object.keys(checks)) {
    assert.ok(
      Object.hasOwn(checks, name),
      `There is no check "${name}". The checks are: ${Object.keys(checks)}`,
    );
    console.log(`${name}: passed (${await checks[name]()})`);
  }
} finally {
  rmSync(workspace, { recursive: true, force: true });
}
