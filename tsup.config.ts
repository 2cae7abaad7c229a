import { defineConfig, type Options } from 'tsup';

/** esbuild turns top-level constants into `var`, which V8 reloads and rechecks on every use. */
function restoreConstants(code: string): string {
  return code.replace(/^var (\w+)(?= = )/gm, (declaration, name: string) => {
    const writes = code.match(new RegExp(`(?<!const |let |[.#\\w])${name}( [-+*?|&]*= |\\+\\+|--)`, 'g'));
    return writes?.length === 1 ? `const ${name}` : declaration;
  });
}

/** esbuild puts an underscore before the name of a class that refers to itself, and users see that name. */
function restoreClassNames(code: string): string {
  return code.replace(/\b_([A-Z]\w+)/g, (alias, name: string) =>
    code.includes(`class ${alias} `) ? name : alias,
  );
}

// Subpaths import the root by the package's name, so the core stays one file that loads once.
const common: Options = {
  target: 'node20',
  external: ['atomic-bucket'],
  splitting: false,
  removeNodeProtocol: false,
  plugins: [
    { name: 'restore', renderChunk: (code) => ({ code: restoreClassNames(restoreConstants(code)) }) },
  ],
};

export default defineConfig([
  {
    ...common,
    entry: {
      index: 'src/index.ts',
      stream: 'src/adapters/stream.ts',
      express: 'src/adapters/http/express.ts',
      fastify: 'src/adapters/http/fastify.ts',
      hono: 'src/adapters/http/hono.ts',
      koa: 'src/adapters/http/koa.ts',
      http: 'src/adapters/http/http.ts',
      metrics: 'src/adapters/metrics.ts',
      redis: 'src/redis/index.ts',
    },
    format: ['esm', 'cjs'],
    clean: ['!cli.js'],
    // Types take most of the build's time, and only the package tests need them.
    dts: !process.env.SKIP_TYPES,
  },
  { ...common, entry: { cli: 'src/cli/main.ts' }, format: 'esm' },
]);
