// The example server is reloaded under load, with a changed limit, by node:cluster and by pm2.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { root, runNode } from '../support/process.js';
import { newPath, range, slowLimits } from './support.js';

const PATIENT = { timeout: 40_000, interval: 20 };
const [BEFORE, AFTER] = [40, 100];

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function settings() {
  const folder = dirname(newPath());
  const files = { STATE_FILE: join(folder, 'api.limits'), LIMIT_FILE: join(folder, 'limit.json') };
  const setQuota = (quota) => writeFileSync(files.LIMIT_FILE, JSON.stringify(slowLimits(quota).fixed));
  setQuota(BEFORE);
  return { folder, setQuota, env: { ...files, PORT: await freePort(), WORKERS: 2 } };
}

async function request(port) {
  const [response] = await once(get({ host: '127.0.0.1', port, agent: false }), 'response');
  return {
    status: response.statusCode,
    policy: response.headers['ratelimit-policy'],
    body: await text(response),
  };
}

/** Keeps requests coming through `reload`, which must replace every worker. */
async function expectSeamless({ env, setQuota }, reload) {
  const replies = [];
  let isRunning = true;
  const clients = range(4).map(async () => {
    for (; isRunning; await setTimeout(2))
      replies.push(await request(env.PORT).catch(({ code }) => ({ status: code })));
  });
  const hearMore = (count) => {
    const goal = replies.length + count;
    return vi.waitUntil(() => replies.length >= goal, PATIENT);
  };
  const admitted = () => replies.filter(({ status }) => status === 200);
  try {
    await hearMore(BEFORE + 30);
    expect(admitted()).toHaveLength(BEFORE);
    setQuota(AFTER);
    await reload();
    await hearMore(AFTER);
  } finally {
    isRunning = false;
    await Promise.all(clients);
  }
  expect(new Set(replies.map(({ status }) => status))).toEqual(new Set([200, 429]));
  expect(admitted()).toHaveLength(AFTER);
  expect(replies.at(-1).policy).toMatch(`q=${AFTER};`);
}

test('node:cluster', async () => {
  const setup = await settings();
  const primary = spawn(process.execPath, ['examples/cluster-server.mjs'], {
    cwd: root,
    env: { ...process.env, ...setup.env },
  });
  const closed = once(primary, 'close');
  onTestFinished(() => primary.kill() && closed);
  let output = '';
  primary.stdout.on('data', (chunk) => {
    output += chunk;
  });
  const started = () => output.split('listens').length - 1;
  await vi.waitUntil(() => started() === 2, PATIENT);
  await expectSeamless(setup, async () => {
    primary.kill('SIGHUP');
    await vi.waitUntil(() => output.includes('reloaded') && started() === 4, PATIENT);
  });
});

test('pm2', async () => {
  const setup = await settings();
  const PM2_HOME = join(setup.folder, 'pm2');
  // Without this file and these settings, pm2 would report its installation and look for updates.
  mkdirSync(PM2_HOME);
  writeFileSync(join(PM2_HOME, 'touch'), '');
  const quiet = { PM2_DISABLE_VERSION_CHECK: 'true', PM2_DISCRETE_MODE: 'true', PM2_NO_INTERACTION: 'true' };
  const pm2 = (...args) =>
    runNode(['node_modules/pm2/bin/pm2', ...args], { env: { ...setup.env, ...quiet, PM2_HOME } });
  onTestFinished(() => pm2('kill'));
  const pids = async () => (await pm2('pid', 'api')).stdout.trim().split('\n');
  await pm2('start', 'examples/pm2.config.cjs');
  const before = await pids();
  await expectSeamless(setup, () => pm2('reload', 'api'));
  expect(new Set([...before, ...(await pids())]).size).toBe(4);
});
