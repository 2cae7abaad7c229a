// Each row of the migration guide has a test, named by the row's first cell, that runs both libraries.
import { readFileSync } from 'node:fs';
import { Redis } from 'ioredis';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { isInstalled, SERVER, startSingle } from '../../bench/lib/redis-servers.ts';
import { root } from '../support/process.js';

const guide = readFileSync(new URL('docs/migrating.md', root), 'utf8');

/** Makes a test of each row of a section. A test's name must begin its row, less the backticks. */
export function testRows(heading, tests) {
  const section = guide.split(`\n## ${heading}\n`)[1].split('\n## ')[0];
  const rows = [...section.matchAll(/^\| (.*?) +\|/gm)].slice(2).map(([, cell]) => cell.replaceAll('`', ''));
  describe(heading, () => {
    test('every row has a test', () => {
      const names = Object.keys(tests);
      expect(rows.map((row, index) => row.slice(0, names[index]?.length))).toEqual(names);
    });
    for (const [name, body] of Object.entries(tests)) test(name, body);
  });
}

/** Runs one scenario on their library, and then on ours. Says what each gave, or what both did. */
export function compare(theirs, ours, scenario) {
  const gives = async (...expected) => {
    expect(await scenario(await theirs()), 'theirs').toEqual(expected[0]);
    expect(await scenario(await ours()), 'ours').toEqual(expected.at(-1));
  };
  return { gives };
}

/** Fakes every clock and timer, or only those named, until the test ends. */
export function fakeTime(toFake) {
  vi.useFakeTimers(toFake && { toFake });
  onTestFinished(() => vi.useRealTimers());
}

/** A window of `quota` a minute, as the guide carries it over. */
export const rolling = (quota, per = 60_000) => ({ quota, per, rolling: true });

/** Runs `steps` in turn. A number passes that many ms, and a function gives an answer. */
export async function play(steps, pass = vi.advanceTimersByTimeAsync) {
  const answers = [];
  for (const step of steps) {
    if (typeof step === 'number') await pass(step);
    else answers.push(await step());
  }
  return answers;
}

/** For a limit of 2 a minute: one call early in a window, one late, and three just after its end. */
export const acrossWindows = (call) => [call, 50_000, call, call, 10_000, call, call, call];

/** Gives a function that reads the fake time since now, to the nearest 50 ms. Bottleneck spends a few on its own timers. */
export function stopwatch() {
  const start = Date.now();
  return () => Math.round((Date.now() - start) / 50) * 50;
}

/** Gives what the promises gave within `ms` of fake time: a value, `'refused'` or `'pending'`. */
export async function outcomes(promises, ms = 60_000) {
  const seen = promises.map(() => 'pending');
  for (const [index, promise] of promises.entries()) {
    promise.catch(() => 'refused').then((value) => seen.splice(index, 1, value));
  }
  await vi.advanceTimersByTimeAsync(ms);
  return [...seen];
}

/** Starts a Redis server for the test, and gives a way to make clients of it. */
export async function redisClients({ skip }) {
  if (!process.env.CI && !isInstalled(SERVER)) skip(`${SERVER} is not on PATH`);
  const server = await startSingle();
  onTestFinished(() => server.stop());
  return async () => {
    const client = new Redis(server.url);
    onTestFinished(() => client.disconnect());
    await client.ping();
    return client;
  };
}

/** The options that keep a `RedisTokenBucket` quiet and patient. */
export const onRedis = (client) => ({ client, name: 'ours', timeoutMs: 30_000, onError() {} });
