// Builds `dist`: ES modules, CommonJS, the command and the type declarations.
//
//   SKIP_TYPES=1              leaves out the declarations, which take most of the time
//   npm run build -- redis    builds only the root and the named entry points
import { execFile } from 'node:child_process';
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { promisify } from 'node:util';
import { rollup } from 'rollup';
import { entries, sourceOf } from './entries.mjs';
import { commandPackages, isExternal, typescript } from './plugins.mjs';

const named = process.argv.slice(2);
const isWanted = (name) => named.length === 0 || name === 'index' || named.includes(name);
const library = Object.fromEntries(Object.entries(entries).filter(([name]) => isWanted(name)));
const command = isWanted('cli') ? { cli: 'src/cli/main.ts' } : {};

/**
 * Puts all that the root entry needs in one chunk. Every subpath shares that chunk, so a program has one
 * copy of each class, and a call on the hot path never goes through another module's `exports` object.
 */
function coreChunk() {
  let core;
  return (id, { getModuleInfo }) => {
    if (!core) {
      core = new Set(getModuleInfo(entries.index).importedIds);
      for (const member of core) for (const next of getModuleInfo(member).importedIds) core.add(next);
    }
    return core.has(id) ? 'core' : null;
  };
}

function fileNames(extension) {
  const chunkFileNames = ({ name }) => `chunks/${name.replace(/\.d$/, '')}.${extension}`;
  return { dir: 'dist', entryFileNames: `[name].${extension}`, chunkFileNames };
}

async function buildCode(input, format, extension) {
  const bundle = await rollup({ input, external: isExternal, plugins: [typescript(), commandPackages()] });
  await bundle.write({
    ...fileNames(extension),
    format,
    exports: 'named',
    esModule: true,
    generatedCode: { preset: 'es2015', symbols: false },
    hoistTransitiveImports: false,
    minifyInternalExports: false,
    manualChunks: coreChunk(),
  });
}

/** Has `tsc` write a declaration for each source file, and joins them. `npm run typecheck` does the checking. */
async function buildTypes() {
  const folder = mkdtempSync(join(tmpdir(), 'atomic-bucket-types-'));
  const declarationOf = (source) => join(folder, relative('.', source)).replace(/\.ts$/, '.d.ts');
  try {
    const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
    const flags = ['--project', 'scripts/tsconfig.types.json', '--outDir', folder];
    const [{ dts }] = await Promise.all([
      import('rollup-plugin-dts'),
      promisify(execFile)(process.execPath, [tsc, ...flags]),
    ]);
    const ownName = {
      name: 'own-name',
      resolveId: (id) => (sourceOf.has(id) ? declarationOf(sourceOf.get(id)) : null),
    };
    const bundle = await rollup({
      input: Object.fromEntries(Object.entries(library).map(([name, file]) => [name, declarationOf(file)])),
      external: isExternal,
      plugins: [ownName, dts()],
      // The plugin warns of every internal type. The package's tests check those that users must be able to name.
      onwarn: (warning, warn) => warning.message.includes('private shared type') || warn(warning),
    });
    for (const extension of ['d.ts', 'd.cts']) {
      await bundle.write({ ...fileNames(extension), minifyInternalExports: false });
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** What `exports` gives browsers and edge runtimes. No such module exists, so bundlers stop and print its name. */
const UNSUPPORTED =
  "export * from 'atomic-bucket needs Node.js, and does not support browsers or edge runtimes';\n";

rmSync('dist', { recursive: true, force: true });
await Promise.all([
  process.env.SKIP_TYPES ? null : buildTypes(),
  buildCode({ ...library, ...command }, 'es', 'js'),
  buildCode(library, 'cjs', 'cjs'),
]);
writeFileSync('dist/unsupported.js', UNSUPPORTED);
if (command.cli) chmodSync('dist/cli.js', 0o755);
