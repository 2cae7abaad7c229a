// Telling apart the ways in which a script run fails.
import { show } from '../core/checks.js';

const SETUP_CODE = 'ERR_REDIS_SETUP';
const COMMANDS = 'EVAL, EVALSHA, TIME, MGET, SET and DEL';

/** Errors that will come again until somebody changes the set-up, each with its cause and its cure. */
const LASTING: readonly [pattern: RegExp, explanation: string][] = [
  [
    /\bNOTIME\b/,
    "Redis refuses TIME in scripts, and the limiter needs the server's clock. Allow TIME for this user, or use a server that has it",
  ],
  [
    /^NOPERM|ACL failure|can't (run|access)|no permissions/i,
    `The Redis user lacks a permission. Allow it ${COMMANDS} on the keys ab:*`,
  ],
  [/^(NOAUTH|WRONGPASS)/, 'Redis refuses the login. Give the client the right user and password'],
  [
    /unknown (\w+ )?command|unsupported command|not allowed from script/i,
    `The server lacks a command. Use one that has ${COMMANDS}`,
  ],
  [/^MOVED /, 'The server is a node of a Redis Cluster. Use a Cluster client'],
];

export function setupError(message: string, cause?: Error): Error {
  return Object.assign(new Error(message, cause && { cause }), { code: SETUP_CODE });
}

/** The error as the user should see it. */
export function explain(error: Error): Error {
  const explanation = LASTING.find(([pattern]) => pattern.test(error.message))?.[1];
  return explanation === undefined
    ? error
    : setupError(`${explanation}. Redis said: ${error.message}`, error);
}

export function senselessReply(reply: unknown): Error {
  return setupError(
    `The client gave ${show(reply)} in place of the script's reply. Pass a client that returns replies as Redis sends them, with no wrapper or mock between`,
  );
}

export function unreadableValue(key: string): Error {
  return setupError(
    `Redis holds a value for the key ${show(key)} that this release cannot read. Upgrade this instance, delete the value, or give the limiter another name`,
  );
}

/** What kind of answer the server gave, such as `NOSCRIPT` or `OOM`. There is none for a failure of the link. */
export function replyCode(error: Error): string | undefined {
  if ((error as { code?: unknown }).code === SETUP_CODE) return SETUP_CODE;
  // Before version 7, Redis wraps the error of a command in that of the script.
  return (/^ERR Error running script.*: -([A-Z]{3,}) /.exec(error.message) ??
    /^([A-Z]{3,}) /.exec(error.message))?.[1];
}

/** Whether a cluster refused keys of several slots. Hosted services word that in their own ways. */
export function isCrossSlot(error: Error): boolean {
  return /cross.?slot|same (hash )?slot/i.test(error.message);
}
