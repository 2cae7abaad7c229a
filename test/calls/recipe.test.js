// The manual's recipe for a provider's quota, run as it is written.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { allOf, TokenBucket } from 'atomic-bucket';
import { limitFetch } from 'atomic-bucket/calls';
import { expect, onTestFinished, test, vi } from 'vitest';
import { makeJobs, Provider } from '../../bench/cases/provider-mock.ts';
import { root } from '../support/process.js';
import { serve } from './support.js';

const page = readFileSync(new URL('docs/calls.md', root), 'utf8');
const [, recipe] = /## A provider's quota\n.*?```js\n(.*?)\/\/ Trying it out/s.exec(page);
const REPLY_TOKENS = 4000;

/** Runs the recipe in memory, under fake timers. Gives a function that sends it a job. */
function onFakeTimers(provider, source = recipe) {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const fetch = async (_url, { body }) => {
    const { job } = JSON.parse(body);
    const reply = await provider.serve(job);
    // A real body would be read on real time.
    return Object.assign(reply, { clone: () => ({ json: () => ({ usage: { total_tokens: job.tokens } }) }) });
  };
  const imports = {
    allOf,
    TokenBucket,
    sharedFile() {},
    limitFetch: (options) => limitFetch({ ...options, fetch }),
  };
  const build = new Function(
    ...Object.keys(imports),
    `${source.replace(/^import .*/gm, '')} return callModel;`,
  );
  const callModel = build(...Object.values(imports));
  return async (job, priority) => {
    const body = JSON.stringify({ job, max_tokens: REPLY_TOKENS }).padEnd(4 * (job.estimate - REPLY_TOKENS));
    await callModel('/', { method: 'POST', body, priority });
    return Date.now();
  };
}

async function sendAll(jobs, source) {
  const provider = new Provider();
  const send = onFakeTimers(provider, source);
  const done = Promise.all(jobs.map((job) => send(job)));
  await vi.runAllTimersAsync();
  await done;
  return provider;
}

const jobsOf = (prompts, count) => makeJobs({ prompts, replyTokens: REPLY_TOKENS }, count, 1);

test.each(['spread', 'large'])(
  'with %s prompts it gets no 429, and uses most of the quota',
  async (prompts) => {
    const provider = await sendAll(jobsOf(prompts, 150));
    expect(provider.refused).toBe(0);
    expect(provider.quotaUsed).toBeGreaterThan(0.8);
  },
);

test('small, quick calls meet the quota of requests, and need the margin', async () => {
  const jobs = jobsOf('spread', 200).map((job) => ({ ...job, estimate: REPLY_TOKENS + 100, tokens: 100 }));
  expect((await sendAll(jobs)).refused).toBe(0);
  const uneven = jobs.map((job, index) => ({ ...job, travelMs: index < 60 ? 250 : 0, workMs: 2000 }));
  expect((await sendAll(uneven)).refused).toBe(0);
  expect((await sendAll(uneven, recipe.replace('60_500', '60_000'))).refused).toBeGreaterThan(0);
});

test('an interactive call passes a backlog of many minutes', async () => {
  const send = onFakeTimers(new Provider());
  const batch = Promise.all(jobsOf('large', 50).map((job) => send(job)));
  await vi.advanceTimersByTimeAsync(30_000);
  const askedAt = Date.now();
  const chat = send(jobsOf('spread', 1)[0], 'high');
  await vi.runAllTimersAsync();
  expect((await chat) - askedAt).toBeLessThan(40_000);
  expect(Math.max(...(await batch)) - askedAt).toBeGreaterThan(300_000);
});

/** Processes that run the recipe in one folder. Each sends as many requests as it is told, and gives its counts. */
async function startProcesses(count, url) {
  const scratch = fileURLToPath(new URL('.scratch/', root));
  mkdirSync(scratch, { recursive: true });
  const cwd = mkdtempSync(scratch);
  const main = `process.on('message', (requests) => {
    for (; requests > 0; requests--) callModel('${url}', { method: 'POST', body: '{"max_tokens":10}' });
    process.send({ running: callModel.running, waiting: callModel.waiting });
  });`;
  writeFileSync(join(cwd, 'client.mjs'), recipe + main);
  const children = Array.from({ length: count }, () => fork('client.mjs', { cwd, execArgv: [] }));
  onTestFinished(async () => {
    await Promise.all(children.map((child) => child.kill() && once(child, 'exit')));
    rmSync(cwd, { recursive: true });
  });
  const senders = children.map((child) => async (requests) => {
    child.send(requests);
    return (await once(child, 'message'))[0];
  });
  await Promise.all(senders.map((send) => send(0)));
  return senders;
}

test('three processes obey one Retry-After, and share one quota', async () => {
  const arrivals = [];
  const url = await serve((_request, response) => {
    if (arrivals.push(performance.now()) === 1) response.writeHead(429, { 'retry-after': '1' });
    response.end('{"usage":{"total_tokens":5}}');
  });
  const [first, ...others] = await startProcesses(3, url);
  const soon = { timeout: 30_000, interval: 10 };
  await first(1);
  await vi.waitFor(async () => expect((await first(0)).running).toBe(0), soon);
  await Promise.all(others.map((send) => send(40)));
  // Of 81 requests, 59 fit beside the one that was refused.
  await vi.waitFor(async () => {
    const counts = await Promise.all([first, ...others].map((send) => send(0)));
    expect(counts.reduce((sum, { running, waiting }) => sum + running + waiting, 0)).toBe(22);
  }, soon);
  expect(arrivals).toHaveLength(60);
  expect(arrivals[1] - arrivals[0]).toBeGreaterThanOrEqual(1000);
});
