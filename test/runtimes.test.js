import { spawnSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { run } from './support/process.js';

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
