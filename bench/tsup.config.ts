import { defineConfig } from 'tsup';

export default defineConfig({
  entry: ['bench/**/*.ts', '!bench/tsup.config.ts'],
  outDir: 'bench/dist',
  format: 'esm',
  target: 'node20',
  bundle: false,
  clean: true,
  silent: true,
  removeNodeProtocol: false,
});
