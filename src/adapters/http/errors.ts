import { inspect } from 'node:util';
import { show } from '../../core/checks.js';

/** Express and Fastify take a falsy error, and Express the string `'route'`, as leave to go on. */
export function toError(thrown: unknown): Error {
  if (typeof thrown === 'object' && thrown !== null) return thrown as Error;
  return new Error(`A rateLimit callback threw ${show(thrown)}`, { cause: thrown });
}

/** Whether an error was thrown to choose the reply, as when `key` throws a 401 for an unknown caller. */
export function hasHttpStatus(error: Error): boolean {
  const { status, statusCode } = error as { status?: unknown; statusCode?: unknown };
  return typeof (status ?? statusCode) === 'number';
}

export function noAddress(purpose: string, reported: string | undefined): TypeError {
  const cause = reported
    ? `${show(reported)} is not an IP address`
    : 'this request has none: it came over a Unix socket, or from no server';
  return new TypeError(`rateLimit needs the client's address for ${purpose}, but ${cause}`);
}

export function warn(message: string, detail?: string): void {
  process.emitWarning(message, { code: 'ATOMIC_BUCKET_HTTP', detail });
}

/** For an error that no framework can take. */
export function warnOfError(error: Error, what = 'rateLimit failed'): void {
  warn(`${what}: ${error.message}`, inspect(error));
}

/** For an error that does not stop a request, and that every request may repeat. */
export function warnOfFirstError(what: string): (thrown: unknown) => void {
  let hasWarned = false;
  return (thrown) => {
    if (!hasWarned) warnOfError(toError(thrown), what);
    hasWarned = true;
  };
}
