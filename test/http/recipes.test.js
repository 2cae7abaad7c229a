// Runs the recipes of the manual as they are printed. `npm run check:frameworks` has those that are slow to build.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { NestFactory } from '@nestjs/core';
import { ManualClock } from 'atomic-bucket';
import { clientKey } from 'atomic-bucket/http';
import { transform } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { root } from '../support/process.js';
import { fields, listen, send, standings, statuses } from './support/client.js';
import { DAY, HOUR, MINUTE } from './support/limiters.js';
import { startProgram, targetsIn, temporaryPath } from './support/programs.js';
import { recipe } from './support/recipes.js';

/** Writes a module inside the project, where `atomic-bucket` resolves to the build. */
function moduleOf(source) {
  const scratch = fileURLToPath(new URL('.scratch/', root));
  mkdirSync(scratch, { recursive: true });
  const folder = mkdtempSync(scratch);
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'recipe.mjs'), source);
  return join(folder, 'recipe.mjs');
}

// The day's count would start again if the test ran over midnight.
test('customer plans hold over processes, a deploy and an upgrade', {
  retry: Date.now() % DAY > DAY - HOUR ? 1 : 0,
}, async () => {
  const program = moduleOf(`
    ${recipe('Customer plans').replace("'plans.limits'", JSON.stringify(temporaryPath('plans.limits')))}
    const app = express().use((req, _res, next) => next(void (req.customer = req.query)));
    app.get('/', byPlan, (_req, res) => res.end());
    app.post('/', (req, res) => res.end(byPlan.limiter.forKey(req.customer.id, plans.free[1]).penalize(999)));
    const server = app.listen(0, '127.0.0.1', () => console.log('app listens on http://127.0.0.1:' + server.address().port));`);
  async function deploy() {
    const programs = [0, 1].map(() => startProgram(process.execPath, [program]));
    const outputs = await Promise.all(programs.map(({ printed }) => printed(/listens.*\n/)));
    const targets = outputs.flatMap((output) => targetsIn(output, 'app'));
    const call = (index, id, plan, method) =>
      send(targets[index % 2], { method, path: `/?id=${id}&plan=${plan}` });
    return { call, stop: () => Promise.all(programs.map(({ stop }) => stop())) };
  }

  const first = await deploy();
  const started = performance.now();
  const replies = await Promise.all(
    Array.from({ length: 100 }, (_, index) => first.call(index, 'ann', 'free')),
  );
  const admitted = replies.filter(({ status }) => status === 200).length;
  expect(admitted).toBeGreaterThanOrEqual(10);
  expect(admitted).toBeLessThanOrEqual(10 + (performance.now() - started) / 100);
  const refused = replies.find(({ status }) => status === 429);
  expect(standings(refused.headers)).toMatchObject({
    second: { r: 0, t: 1 },
    day: { r: expect.toBeOneOf(replies.map((_, spent) => 1000 - spent)) },
  });
  await first.call(0, 'bob', 'free', 'POST');
  expect((await first.call(1, 'bob', 'free')).status).toBe(200);
  await first.stop();

  const { call } = await deploy();
  expect(standings((await call(0, 'ann', 'free')).headers).day.r).toBeOneOf([
    1000 - admitted,
    999 - admitted,
  ]);
  const { status, headers } = await call(1, 'bob', 'free');
  expect([status, standings(headers).day]).toEqual([429, { r: 0, t: Number(headers['retry-after']) }]);
  const upgraded = await call(0, 'bob', 'pro');
  expect([upgraded.status, standings(upgraded.headers).month.r]).toEqual([200, 999_999]);
  expect(fields(upgraded.headers['ratelimit-policy']).second).toEqual({ q: 100, w: 1 });
});

async function startLogin() {
  const source = recipe('Login').replaceAll('rateLimit({', 'rateLimit({ clock,');
  const imports = source.match(/^import .*/gm).join('\n');
  const body = `${source.replace(/^import .*/gm, '')} return { app, perAddress, perAccount };`;
  const { start } = await import(moduleOf(`${imports}\nexport function start(clock) { ${body} }`));
  const clock = new ManualClock();
  const { app, ...limits } = start(clock);
  const target = await listen(createServer(app));
  const attempt = ([user, password]) => ({
    method: 'POST',
    path: '/login',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ user, password }),
  });
  const tries = (count, user, password = 'guess') =>
    statuses(target, Array(count).fill(attempt([user, password])));
  return { clock, tries, ...limits };
}

test('a login locks an account for an hour, and a success or an administrator resets it', async () => {
  const { clock, tries, perAccount } = await startLogin();
  const fiveThenLocked = [401, 401, 401, 401, 401, 429];
  await tries(4, 'ann');
  expect(await tries(1, 'Ann', 'open sesame')).toEqual([200]);
  expect(await tries(6, 'ANN')).toEqual(fiveThenLocked);
  expect(await tries(1, 'bob')).toEqual([401]);
  clock.advance(HOUR - MINUTE);
  expect(await tries(1, 'ann', 'open sesame')).toEqual([429]);
  expect(perAccount.limiter.peek('ann')).toMatchObject({
    allowed: false,
    retryAfterMs: MINUTE,
    resetAfterMs: 0,
  });
  clock.advance(MINUTE);
  expect(await tries(6, 'ann')).toEqual(fiveThenLocked);
  perAccount.limiter.reset('ann');
  expect(await tries(6, 'ann')).toEqual(fiveThenLocked);
});

test('a login allows an address 100 failures a day, over any accounts', async () => {
  const { clock, tries, perAddress } = await startLogin();
  await tries(3, 'ann', 'open sesame');
  for (let account = 0; account < 20; account++) expect(await tries(5, `user ${account}`)).not.toContain(429);
  expect(await tries(1, 'ann', 'open sesame')).toEqual([429]);
  expect(perAddress.limiter.peek(clientKey('127.0.0.1')).retryAfterMs).toBe(DAY);
  clock.advance(DAY);
  expect(await tries(1, 'ann', 'open sesame')).toEqual([200]);
});

test('the NestJS recipe limits a route by its decorator', async () => {
  const tsconfigRaw = { compilerOptions: { experimentalDecorators: true } };
  const { code } = await transform(recipe('NestJS'), { loader: 'ts', tsconfigRaw });
  const { AppModule } = await import(moduleOf(code));
  const app = await (await NestFactory.create(AppModule, { logger: false })).init();
  onTestFinished(() => app.close());
  expect(await statuses(await listen(app.getHttpServer()), Array(3).fill({ path: '/report' }))).toEqual([
    200, 200, 429,
  ]);
});
