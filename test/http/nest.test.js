import 'reflect-metadata';
import { Controller, Get, Module } from '@nestjs/common';
import { APP_GUARD, NestFactory } from '@nestjs/core';
import {
  SkipThrottle,
  Throttle,
  ThrottlerGuard,
  ThrottlerModule,
  ThrottlerStorageService,
} from '@nestjs/throttler';
import { KeyedTokenBucket, ManualClock, TokenBucket } from 'atomic-bucket';
import { throttlerStorage } from 'atomic-bucket/nest';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { listen, send } from './support/client.js';
import { HOUR, MINUTE, slow } from './support/limiters.js';

/** Applies decorators as TypeScript's output does. */
function decorate(type, method, ...decorators) {
  const descriptor = Object.getOwnPropertyDescriptor(type.prototype, method);
  for (const decorator of decorators) decorator(type.prototype, method, descriptor);
}

async function startApp(storage) {
  class Routes {
    plain() {}
    login() {}
    health() {}
  }
  decorate(Routes, 'plain', Get('plain'));
  decorate(
    Routes,
    'login',
    Get('login'),
    Throttle({ default: { limit: 1, ttl: HOUR, blockDuration: MINUTE } }),
  );
  decorate(Routes, 'health', Get('health'), SkipThrottle({ default: true, long: true }));
  Controller()(Routes);
  class App {}
  const throttlers = [
    { ttl: HOUR, limit: 2 },
    { name: 'long', ttl: 9 * HOUR, limit: 5 },
  ];
  Module({
    imports: [ThrottlerModule.forRoot({ throttlers, storage })],
    controllers: [Routes],
    providers: [{ provide: APP_GUARD, useClass: ThrottlerGuard }],
  })(App);
  const app = await (await NestFactory.create(App, { logger: false })).init();
  onTestFinished(() => app.close());
  return listen(app.getHttpServer());
}

/** A storage on a manual clock, which `Date` follows for the throttler's own storage. */
function onManualClock(options) {
  const clock = new ManualClock();
  const now = vi.spyOn(Date, 'now').mockImplementation(() => clock.now());
  onTestFinished(() => now.mockRestore());
  const table = new KeyedTokenBucket({ ...slow(1), clock, ...options });
  return { clock, table, storage: throttlerStorage(table) };
}

test("an app with the throttler's decorators answers as it does on the throttler's own storage", async () => {
  async function replies(storage) {
    const target = await startApp(storage);
    const seen = [];
    for (const route of ['plain', 'login', 'health'].flatMap((each) => [each, each, each])) {
      const { status, headers } = await send(target, { path: `/${route}` });
      seen.push([status, Object.entries(headers).filter(([name]) => /ratelimit|retry/.test(name))]);
    }
    return seen;
  }
  const ours = await replies(onManualClock().storage);
  expect(ours.map(([status]) => status)).toEqual([200, 200, 429, 200, 429, 429, 200, 200, 200]);
  expect(ours).toEqual(await replies(undefined));
});

test("any sequence of hits gets the answers of the throttler's own storage", async () => {
  const { clock, storage } = onManualClock();
  const theirs = new ThrottlerStorageService();
  onTestFinished(() => theirs.onApplicationShutdown());
  // Steps of a second or more keep hits in slices of their own, where a rolling window is exact.
  const steps = fc.array(fc.constantFrom(0, 0, 0, 1000, 2000, 7000), { maxLength: 40, size: 'max' });
  const blocks = fc.constantFrom(0, 3000, 10_000, 25_000);
  let key = 0;
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 1, max: 5 }), blocks, steps, async (limit, blockMs, waits) => {
      const hit = [`key ${key++}`, 10_000, limit, blockMs, 'default'];
      for (const ms of waits) {
        clock.advance(ms);
        const { totalHits, isBlocked, timeToBlockExpire } = await theirs.increment(...hit);
        const expected = isBlocked ? { isBlocked, timeToBlockExpire } : { isBlocked, totalHits };
        expect(await storage.increment(...hit)).toMatchObject(expected);
      }
    }),
    { seed: 5, numRuns: 200 },
  );
});

test.each([
  ['a limit of 0', MINUTE, 0, [true, true]],
  ['no limit', MINUTE, Infinity, [false, false]],
  ['a fractional limit', 60_000.5, 1.5, [false, true]],
  ['no window', 0, 1, [false, false]],
])('%s is taken as the throttler takes it', async (_, ttl, limit, expected) => {
  const theirs = new ThrottlerStorageService();
  onTestFinished(() => theirs.onApplicationShutdown());
  for (const storage of [throttlerStorage(), theirs]) {
    const hit = async () => (await storage.increment('key', ttl, limit, MINUTE, 'default')).isBlocked;
    expect([await hit(), await hit()]).toEqual(expected);
  }
});

test('a table with no room for a block does not refill the key', async () => {
  const { storage, table } = onManualClock({ maxKeys: 1000 });
  const hit = async (key) => (await storage.increment(key, HOUR, 1, HOUR, 'default')).isBlocked;
  let key = 0;
  do {
    await hit(`${++key}`);
    await hit(`${key}`);
  } while (table.peek(`${key}`).retryAfterMs === HOUR);
  expect(await hit(`${key}`)).toBe(true);
});

test('a limiter with no keys is refused', () => {
  expect(() => throttlerStorage(new TokenBucket(1, 1))).toThrow('limiter must be a KeyedTokenBucket');
});
