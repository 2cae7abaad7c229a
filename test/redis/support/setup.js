import { randomUUID } from 'node:crypto';
import { RedisTokenBucket } from 'atomic-bucket/redis';
import { afterAll, beforeAll, describe, onTestFinished, test, vi } from 'vitest';
import { isInstalled, SERVER, startSingle } from '../../../bench/lib/redis-servers.ts';

/** A suite that needs a server program. Without it the suite is skipped aloud, or fails where CI is set. */
export function describeRedis(title, body, programs = [SERVER]) {
  const missing = programs.find((program) => !isInstalled(program));
  if (missing === undefined) return describe(title, body);
  const notice = `${missing} is not on PATH, so "${title}" did not run`;
  return test(title, ({ skip }) => {
    if (process.env.CI) throw new Error(notice);
    process.stderr.write(`Skipped: ${notice}\n`);
    skip(notice);
  });
}

/** Servers that last as long as the suite. The result is filled in before its first test. */
export function useServers(start = startSingle) {
  const held = { current: undefined };
  beforeAll(async () => {
    held.current = await start();
  });
  afterAll(() => held.current?.stop());
  return held;
}

/** Servers that last as long as the test. */
export async function ownServers(start = startSingle) {
  const servers = await start();
  onTestFinished(() => servers.stop());
  return servers;
}

/** A client that lasts as long as the test. */
export async function connect(library, port, kind = 'single', options = undefined) {
  const client = await library[kind](port, options);
  onTestFinished(() => library.close(client));
  return client;
}

/** A limiter with a name of its own. Unless the test says otherwise, any failure of Redis fails it. */
export function limiterOn(client, options) {
  const patient = { whenUnavailable: 'throw', timeoutMs: 30_000, onError: () => {} };
  return new RedisTokenBucket({ client, name: randomUUID(), ...patient, ...options });
}

/** So slow that no token comes back during a test. */
export function hourly(capacity) {
  return { capacity, rate: 1, per: 'hour' };
}

/** Keeps the process's warnings quiet until the test ends, and gives a way to read them. */
export function catchWarnings() {
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.map(([text]) => text);
}

export function times(count, call) {
  return Promise.all(Array.from({ length: count }, (_, index) => call(index)));
}

export function countAllowed(decisions) {
  return decisions.filter(({ allowed }) => allowed).length;
}
