/** Ends the command with a message and no stack trace: the input cannot be used. */
export class Failure extends Error {
  readonly exitCode: number = 1;
}

/** The command line is wrong. */
export class UsageError extends Failure {
  override readonly exitCode = 2;
}

/** Runs a library check on the user's arguments, so that what it refuses is reported as a usage error. */
export function checkUsage<Result>(check: () => Result): Result {
  try {
    return check();
  } catch (error) {
    throw new UsageError((error as Error).message.replaceAll('\n', ' '));
  }
}
