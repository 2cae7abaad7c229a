import { test } from 'vitest';
import { runNode } from '../support/process.js';

test.concurrent.for(['node', 'jsdom'])(
  "a user's tests pass in Jest's %s environment",
  async (name, { expect }) => {
    const config = { roots: ['test/runners'], testRegex: 'jest-suite', testEnvironment: name, transform: {} };
    const args = [
      'node_modules/jest/bin/jest.js',
      '--json',
      '--no-watchman',
      '--config',
      JSON.stringify(config),
    ];
    const { stdout, stderr } = await runNode(args).catch((error) => error);
    expect(JSON.parse(stdout), stderr).toMatchObject({ success: true, numPassedTestSuites: 1 });
  },
);
