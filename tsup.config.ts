import { defineConfig, type Options } from 'tsup';

/** esbuild turns top-level constants into `var`, which V8 reloads and rechecks on every use. This turns them back. */
const restoreConstants: NonNullable<Options['plugins']>[number] = {
  name: 'restore-constants',
  renderChunk: (code) => ({
    code: code.replace(/^var (\w+)(?= = )/gm, (declaration, name: string) => {
      const writes = code.match(new RegExp(`(?<!const |let |[.#\\w])${name}( [-+*?|&]*= |\\+\\+|--)`, 'g'));
      return writes?.length === 1 ? `const ${name}` : declaration;
    }),
  }),
};

// Subpaths import the root by the package's name, so the core stays one file that loads once.
const common: Options = {
  target: 'node20',
  external: ['atomic-bucket'],
  splitting: false,
  removeNodeProtocol: false,
  plugins: [restoreConstants],
};

export default defineConfig([
  {
    ...common,
    entry: {
      index: 'src/index.ts',
      stream: 'src/waiting/throttle.ts',
      express: 'src/http/express.ts',
      fastify: 'src/http/fastify.ts',
      hono: 'src/http/hono.ts',
      koa: 'src/http/koa.ts',
      http: 'src/http/http.ts',
      metrics: 'src/http/metrics.ts',
      redis: 'src/redis/index.ts',
    },
    format: ['esm', 'cjs'],
    dts: !process.env.SKIP_TYPES,
  },
  { ...common, entry: { cli: 'src/cli/main.ts' }, format: 'esm' },
]);
