import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { run } from '../support/process.js';
import { MODELS } from './guards.js';

const missing = ['spin', 'cc'].filter((program) => spawnSync(program, ['-V']).error !== undefined);

/** Searches a model's states up to the first error, and resolves with the verifier's report. */
async function search(model, switches) {
  const cwd = mkdtempSync(join(tmpdir(), 'atomic-bucket-spin-'));
  try {
    cpSync(new URL('.', import.meta.url), cwd, { recursive: true });
    await run('spin', [...switches.map((name) => `-D${name}`), '-a', model], { cwd });
    // Optimising would take longer than it saves.
    await run('cc', ['-w', '-O0', '-DNOFAIR', '-DMEMLIM=1024', '-o', 'pan', 'pan.c'], { cwd });
    return (await run(join(cwd, 'pan'), ['-a', '-n', '-w21'], { cwd })).stdout;
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

test.runIf(process.env.CI)('CI has spin and cc', () => {
  expect(missing).toEqual([]);
});

describe.skipIf(missing.length > 0).each(Object.entries(MODELS))(
  '%s (needs spin and cc)',
  (model, scenarios) => {
    describe.each(Object.entries(scenarios))('%s', (scenario, guards) => {
      test('holds in every interleaving', async () => {
        const report = await search(model, [scenario]);
        expect(report).toMatch(/Full statespace search/);
        expect(report).toMatch(/errors: 0\n/);
        // A search that runs out of depth or memory reports no errors too.
        expect(report).not.toMatch(/depth too small|not completed|out of memory|MEMLIM/);
        expect(Number(/(\d+) states, stored/.exec(report)[1])).toBeGreaterThan(1000);
      });

      test.each(Object.entries(guards))('with %s, fails: %s', async (guard, check) => {
        const report = await search(model, [scenario, guard]);
        expect(/^pan:1: (?:assertion violated )?(.+) \(at depth/m.exec(report)?.[1]).toBe(check);
      });
    });
  },
);
