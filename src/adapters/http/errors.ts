import { inspect } from 'node:util';
import { show } from '../../core/checks.js';

/** Express and Fastify take a falsy error, and Express the string `'route'`, as leave to go on. */
export function toError(thrown: unknown): Error {
  if (typeof thrown === 'object' && thrown !== null) return thrown as Error;
  return new Error(`A rateLimit callback threw ${show(thrown)}`, { cause: thrown });
}

export function rethrow(thrown: unknown): never {
  throw toError(thrown);
}

export function noAddress(purpose: string, reported: string | undefined): TypeError {
  const cause = reported
    ? `${show(reported)} is not an IP address`
    : 'this connection has none: it is closed, a Unix socket, or not from a Node server';
  return new TypeError(`rateLimit needs the client's address for ${purpose}, but ${cause}`);
}

/** For an error that no framework can take. */
export function warnOfError(error: Error): void {
  process.emitWarning(`rateLimit failed: ${error.message}`, {
    code: 'ATOMIC_BUCKET_HTTP',
    detail: inspect(error),
  });
}
