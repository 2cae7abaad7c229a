import { existsSync } from 'node:fs';
import { defineConfig } from 'tsup';

const entry = Object.fromEntries(
  Object.entries({
    index: 'src/index.ts',
    stream: 'src/waiting/throttle.ts',
    express: 'src/http/express.ts',
    fastify: 'src/http/fastify.ts',
    hono: 'src/http/hono.ts',
    koa: 'src/http/koa.ts',
    http: 'src/http/http.ts',
    metrics: 'src/http/metrics.ts',
    redis: 'src/redis/index.ts',
  }).filter(([, file]) => existsSync(file)),
);

// Subpaths import the root by the package's name, so the core stays one file that loads once.
const common = { target: 'node20', external: ['atomic-bucket'], splitting: false, removeNodeProtocol: false };

export default defineConfig([
  { ...common, entry, format: ['esm', 'cjs'], dts: !process.env.SKIP_TYPES },
  ...(existsSync('src/cli/main.ts')
    ? [{ ...common, entry: { cli: 'src/cli/main.ts' }, format: 'esm' as const }]
    : []),
]);
