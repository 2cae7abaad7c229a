import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const ROOMY = ['--expose-gc', '--max-old-space-size=12000'];

/**
 * Runs a case in a process of its own, so that no contender shapes another's JIT state or heap.
 * The case reads `caseInput()` and ends with `caseResult()`.
 */
export function isolate<Result>(file: URL, input: unknown, flags = ROOMY): Result {
  const output = execFileSync(process.execPath, [...flags, fileURLToPath(file), JSON.stringify(input)], {
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  return JSON.parse(output) as Result;
}

export function caseInput<Input>(): Input {
  return JSON.parse(process.argv[2]) as Input;
}

/** Reports the result and exits, whatever timers a peer has left running. */
export function caseResult(result: unknown): void {
  process.stdout.write(JSON.stringify(result), () => process.exit(0));
}
