import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.{js,ts}'],
    // Tests run the built package as Node loads it, the same files that their workers load.
    server: { deps: { external: [/\/dist\//] } },
    // Node 20 can abort if a worker is terminated while V8 is optimising its code on another thread.
    execArgv: ['--expose-gc', '--no-concurrent-recompilation'],
    maxWorkers: 2,
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
