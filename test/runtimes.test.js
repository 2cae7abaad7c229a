import { spawnSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { run, runScript } from './support/process.js';

describe.each([
  ['bun', []],
  ['deno', ['run', '--allow-read', '--no-lock']],
])('on %s, where it is installed', (program, args) => {
  test.skipIf(spawnSync(program, ['--version']).error)(
    'the core works, and refuses to share the system clock',
    async () => {
      const { stdout } = await run(program, [...args, 'test/support/runtime.js']);
      expect(JSON.parse(stdout)).toEqual({
        waitedLongEnough: true,
        keysAdmitted: 50_000,
        paced: [0, 298, 592],
        streamed: 5000,
        takenOnManualClock: 1000,
        systemClockError: expect.stringMatching(/^Threads cannot share a limiter on this runtime/),
      });
    },
  );
});

const FIRST_USE = `import { KeyedTokenBucket } from 'atomic-bucket';
  console.log(new KeyedTokenBucket({ capacity: 1, rate: 1 }).tryAcquire('ann'));`;

test.runIf(process.arch === 'x64')('on a processor without SSE4.1, it works or names the cause', async () => {
  const { stdout, stderr } = await runScript(FIRST_USE, { flags: ['--no-enable-sse4-1'] }).catch(
    (error) => error,
  );
  expect(stdout + stderr).toMatch(/^true$|^\w*Error: .*SSE4\.1/m);
});

test.each(['workerd', 'edge-light'])('an import as %s resolves it says that it needs Node', (condition) =>
  expect(runScript(FIRST_USE, { flags: ['--conditions', condition] })).rejects.toThrow(
    'needs Node.js, and does not support browsers or edge runtimes',
  ),
);
