// Strips the types from the benchmarks. They are not bundled, so they load the built package as users do.
import { rmSync } from 'node:fs';
import { build } from 'esbuild';

rmSync('bench/dist', { recursive: true, force: true });
await build({ entryPoints: ['bench/**/*.ts'], outdir: 'bench/dist', format: 'esm', target: 'node20' });
